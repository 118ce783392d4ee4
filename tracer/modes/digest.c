#include "tracer/modes/digest.h"

#include <stdlib.h>

#include "common/cuda/symbols.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/modes/digest_pass.h"
#include "tracer/modes/watch.h"

static int prepare_context(struct kt_context *context, struct kt_error *err)
{
    struct kt_digest_pass *pass = context->mode_state = calloc(1, sizeof(*pass));
    return pass ? kt_digest_pass_init(pass, context, err) : kt_no_memory(err);
}

static bool before_launch(struct kt_capture_session *session)
{
    struct kt_error err;
    if (kt_digest_pass_begin(session->context->mode_state, session, &err) == 0)
        return true;
    kt_watch_stop();
    if (kt_tracer.active)
        kt_watch_refuse_launch(&session->launch, err.message);
    return false;
}

/* Hashes the arguments of at most one word. An address counts only as being one. Larger arguments
 * are structs, which are left out because their padding and unused words differ from run to run. */
static uint64_t hash_scalars(const struct kt_digest_pass *pass, const struct kt_kernel *kernel)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct kt_parameter parameter = kernel->parameters[i];
        uint64_t value = 0;
        if (parameter.size > sizeof(value))
            continue;
        memcpy(&value, pass->list.argument_bytes + parameter.offset, parameter.size);
        bool is_address = kt_looks_like_address(&pass->regions.windows, value);
        uint64_t words[] = { hash, is_address, is_address ? 0 : value };
        hash = kt_hash(words, sizeof(words));
    }
    return hash;
}

static uint64_t key_of(struct kt_kernel_name_entry *entry)
{
    char *key = entry->fingerprint_key ? NULL : kt_symbol_key(entry->name.mangled);
    if (key)
        entry->fingerprint_key = kt_hash(key, strlen(key));
    free(key);
    return entry->fingerprint_key;
}

_Static_assert(sizeof(struct kt_fingerprint) + KT_REGION_LIMIT * sizeof(struct kt_region_row) <=
                   KT_RECORD_LIMIT,
               "a fingerprint must fit in one record");

/* The row and its regions are one record, so that they are kept or dropped together. */
static void send_fingerprint(const struct kt_fingerprint *row, const struct kt_region_row *regions,
                             size_t region_count)
{
    size_t size = sizeof(*row) + region_count * sizeof(*regions);
    kt_link_lock();
    struct kt_fingerprint *payload = kt_link_reserve(KT_RECORD_FINGERPRINT, size);
    if (payload) {
        *payload = *row;
        if (region_count)
            memcpy(payload + 1, regions, region_count * sizeof(*regions));
        kt_link_commit(size);
    }
    kt_link_unlock();
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    struct kt_digest_pass *pass = session->context->mode_state;
    const struct kt_launch *launch = &session->launch;
    struct kt_fingerprint row = { .id = launch->id,
                                  .kernel = key_of(launch->kernel->name_entry),
                                  .known = kt_digest_pass_end(pass, session) };
    size_t region_count = 0;
    (void)err;
    if (row.known == KT_READING_TAKEN) {
        row.known = KT_READING_REGIONS;
        row.inputs = hash_scalars(pass, launch->kernel);
        region_count = pass->regions.rows.count;
    }
    send_fingerprint(&row, pass->regions.rows.items, region_count);
    return 0;
}

const struct kt_mode kt_digest_mode = {
    .prepare_context = prepare_context,
    .wants_more = kt_watch_is_running,
    .refuse_launch = kt_watch_refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = kt_watch_finish_launch,
    .is_complete = kt_watch_has_found,
};
