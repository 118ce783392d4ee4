/* Times a launch on its recorded inputs. Tested and recorded code take turns, so that a drift in
 * the GPU's clocks falls on both. */
#include <stdatomic.h>
#include <stdlib.h>

#include "replay/engine/session_state.h"

#define TURNS 3
#define SAMPLES_A_TURN 9
#define SAMPLES (TURNS * SAMPLES_A_TURN)

static atomic_bool queued;

/* Holds the stream until the launch is queued, so that the time is the GPU's alone. It gives up
 * because, under a debugger or CUDA_LAUNCH_BLOCKING, queueing waits for the stream. */
static void hold_stream(void *unused)
{
    (void)unused;
    for (uint64_t start = kt_steady_clock();
         !queued && kt_steady_clock() - start < 100 * KT_MILLISECOND;)
        kt_poll_pause(start);
}

static int sample(struct kt_machine *m, const struct kt_timer *t, double *microseconds,
                  struct kt_error *err)
{
    uint64_t patches = 0;
    float milliseconds;
    queued = false;
    if (kt_machine_rewind(m, err) < 0 ||
        KT_CU(err, cuLaunchHostFunc, m->stream, hold_stream, NULL) < 0 ||
        (t->filler && KT_CU(err, cuMemsetD8Async, t->filler, 0, t->filler_size, m->stream) < 0) ||
        KT_CU(err, cuEventRecord, t->start, m->stream) < 0 ||
        kt_driver_check(kt_machine_launch(m, &patches), "a timed launch", err) < 0 ||
        KT_CU(err, cuEventRecord, t->end, m->stream) < 0)
        return -1;
    queued = true;
    if (kt_driver_check(kt_machine_await(m), "a timed launch", err) < 0 ||
        KT_CU(err, cuEventElapsedTime, &milliseconds, t->start, t->end) < 0)
        return -1;
    *microseconds = 1e3 * milliseconds;
    return 0;
}

static int take_turn(struct kt_machine *m, const struct kt_code *code, const struct kt_timer *timer,
                     double *samples, struct kt_error *err)
{
    struct kt_report warm_up;
    if (kt_machine_run(m, code, &warm_up, err) < 0 ||
        kt_driver_check((CUresult)warm_up.error, "a timed launch", err) < 0)
        return -1;
    for (int i = 0; i < SAMPLES_A_TURN; i++)
        if (sample(m, timer, &samples[i], err) < 0)
            return -1;
    return 0;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct kt_timing summarise(double samples[SAMPLES])
{
    qsort(samples, SAMPLES, sizeof(*samples), by_value);
    return (struct kt_timing){ SAMPLES, samples[SAMPLES / 2], samples[SAMPLES / 4],
                               samples[SAMPLES - 1 - SAMPLES / 4] };
}

static int make_timer(const struct kt_machine *m, struct kt_timer *timer, struct kt_error *err)
{
    int cache_size;
    if (KT_CU(err, cuEventCreate, &timer->start, 0) < 0 ||
        KT_CU(err, cuEventCreate, &timer->end, 0) < 0 ||
        KT_CU(err, cuDeviceGetAttribute, &cache_size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
              m->device) < 0)
        return -1;
    timer->filler_size = m->replay->warm ? 0 : 4 * (size_t)cache_size;
    return timer->filler_size ? KT_CU(err, cuMemAlloc, &timer->filler, timer->filler_size) : 0;
}

int kt_machine_time(struct kt_machine *m, struct kt_report *report, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    double tested[SAMPLES], recorded[SAMPLES];
    uint32_t capability;
    if ((!m->timer.start && make_timer(m, &m->timer, err) < 0) ||
        kt_driver_capability(m->device, &capability, err) < 0)
        return -1;
    /* The recorded code can be the peer only if it runs here, and runs to its end. */
    bool paired = kt_replay_is_altered(replay) && capability == replay->compute_capability &&
                  !replay->no_output;
    for (size_t first = 0; first < SAMPLES; first += SAMPLES_A_TURN)
        if ((paired && take_turn(m, &m->recorded, &m->timer, recorded + first, err) < 0) ||
            take_turn(m, &m->tested, &m->timer, tested + first, err) < 0)
            return -1;
    report->time = summarise(tested);
    if (paired)
        report->recorded_time = summarise(recorded);
    return 0;
}
