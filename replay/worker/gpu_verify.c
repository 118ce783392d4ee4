#include "replay/worker/gpu_verify.h"

#include <stdlib.h>

#include "common/read/inspector.h"

#define JOBS 16384

/* In pinned memory, which the kernel reads and writes in place. */
struct kt_gpu_verify_tables {
    struct kt_scan_job jobs[JOBS];
    struct kt_scan_result results[JOBS];
    struct kt_digest wanted[JOBS];
    size_t chunks[JOBS]; /* each job's index in `matches` */
    size_t count;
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

static bool run_jobs(struct kt_gpu_verify *v, CUstream stream)
{
    struct kt_gpu_verify_tables *t = v->tables;
    void *parameters[] = { &v->arguments };
    if (t->count && (kt_cu.cuLaunchKernel(v->kernel, (unsigned)t->count, 1, 1, KT_SCAN_THREADS, 1,
                                          1, 0, stream, parameters, NULL) != CUDA_SUCCESS ||
                     kt_cu.cuStreamSynchronize(stream) != CUDA_SUCCESS))
        return false;
    for (size_t i = 0; i < t->count; i++)
        v->matches.items[t->chunks[i]] = kt_digest_equal(t->results[i].digest, t->wanted[i]);
    t->count = 0;
    return true;
}

static void load(struct kt_gpu_verify *v)
{
    CUmodule module;
    void *tables;
    v->has_tried_loading = true;
    if (kt_cu.cuModuleLoadData(&module, kt_scan_image()) != CUDA_SUCCESS ||
        kt_cu.cuModuleGetFunction(&v->kernel, module, KT_SCAN_KERNEL) != CUDA_SUCCESS ||
        kt_cu.cuMemHostAlloc(&tables, sizeof(*v->tables), CU_MEMHOSTALLOC_DEVICEMAP) !=
            CUDA_SUCCESS)
        return;
    v->tables = tables;
    v->arguments =
        (struct kt_scan_arguments){ .jobs = v->tables->jobs, .results = v->tables->results };
    kt_scan_set_keys(&v->arguments);
}

static bool match_region(struct kt_gpu_verify *v, const struct kt_match_query *query, size_t region)
{
    const struct kt_inspector *inspector = query->replay->source.context;
    struct kt_blob blob = kt_capture_memory(inspector->capture, region, query->phase);
    const struct kt_digest *before =
        kt_capture_memory(inspector->capture, region, KT_BEFORE).digests;
    struct kt_gpu_verify_tables *t = v->tables;
    size_t first = v->matches.count;
    if (!KT_EXTEND(v->matches, kt_chunk_count(blob.size)))
        return false;
    for (uint64_t i = 0; query->addresses[region] && i < kt_chunk_count(blob.size); i++) {
        if (v->only_unchanged && !kt_digest_equal(before[i], blob.digests[i]))
            continue;
        uint64_t length = kt_chunk_length(blob.size, i);
        t->jobs[t->count] =
            (struct kt_scan_job){ query->addresses[region] + i * KT_CHUNK_SIZE, length, 0 };
        t->wanted[t->count] = blob.digests[i];
        if (kt_digest_is_dropped(blob.digests[i]))
            t->wanted[t->count] =
                digest_of_poison(v, kt_capture_file_poison(inspector->file), length);
        t->chunks[t->count++] = first + i;
        if (t->count == JOBS && !run_jobs(v, query->stream))
            return false;
    }
    return true;
}

const bool *kt_gpu_verify_match(struct kt_gpu_verify *v, const struct kt_match_query *query)
{
    if (!v->has_tried_loading)
        load(v);
    if (!v->tables)
        return NULL;
    v->matches.count = v->tables->count = 0;
    for (size_t region = 0; region < query->replay->region_count; region++)
        if (!match_region(v, query, region))
            return NULL;
    return run_jobs(v, query->stream) ? v->matches.items : NULL;
}

void kt_gpu_verify_free(struct kt_gpu_verify *v)
{
    free(v->matches.items);
}
