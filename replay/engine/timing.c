/* Times a case's operations on their recorded inputs. */
#include <stdatomic.h>
#include <stdlib.h>

#include "replay/engine/launch.h"
#include "replay/engine/session.h"
#include "replay/engine/slabs.h"

#define TURNS 3
#define SAMPLES_A_TURN 9
#define SAMPLES (TURNS * SAMPLES_A_TURN)
#define HOLD_LIMIT (100 * KT_MILLISECOND)

/* One code's samples, in microseconds. */
struct series {
    const struct kt_code *code;
    double samples[SAMPLES];
    size_t count;
    CUresult error; /* of the launch that ended the series early */
};

/* Holds the stream until the launch is queued, so that the time is the GPU's alone. It gives up
 * because, under a debugger or CUDA_LAUNCH_BLOCKING, queueing a launch waits for the stream. */
static void hold_stream(void *session)
{
    struct kt_session *s = session;
    for (uint64_t start = kt_steady_clock();
         !s->timer.queued && kt_steady_clock() - start < HOLD_LIMIT;)
        kt_poll_pause(start);
}

static enum kt_walk_step rewind_slice(struct kt_session *s, struct kt_slice slice, void *unused,
                                      struct kt_error *err)
{
    const struct kt_replay *replay = s->mounted.replay;
    bool changes = replay->no_output || (replay->regions[slice.region].flags & KT_REGION_CHANGED);
    (void)unused;
    return changes && kt_slabs_upload(s, slice, err) < 0 ? KT_WALK_FAILED : KT_WALK_ON;
}

/* Between samples it is enough to restore what the application's operations changed. */
static int rewind_memory(struct kt_session *s, struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->mounted;
    struct kt_slab_walk walk = { .what = "restoring",
                                 .phase = KT_BEFORE,
                                 .match = s->hooks.match_inputs,
                                 .visit = rewind_slice };
    if (kt_slabs_walk(s, &walk, err) < 0)
        return -1;
    return kt_textures_copy(&s->textures, m->replay, &m->placement, KT_BEFORE, s->stream, err);
}

static int sample(struct kt_session *s, const struct kt_time_request *request,
                  struct series *series, struct kt_error *err)
{
    float milliseconds;
    s->timer.queued = false;
    if (rewind_memory(s, err) < 0 || KT_CU(err, cuLaunchHostFunc, s->stream, hold_stream, s) < 0 ||
        (!request->warm &&
         KT_CU(err, cuMemsetD8Async, s->timer.filler, 0, s->timer.filler_size, s->stream) < 0) ||
        KT_CU(err, cuEventRecord, s->timer.start, s->stream) < 0 ||
        kt_driver_check(kt_launch_queue(s), "a timed launch", err) < 0)
        return -1;
    kt_cu.cuEventRecord(s->timer.end, s->stream); /* the wait reports a launch that has failed */
    s->timer.queued = true;
    if ((series->error = kt_launch_await(s, request->timeout)) != CUDA_SUCCESS)
        return 0;
    if (KT_CU(err, cuEventElapsedTime, &milliseconds, s->timer.start, s->timer.end) < 0)
        return -1;
    series->samples[series->count++] = 1e3 * milliseconds;
    return 0;
}

static int prepare_timer(struct kt_session *s, bool warm, struct kt_error *err)
{
    int cache_size;
    if (!s->timer.end && (KT_CU(err, cuEventCreate, &s->timer.start, 0) < 0 ||
                          KT_CU(err, cuEventCreate, &s->timer.end, 0) < 0))
        return -1;
    if (warm || s->timer.filler)
        return 0;
    if (KT_CU(err, cuDeviceGetAttribute, &cache_size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
              s->device) < 0)
        return -1;
    s->timer.filler_size = kt_max(4 * (size_t)cache_size, 1);
    return KT_CU(err, cuMemAlloc, &s->timer.filler, s->timer.filler_size);
}

static int warm_up(struct kt_session *s, const struct kt_time_request *request,
                   struct series *series, struct kt_error *err)
{
    struct kt_run_result run;
    if (kt_session_load_code(s, series->code, err) < 0 ||
        prepare_timer(s, request->warm, err) < 0 || kt_session_restore(s, err) < 0 ||
        kt_session_run(s, request->timeout, &run, err) < 0)
        return -1;
    series->error = (CUresult)run.error;
    return 0;
}

static bool is_hopeless(const struct kt_time_request *request, const struct series *series)
{
    bool is_slow = request->give_up_above > 0 && series->count == KT_HOPELESS_SAMPLES;
    for (size_t i = 0; is_slow && i < series->count; i++)
        is_slow = series->samples[i] > request->give_up_above;
    return is_slow;
}

static int take_turn(struct kt_session *s, const struct kt_time_request *request,
                     struct series *series, struct kt_error *err)
{
    for (int i = 0; !series->error && i < SAMPLES_A_TURN && !is_hopeless(request, series); i++) {
        /* A kernel that leaks the heap would use it up, so it is loaded again for each sample. */
        if ((i == 0 || s->heap_is_used) && warm_up(s, request, series, err) < 0)
            return -1;
        if (!series->error && sample(s, request, series, err) < 0)
            return -1;
    }
    return 0;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

struct kt_timing kt_timing_of(double *samples, unsigned count)
{
    qsort(samples, count, sizeof(*samples), by_value);
    return (struct kt_timing){ .samples = count,
                               .median = samples[count / 2],
                               .lower = samples[count / 4],
                               .upper = samples[count - 1 - count / 4] };
}

static struct kt_timing summarise(struct series *series)
{
    return series->count ? kt_timing_of(series->samples, (unsigned)series->count)
                         : (struct kt_timing){ 0 };
}

/* A texture may hold the address of one of their variables. */
static int drop_patched_modules(struct kt_session *s, struct kt_error *err)
{
    while (s->has_patched_modules && !s->textures_are_tied && s->kept_modules.count)
        if (KT_CU(err, cuModuleUnload, s->kept_modules.items[--s->kept_modules.count].module) < 0)
            return -1;
    s->has_patched_modules = false;
    return 0;
}

int kt_session_time(struct kt_session *s, const struct kt_time_request *request,
                    struct kt_time_result *result, struct kt_error *err)
{
    struct series tested = { .code = request->code }, peer = { .code = request->peer };
    if (s->mounted.replay->sets_conditions)
        return kt_fail_unavailable(err, "a kernel that sets a graph's conditions runs only inside "
                                        "a graph, so it cannot be timed alone");
    if (drop_patched_modules(s, err) < 0)
        return -1;
    for (int turn = 0; !tested.error && turn < (request->is_brief ? 1 : TURNS); turn++) {
        if (peer.code && (take_turn(s, request, &peer, err) < 0 ||
                          kt_driver_check(peer.error, "a timed launch", err) < 0))
            return -1;
        if (take_turn(s, request, &tested, err) < 0)
            return -1;
    }
    *result = (struct kt_time_result){ .error = (int32_t)tested.error };
    if (!tested.error) {
        result->code = summarise(&tested);
        result->peer = summarise(&peer);
    }
    return 0;
}
