/* Perfetto wants the slices of a track to nest, and thread ids to differ between processes. So
 * tracks get numbers of their own, and work that overlaps on a stream goes to a further lane. */
#include "tools/output/perfetto.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/analysis/profile/ledger.h"
#include "tools/analysis/profile/sites.h"
#include "tools/analysis/profile/walk.h"
#include "tools/output/describe.h"
#include "tools/output/where_output.h"

#define LANE_LIMIT 64

enum track_kind { CALLS, STREAM, PUSHED_RANGES, STARTED_RANGES };

struct track {
    uint32_t tid;
    uint32_t depth; /* of ranges that are open */
    uint64_t end;   /* of its latest slice */
};

struct timeline {
    struct kt_json json;
    uint64_t origin, arrows;
    uint32_t pid, last_tid;
    struct kt_sites *sites;

    /* Of one process. */
    const struct kt_process_view *process;
    struct kt_trace *trace;
    struct kt_map places; /* of tracks, plus 1 */
    KT_ARRAY(struct track) tracks;
    struct kt_map started; /* a range -> a copy of its start */
    struct kt_ledger ledger;
    uint32_t last_correlation;
    uint64_t end;
};

static void put_time(struct timeline *t, const char *key, uint64_t nanoseconds)
{
    kt_json_value(&t->json, key, KT_F64, &(double){ (double)nanoseconds / 1000 });
}

/* Leaves the event's object open. */
static void begin(struct timeline *t, const char *phase, const char *category, const char *name,
                  uint32_t tid, uint64_t time)
{
    kt_json_object(&t->json, NULL);
    kt_json_string(&t->json, "ph", phase);
    if (category)
        kt_json_string(&t->json, "cat", category);
    kt_json_string(&t->json, "name", name);
    kt_json_number(&t->json, "pid", t->pid);
    kt_json_number(&t->json, "tid", tid);
    put_time(t, "ts", time - kt_min(time, t->origin));
    t->end = kt_max(t->end, time);
}

/* Leaves the event's arguments open, for end_arguments(). */
static void begin_slice(struct timeline *t, const char *category, const char *name,
                        struct track *track, uint64_t start, uint64_t end)
{
    begin(t, "X", category, name, track->tid, start);
    put_time(t, "dur", end - start);
    track->end = kt_max(track->end, end);
    t->end = kt_max(t->end, end);
    kt_json_object(&t->json, "args");
}

static void end_arguments(struct timeline *t)
{
    kt_json_end(&t->json);
    kt_json_end(&t->json);
}

static void put_label(struct timeline *t, const char *what, uint32_t tid, const char *label)
{
    begin(t, "M", NULL, what, tid, 0);
    kt_json_object(&t->json, "args");
    kt_json_string(&t->json, "name", label);
    end_arguments(t);
}

/* `a` and `b` are a thread, or a device and a stream. The result is valid until the next call. */
static struct track *track_of(struct timeline *t, enum track_kind kind, uint32_t a, uint32_t b,
                              const char *domain, unsigned lane)
{
    uint32_t key[] = { kind, a, b, lane };
    struct kt_map_entry *place =
        kt_map_put(&t->places, kt_hash(key, sizeof(key)), kt_hash(domain, strlen(domain)));
    if (!place || place->number)
        return place ? &t->tracks.items[place->number - 1] : NULL;
    struct track *track = KT_PUSH(t->tracks);
    if (!track)
        return NULL;
    char owner[48] = "process", more[16] = "", label[160];
    if (kind == STREAM)
        snprintf(owner, sizeof(owner), "GPU %u, stream %u", a, b);
    else if (kind != STARTED_RANGES)
        snprintf(owner, sizeof(owner), "thread %u", a);
    if (lane)
        snprintf(more, sizeof(more), " (%u)", lane + 1);
    snprintf(label, sizeof(label), "%s%s%s%s%s", owner,
             kind == STREAM  ? ""
             : kind == CALLS ? ", CUDA"
                             : ", NVTX",
             domain[0] ? " " : "", domain, more);
    place->number = t->tracks.count;
    track->tid = ++t->last_tid;
    put_label(t, "thread_name", track->tid, label);
    return track;
}

/* The first lane that is free from `start` on. */
static struct track *free_track(struct timeline *t, enum track_kind kind, uint32_t a, uint32_t b,
                                const char *domain, uint64_t start)
{
    for (unsigned lane = 0;; lane++) {
        struct track *track = track_of(t, kind, a, b, domain, lane);
        if (!track || track->end <= start || lane + 1 == LANE_LIMIT)
            return track;
    }
}

/* The rows of a graph or a batch share one call. */
static int put_call(struct timeline *t, const struct kt_call *call, uint32_t stack, uint64_t bytes)
{
    if (!call->call_start || (call->correlation && call->correlation == t->last_correlation))
        return 0;
    const char *name = kt_trace_call_name(t->trace, call->call);
    const struct kt_site *site = kt_sites_find(t->sites, stack);
    struct track *track = track_of(t, CALLS, call->thread, 0, "", 0);
    if (!track)
        return -1;
    t->last_correlation = call->correlation;
    if (kt_returned(call)) {
        begin_slice(t, "call", name, track, call->call_start, call->call_end);
    } else {
        begin(t, "B", "call", name, track->tid, call->call_start);
        kt_json_object(&t->json, "args");
    }
    if (bytes)
        kt_json_number(&t->json, "bytes", (int64_t)bytes);
    if (call->status)
        kt_json_number(&t->json, "status", call->status);
    if (site)
        kt_json_string(&t->json, "site", site->text);
    end_arguments(t);
    return 0;
}

