#include "replay/worker/gpu_verify.h"

#include <stdlib.h>

#include "common/read/inspector.h"

#define JOBS 16384
#define LARGE_REPLAY (64 * KT_MIB)

struct kt_gpu_verify_tables {
    struct kt_scan_job jobs[JOBS];
    struct kt_scan_result results[JOBS];
    struct kt_digest wanted[JOBS];
    size_t chunks[JOBS];
};

static struct kt_digest digest_of_poison(struct kt_gpu_verify *s, int poison, uint64_t length)
{
    static unsigned char bytes[KT_CHUNK_SIZE];
    if (length == KT_CHUNK_SIZE && s->poison == poison)
        return s->poisoned;
    struct kt_digest digest = kt_digest_of(memset(bytes, poison, length), length);
    if (length == KT_CHUNK_SIZE) {
        s->poisoned = digest;
        s->poison = poison;
    }
    return digest;
}

static int run_jobs(struct kt_gpu_verify *s, struct kt_machine *m, size_t count,
                    struct kt_error *err)
{
    const struct kt_gpu_verify_tables *t = s->tables;
    void *parameters[] = { &s->arguments };
    if (count && (KT_CU(err, cuLaunchKernel, s->kernel, (unsigned)count, 1, 1, KT_SCAN_THREADS, 1,
                        1, 0, m->stream, parameters, NULL) < 0 ||
                  KT_CU(err, cuStreamSynchronize, m->stream) < 0))
        return -1;
    for (size_t i = 0; i < count; i++)
        s->right.items[t->chunks[i]] = kt_digest_equal(t->results[i].digest, t->wanted[i]);
    return 0;
}

static int load(struct kt_gpu_verify *s, struct kt_error *err)
{
    CUmodule module;
    if (s->has_tried_loading)
        return kt_fail_unavailable(err, "the kernel that digests memory did not load");
    s->has_tried_loading = true;
    if (KT_CU(err, cuModuleLoadData, &module, kt_scan_image()) < 0 ||
        KT_CU(err, cuModuleGetFunction, &s->kernel, module, KT_SCAN_KERNEL) < 0 ||
        KT_CU(err, cuMemHostAlloc, (void **)&s->tables, sizeof(*s->tables),
              CU_MEMHOSTALLOC_DEVICEMAP) < 0)
        return -1;
    s->arguments =
        (struct kt_scan_arguments){ .jobs = s->tables->jobs, .results = s->tables->results };
    kt_scan_set_keys(&s->arguments);
    return KT_EXTEND(s->right, 1) ? 0 : kt_no_memory(err);
}

static const bool *look(struct kt_gpu_verifier *surveyor, struct kt_machine *m,
                        enum kt_phase moment, struct kt_error *err)
{
    struct kt_gpu_verify *s = (struct kt_gpu_verify *)surveyor;
    const struct kt_inspector *study = m->replay->source;
    if (!s->tables && load(s, err) < 0)
        return NULL;
    struct kt_gpu_verify_tables *t = s->tables;
    size_t count = 0;
    /* The machine looks before each launch and each comparison, so at most one of those follows. */
    if (s->watchdog)
        kt_watchdog_feed(s->watchdog, m->replay->wait, m->total_bytes);
    s->right.count = 0;
    for (size_t region = 0; region < m->replay->region_count; region++) {
        struct kt_blob blob = kt_capture_memory(study->capture, region, moment);
        const struct kt_digest *before =
            kt_capture_memory(study->capture, region, KT_BEFORE).digests;
        size_t first = s->right.count;
        if (!KT_EXTEND(s->right, kt_chunk_count(blob.size))) {
            (void)kt_no_memory(err);
            return NULL;
        }
        for (uint64_t i = 0; kt_machine_is_verbatim(m, region) && i < kt_chunk_count(blob.size);
             i++) {
            if (s->only_unchanged && !kt_digest_equal(before[i], blob.digests[i]))
                continue;
            uint64_t length = kt_chunk_length(blob.size, i);
            t->jobs[count] =
                (struct kt_scan_job){ m->placement.addresses[region] + i * KT_CHUNK_SIZE, length,
                                      0 };
            t->wanted[count] =
                kt_digest_is_dropped(blob.digests[i])
                    ? digest_of_poison(s, kt_capture_file_poison(study->file), length)
                    : blob.digests[i];
            t->chunks[count++] = first + i;
            if (count == JOBS && run_jobs(s, m, count, err) < 0)
                return NULL;
            count %= JOBS;
        }
    }
    return run_jobs(s, m, count, err) < 0 ? NULL : s->right.items;
}

int kt_gpu_verify_init(struct kt_gpu_verify *s, struct kt_watchdog *watchdog, struct kt_error *err)
{
    *s = (struct kt_gpu_verify){ .surveyor.look = look, .watchdog = watchdog };
    return load(s, err);
}

void kt_gpu_verify_offer(struct kt_gpu_verify *s, struct kt_replay *replay)
{
    *s = (struct kt_gpu_verify){ .surveyor.look = look, .only_unchanged = true };
    replay->checker = kt_replay_size(replay) >= LARGE_REPLAY ? &s->surveyor : NULL;
}

void kt_gpu_verify_free(struct kt_gpu_verify *s)
{
    free(s->right.items);
}
