#include "replay/recording/graph_timing.h"

#include "common/format/transfer.h"
#include "replay/engine/launch.h"

#define SAMPLES 9

struct timer {
    struct kt_player *player;
    const struct kt_swaps *swaps;
    unsigned char *pinned; /* the bytes of each upload and download in turn */
    CUgraphExec graph;
    CUevent start, end;
};

static uint64_t host_size(const struct kt_operation_row *row)
{
    bool has_host_end = row->kind == KT_OPERATION_UPLOAD || row->kind == KT_OPERATION_DOWNLOAD;
    return has_host_end && !row->status ? kt_transfer_size(&row->transfer) : 0;
}

static int pin_host_bytes(struct timer *t, struct kt_error *err)
{
    const struct kt_capture *capture = t->player->capture;
    uint64_t size = 0;
    KT_EACH (row, capture->operations)
        size += host_size(row);
    if (size && KT_CU(err, cuMemHostAlloc, (void **)&t->pinned, size, 0) < 0)
        return -1;
    for (size_t i = 0, at = 0; i < capture->operations.count; i++) {
        const struct kt_operation_row *row = &capture->operations.items[i];
        if (row->kind == KT_OPERATION_UPLOAD && !row->status &&
            kt_player_read_host_bytes(t->player, i, t->pinned + at, err) < 0)
            return -1;
        at += host_size(row);
    }
    return 0;
}

static int queue_all(struct timer *t, struct kt_error *err)
{
    const struct kt_capture *capture = t->player->capture;
    for (size_t i = 0, at = 0; i < capture->operations.count; i++) {
        const struct kt_operation_row *row = &capture->operations.items[i];
        void *host = host_size(row) ? t->pinned + at : NULL;
        if (kt_operation_is_work(row) &&
            (row->kind == KT_OPERATION_LAUNCH
                 ? kt_swaps_queue(t->swaps, t->player, i, err)
                 : kt_player_queue_transfer(t->player, i, host, err)) < 0)
            return -1;
        at += host_size(row);
    }
    return 0;
}

static int make_graph(struct timer *t, struct kt_error *err)
{
    CUstream stream = t->player->session->stream;
    CUgraph graph = NULL;
    if (KT_CU(err, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED) < 0)
        return -1;
    int status = queue_all(t, err);
    CUresult ended = kt_cu.cuStreamEndCapture(stream, &graph);
    if (status == 0 && (status = kt_driver_check(ended, "making a graph of it", err)) == 0)
        status = KT_CU(err, cuGraphInstantiateWithFlags, &t->graph, graph, 0);
    if (graph)
        kt_cu.cuGraphDestroy(graph);
    return status;
}

static int sample(struct timer *t, double *microseconds, struct kt_error *err)
{
    struct kt_session *s = t->player->session;
    float milliseconds;
    if (kt_player_rewind(t->player, err) < 0 ||
        KT_CU(err, cuEventRecord, t->start, s->stream) < 0 ||
        KT_CU(err, cuGraphLaunch, t->graph, s->stream) < 0)
        return -1;
    kt_cu.cuEventRecord(t->end, s->stream); /* the wait reports work that has failed */
    if (kt_driver_check(kt_launch_await(s, t->player->timeout), "the timed graph", err) < 0 ||
        KT_CU(err, cuEventElapsedTime, &milliseconds, t->start, t->end) < 0)
        return -1;
    *microseconds = 1e3 * milliseconds;
    return 0;
}

static int measure(struct timer *t, struct kt_timing *timing, struct kt_error *err)
{
    double samples[SAMPLES];
    /* The first launch of a graph also uploads it, so that sample is taken again. */
    if (KT_CU(err, cuEventCreate, &t->start, 0) < 0 || KT_CU(err, cuEventCreate, &t->end, 0) < 0 ||
        pin_host_bytes(t, err) < 0 || make_graph(t, err) < 0 || sample(t, &samples[0], err) < 0)
        return -1;
    for (size_t i = 0; i < SAMPLES; i++)
        if (sample(t, &samples[i], err) < 0)
            return -1;
    *timing = kt_timing_of(samples, SAMPLES);
    return 0;
}

int kt_time_as_graph(struct kt_player *player, const struct kt_swaps *swaps,
                     struct kt_timing *timing, struct kt_error *err)
{
    struct timer t = { .player = player, .swaps = swaps };
    int status = measure(&t, timing, err);
    if (kt_session_is_lost(player->session))
        return status;
    if (t.graph)
        kt_cu.cuGraphExecDestroy(t.graph);
    if (t.pinned)
        kt_cu.cuMemFreeHost(t.pinned);
    if (t.start)
        kt_cu.cuEventDestroy(t.start);
    if (t.end)
        kt_cu.cuEventDestroy(t.end);
    return status;
}