static int put_arrow(struct timeline *t, const struct kt_call *call, uint32_t to)
{
    if (!call->call_start)
        return 0;
    const struct track *from = track_of(t, CALLS, call->thread, 0, "", 0);
    if (!from)
        return -1;
    begin(t, "s", "arrow", "launch", from->tid, call->call_start);
    kt_json_number(&t->json, "id", (int64_t)++t->arrows);
    kt_json_end(&t->json);
    begin(t, "f", "arrow", "launch", to, call->gpu_start);
    kt_json_number(&t->json, "id", (int64_t)t->arrows);
    kt_json_string(&t->json, "bp", "e");
    kt_json_end(&t->json);
    return 0;
}

/* The phrase is for reading, and the other arguments are for Perfetto's queries. */
static void put_where(struct kt_json *json, const struct kt_where *where)
{
    struct kt_where_text phrase = kt_where_phrase(where);
    if (phrase.text[0])
        kt_json_string(json, "where", phrase.text);
    if (where->scope.module)
        kt_json_string(json, "module", where->scope.module);
    if (where->scope.operators)
        kt_json_string(json, "op", kt_scope_operator(&where->scope));
    if (where->step)
        kt_json_number(json, "step", where->step);
    if (where->scope.pass != KT_PASS_UNKNOWN)
        kt_json_bool(json, "backward", where->scope.pass == KT_PASS_BACKWARD);
}

static int put_launch(void *opaque, const struct kt_launch_row *launch, struct kt_error *err)
{
    struct timeline *t = opaque;
    const struct kt_call *call = &launch->call;
    const struct kt_name *name = kt_trace_kernel_name(t->trace, launch->kernel);
    char capture[PATH_MAX];
    if (put_call(t, call, 0, 0) < 0)
        return kt_no_memory(err);
    if (!kt_ran_on_gpu(call))
        return 0;
    struct track *track = free_track(t, STREAM, call->device, call->stream, "", call->gpu_start);
    if (!track)
        return kt_no_memory(err);
    begin_slice(t, "kernel", name->bare, track, call->gpu_start, call->gpu_end);
    kt_json_number(&t->json, "id", (int64_t)launch->id);
    kt_json_number(&t->json, "nth", (int64_t)launch->nth);
    kt_json_string(&t->json, "label", name->label);
    kt_json_string(&t->json, "signature", name->full);
    put_where(&t->json, kt_launch_where(t->trace, launch));
    kt_json_string(&t->json, "grid", kt_shape_text(launch->grid).text);
    kt_json_string(&t->json, "block", kt_shape_text(launch->block).text);
    kt_json_number(&t->json, "shared_bytes", launch->shared_bytes);
    if (kt_process_capture(t->process, launch->id, capture))
        kt_json_string(&t->json, "capture", capture);
    end_arguments(t);
    return put_arrow(t, call, track->tid) < 0 ? kt_no_memory(err) : 0;
}

static int put_memory(struct timeline *t, const struct kt_event_row *event)
{
    struct kt_ledger_entry *changed;
    char name[32] = "page-locked memory";
    if (kt_ledger_follow(&t->ledger, event, &changed) < 0)
        return -1;
    if (!changed)
        return 0;
    if (changed->account != KT_PINNED)
        snprintf(name, sizeof(name), "GPU %u memory", changed->account);
    begin(t, "C", "memory", name, 0,
          event->kind == KT_EVENT_ALLOC ? kt_max(event->call.call_start, event->call.call_end)
                                        : event->call.call_start);
    kt_json_object(&t->json, "args");
    kt_json_number(&t->json, "bytes", (int64_t)t->ledger.bytes[changed->account]);
    end_arguments(t);
    return 0;
}

static int put_event(void *opaque, const struct kt_event_row *event, struct kt_error *err)
{
    struct timeline *t = opaque;
    const struct kt_call *call = &event->call;
    if (put_call(t, call, event->stack, event->bytes) < 0 || put_memory(t, event) < 0)
        return kt_no_memory(err);
    if (!kt_ran_on_gpu(call))
        return 0;
    struct track *track = free_track(t, STREAM, call->device, call->stream, "", call->gpu_start);
    if (!track)
        return kt_no_memory(err);
    begin_slice(t, "copy", kt_direction_name(kt_direction_of(event)), track, call->gpu_start,
                call->gpu_end);
    kt_json_number(&t->json, "bytes", (int64_t)event->bytes);
    end_arguments(t);
    return put_arrow(t, call, track->tid) < 0 ? kt_no_memory(err) : 0;
}

