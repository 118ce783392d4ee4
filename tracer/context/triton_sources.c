#include "tracer/context/triton_sources.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/util/map.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"

#define TOTAL_LIMIT (256 * KT_MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* CUPTI does not promise to report the very bytes that were loaded, so a cubin is also known by its
 * kernel's name and machine code. */
static struct kt_map by_bytes, by_code;
static uint64_t total;

static bool digest_code(const void *cubin, size_t size, const struct kt_cubin *symbols,
                        struct kt_digest *key)
{
    const char *kernel = symbols->kernels.count == 1 ? symbols->kernels.items[0] : NULL;
    size_t code_size;
    const unsigned char *code = kernel ? kt_cubin_code(cubin, size, kernel, &code_size) : NULL;
    if (code)
        *key = (struct kt_digest){ kt_hash(code, code_size), kt_hash(kernel, strlen(kernel)) };
    return code != NULL;
}

/* The caller holds the lock. A text is never replaced, because a module may point to it. */
static bool keep(struct kt_digest bytes, struct kt_digest code, const char *text)
{
    struct kt_map_entry *entry = kt_map_put(&by_bytes, bytes.low, bytes.high);
    if (!entry || entry->pointer)
        return entry != NULL;
    if ((total += strlen(text)) > TOTAL_LIMIT || !(entry->pointer = strdup(text)))
        return false;
    struct kt_map_entry *alias = kt_map_put(&by_code, code.low, code.high);
    if (alias)
        alias->pointer = entry->pointer;
    return true;
}

void kt_triton_sources_add(const void *cubin, size_t size, const char *text)
{
    struct kt_cubin symbols;
    struct kt_digest code;
    if (!kt_tracer.active)
        return;
    bool is_usable = kt_cubin_read(&symbols, cubin, size, &(struct kt_error){ 0 }) == 0 &&
                     digest_code(cubin, size, &symbols, &code);
    kt_cubin_free(&symbols);
    if (!is_usable)
        return;
    pthread_mutex_lock(&lock);
    bool is_kept = keep(kt_hash_wide(cubin, size), code, text);
    pthread_mutex_unlock(&lock);
    if (!is_kept)
        kt_note("later Triton kernels are captured without their source, for lack of room");
}

struct kt_triton_source kt_triton_sources_find(const void *cubin, size_t size,
                                               const struct kt_cubin *symbols)
{
    struct kt_digest code;
    if (!digest_code(cubin, size, symbols, &code))
        return (struct kt_triton_source){ 0 };
    struct kt_digest bytes = kt_hash_wide(cubin, size);
    pthread_mutex_lock(&lock);
    const char *text = kt_map_get(&by_bytes, bytes.low, bytes.high);
    text = text ? text : kt_map_get(&by_code, code.low, code.high);
    pthread_mutex_unlock(&lock);
    return (struct kt_triton_source){ text, text ? strlen(text) : 0 };
}
