#include "replay/worker/gpu_verify.h"

#include <stdlib.h>

#include "common/read/inspector.h"

struct kt_expected_chunk {
    struct kt_digest digest;
    size_t index; /* in `matches` */
};

static struct kt_digest digest_of_poison(struct kt_gpu_verify *v, int poison, uint64_t length)
{
    static unsigned char bytes[KT_CHUNK_SIZE];
    if (length == KT_CHUNK_SIZE && v->poison == poison)
        return v->poisoned;
    struct kt_digest digest = kt_digest_of(memset(bytes, poison, length), length);
    if (length == KT_CHUNK_SIZE) {
        v->poisoned = digest;
        v->poison = poison;
    }
    return digest;
}

static bool add_region(struct kt_gpu_verify *v, const struct kt_match_query *query, size_t region)
{
    const struct kt_inspector *inspector = query->replay->source.context;
    struct kt_blob blob = kt_capture_memory(inspector->capture, region, query->phase);
    const struct kt_digest *before =
        kt_capture_memory(inspector->capture, region, KT_BEFORE).digests;
    size_t first = v->matches.count;
    if (!KT_EXTEND(v->matches, kt_chunk_count(blob.size)))
        return false;
    for (uint64_t i = 0; query->addresses[region] && blob.digests && i < kt_chunk_count(blob.size);
         i++) {
        if (v->only_unchanged && !kt_digest_equal(before[i], blob.digests[i]))
            continue;
        uint64_t length = kt_chunk_length(blob.size, i);
        struct kt_scan_job *job = KT_PUSH(v->jobs);
        struct kt_expected_chunk *expected = job ? KT_PUSH(v->expected) : NULL;
        if (!expected)
            return false;
        *job = (struct kt_scan_job){ query->addresses[region] + i * KT_CHUNK_SIZE, length, 0 };
        *expected = (struct kt_expected_chunk){ blob.digests[i], first + i };
        if (kt_digest_is_dropped(blob.digests[i]))
            expected->digest = digest_of_poison(v, kt_capture_file_poison(inspector->file), length);
    }
    return true;
}

const bool *kt_gpu_verify_match(struct kt_gpu_verify *v, const struct kt_match_query *query)
{
    v->matches.count = v->jobs.count = v->expected.count = v->digests.count = 0;
    for (size_t region = 0; region < query->replay->region_count; region++)
        if (!add_region(v, query, region))
            return NULL;
    if (!KT_EXTEND(v->digests, v->jobs.count + 1) ||
        kt_gpu_digest(&v->digester, v->jobs.items, v->jobs.count, v->digests.items, query->stream,
                      &(struct kt_error){ 0 }) < 0)
        return NULL;
    for (size_t i = 0; i < v->jobs.count; i++)
        v->matches.items[v->expected.items[i].index] =
            kt_digest_equal(v->digests.items[i], v->expected.items[i].digest);
    return v->matches.items;
}

void kt_gpu_verify_free(struct kt_gpu_verify *v)
{
    free(v->matches.items);
    free(v->jobs.items);
    free(v->expected.items);
    free(v->digests.items);
}