static int put_started_range(struct timeline *t, const struct kt_mark *start, uint64_t end)
{
    struct track *track = free_track(t, STARTED_RANGES, 0, 0, start->domain, start->time);
    if (!track)
        return -1;
    begin_slice(t, "nvtx", start->text, track, start->time, kt_max(end, start->time));
    end_arguments(t);
    return 0;
}

static int put_start_or_end(struct timeline *t, const struct kt_mark *mark)
{
    struct kt_map_entry *entry = kt_map_put(&t->started, mark->range, 0);
    if (!entry)
        return -1;
    if (mark->kind == KT_MARK_START) {
        if (!entry->pointer && !(entry->pointer = malloc(sizeof(*mark))))
            return -1;
        memcpy(entry->pointer, mark, sizeof(*mark));
        return 0;
    }
    int status = entry->pointer ? put_started_range(t, entry->pointer, mark->time) : 0;
    free(entry->pointer);
    kt_map_remove(&t->started, entry);
    return status;
}

static int put_mark(struct timeline *t, const struct kt_mark *mark)
{
    if (mark->kind == KT_MARK_START || mark->kind == KT_MARK_END)
        return put_start_or_end(t, mark);
    struct track *track = track_of(t, PUSHED_RANGES, mark->thread, 0, mark->domain, 0);
    if (!track)
        return -1;
    if (mark->kind == KT_MARK_POP && !track->depth)
        return 0; /* --keep has dropped its push */
    track->depth += (mark->kind == KT_MARK_PUSH) - (mark->kind == KT_MARK_POP);
    begin(t,
          mark->kind == KT_MARK_PUSH  ? "B"
          : mark->kind == KT_MARK_POP ? "E"
                                      : "i",
          "nvtx", mark->text, track->tid, mark->time);
    kt_json_end(&t->json);
    return 0;
}

static int put_marks(struct timeline *t, struct kt_error *err)
{
    int status = 0;
    for (uint64_t i = 0; status == 0 && i < kt_trace_mark_count(t->trace); i++) {
        const struct kt_mark *mark = kt_trace_mark(t->trace, i, err);
        status = !mark ? -1 : put_mark(t, mark) < 0 ? kt_no_memory(err) : 0;
    }
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&t->started, e));) {
        if (status == 0 && put_started_range(t, e->pointer, t->end) < 0)
            status = kt_no_memory(err);
        free(e->pointer);
    }
    kt_map_clear(&t->started);
    return status;
}

static int put_process(struct timeline *t, const struct kt_process_view *process,
                       struct kt_error *err)
{
    static const struct kt_trace_visitor visitor = { "exporting", put_launch, put_event };
    char label[NAME_MAX + 128];
    if (kt_trace_open(process->trace, &t->trace, err) < 0)
        return -1;
    const struct kt_trace_index *index = kt_trace_index(t->trace);
    t->process = process;
    t->pid++;
    t->last_correlation = 0;
    t->end = index->process.ended;
    kt_sites_begin(t->sites, index, process->folder);
    snprintf(label, sizeof(label), "%s: %.100s", process->name, index->process.command);
    put_label(t, "process_name", 0, label);
    int status = kt_trace_walk(t->trace, &visitor, t, err) < 0 ? -1 : put_marks(t, err);
    if (status == 0)
        kt_process_warn(process, t->trace, true);
    t->tracks.count = 0;
    kt_map_clear(&t->places);
    kt_ledger_clear(&t->ledger);
    kt_trace_close(t->trace);
    return status;
}

/* One origin for all processes, so that ranks line up. A range may be older than its process's
 * trace. */
static int find_origin(const struct kt_run_view *run, uint64_t *origin, struct kt_error *err)
{
    *origin = UINT64_MAX;
    KT_EACH (process, *run) {
        struct kt_trace *trace;
        if (kt_trace_open(process->trace, &trace, err) < 0)
            return -1;
        const struct kt_mark *mark =
            kt_trace_mark_count(trace) ? kt_trace_mark(trace, 0, err) : NULL;
        uint64_t started = kt_trace_index(trace)->process.started;
        *origin =
            kt_min(*origin, kt_min(started ? started : UINT64_MAX, mark ? mark->time : UINT64_MAX));
        kt_trace_close(trace);
    }
    return 0;
}

int kt_perfetto_write(FILE *out, const void *run, struct kt_error *err)
{
    struct timeline t = { .json.out = out, .sites = kt_sites_new() };
    struct kt_run_view view;
    int status = kt_run_view_open(&view, run, err) < 0 ? -1
                 : !t.sites                            ? kt_no_memory(err)
                                                       : find_origin(&view, &t.origin, err);
    t.last_tid = (uint32_t)view.count; /* a thread with its process's id would be its main one */
    if (status == 0) {
        kt_json_object(&t.json, NULL);
        kt_json_string(&t.json, "displayTimeUnit", "ns");
        kt_json_array(&t.json, "traceEvents");
    }
    KT_EACH (process, view)
        if (status == 0)
            status = put_process(&t, process, err);
    while (status == 0 && t.json.depth)
        kt_json_end(&t.json);
    free(t.tracks.items);
    kt_sites_free(t.sites);
    kt_run_view_close(&view);
    return status;
}
