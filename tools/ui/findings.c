#include "tools/ui/findings.h"

#include "common/store/check_file.h"
#include "tools/output/check_output.h"
#include "tools/ui/session.h"
#include "tools/ui/timeline.h"

/* Events are only roughly in the order of their times, because the calls of threads overlap and a
 * graph's nodes share one call. This many rows are tried on each side of the expected one. */
#define NEARBY_EVENTS 2048

/* Gives the value by which a table is ordered, which is 0 for a row that has none. */
typedef int key_reader(struct kt_trace *trace, uint64_t row, uint64_t *key, struct kt_error *err);

static int read_launch_id(struct kt_trace *trace, uint64_t row, uint64_t *key, struct kt_error *err)
{
    const struct kt_launch_row *launch = kt_trace_launch(trace, row, err);
    *key = launch ? launch->id : 0;
    return launch ? 0 : -1;
}

static int read_event_time(struct kt_trace *trace, uint64_t row, uint64_t *key,
                           struct kt_error *err)
{
    const struct kt_event_row *event = kt_trace_event(trace, row, err);
    *key = event ? event->call.call_start : 0;
    return event ? 0 : -1;
}

/* Gives the number of rows up to and including the last whose key is at most `wanted`. */
static int count_up_to(struct kt_trace *trace, key_reader *read_key, uint64_t rows, uint64_t wanted,
                       uint64_t *count, struct kt_error *err)
{
    *count = 0;
    for (uint64_t high = rows; *count < high;) {
        uint64_t middle = *count + (high - *count) / 2, next = middle, key = 0;
        while (!key && next < high)
            if (read_key(trace, next++, &key, err) < 0)
                return -1;
        if (key && key <= wanted)
            *count = next;
        else
            high = middle;
    }
    return 0;
}

/* Where a side is in the trace. The row is KT_ABSENT if it has none: --keep may have dropped it,
 * and an allocator makes and frees its blocks without the driver. */
struct place {
    uint64_t row;
    struct kt_call call;
};

static int find_launch(struct kt_trace *trace, uint64_t id, struct place *place,
                       struct kt_error *err)
{
    uint64_t count;
    if (count_up_to(trace, read_launch_id, kt_trace_launch_count(trace), id, &count, err) < 0)
        return -1;
    if (!count)
        return 0;
    const struct kt_launch_row *launch = kt_trace_launch(trace, count - 1, err);
    if (launch && launch->id == id)
        *place = (struct place){ count - 1, launch->call };
    return launch ? 0 : -1;
}

static bool is_event_of(const struct kt_event_row *event, const struct kt_check_side *side,
                        uint64_t address)
{
    const struct kt_call *call = &event->call;
    if (call->call_start > side->time || (side->graph_node && call->graph_node != side->graph_node))
        return false;
    /* An allocation's time is taken after its call has returned, and any other's during the call.
     * The nodes of a graph may be on other streams in the trace than in the recording. */
    bool is_during = (!call->call_end || side->time <= call->call_end) &&
                     (!side->stream || side->graph_node || call->stream == side->stream);
    switch (side->operation) {
    case KT_OPERATION_ALLOC:
        return event->kind == KT_EVENT_ALLOC && event->after_launch >= side->launch &&
               address - event->address < event->bytes;
    case KT_OPERATION_FREE:
        return event->kind == KT_EVENT_FREE && is_during;
    case KT_OPERATION_MEMSET:
        return event->kind == KT_EVENT_MEMSET && is_during;
    default:
        return event->kind == KT_EVENT_COPY && is_during;
    }
}

static int find_event(struct kt_trace *trace, const struct kt_check_side *side, uint64_t address,
                      struct place *place, struct kt_error *err)
{
    uint64_t rows = kt_trace_event_count(trace), count;
    if (count_up_to(trace, read_event_time, rows, side->time, &count, err) < 0)
        return -1;
    uint64_t end = kt_min(count + NEARBY_EVENTS, rows);
    for (uint64_t row = count - kt_min(count, NEARBY_EVENTS); row < end; row++) {
        const struct kt_event_row *event = kt_trace_event(trace, row, err);
        if (!event)
            return -1;
        if (is_event_of(event, side, address))
            *place = (struct place){ row, event->call };
    }
    return 0;
}

static void put_time(struct kt_json *json, const char *key, uint64_t time)
{
    if (time && time >= json->epoch)
        kt_json_number(json, key, (int64_t)kt_min(time - json->epoch, KT_TIME_LIMIT));
    else
        kt_json_string(json, key, NULL);
}

static int put_place(struct kt_json *json, struct kt_trace *trace, const struct kt_check_side *side,
                     uint64_t address, struct kt_error *err)
{
    struct place place = { .row = KT_ABSENT, .call = { .stream = side->stream } };
    bool is_launch = side->operation == KT_OPERATION_LAUNCH;
    if ((is_launch ? find_launch(trace, side->launch, &place, err)
                   : find_event(trace, side, address, &place, err)) < 0)
        return -1;
    kt_json_object(json, NULL);
    if (place.row != KT_ABSENT)
        kt_json_number(json, is_launch ? "launch" : "event", (int64_t)place.row);
    kt_json_number(json, "stream", place.call.stream);
    kt_json_number(json, "device", place.call.device);
    put_time(json, "time", side->time ? side->time : place.call.call_start);
    put_time(json, "gpu_start", place.call.gpu_start);
    put_time(json, "gpu_end", place.call.gpu_end);
    kt_json_end(json);
    return 0;
}

static int put_findings(struct kt_json *json, struct kt_trace *trace,
                        const struct kt_checked *checked, struct kt_error *err)
{
    json->epoch = kt_trace_index(trace)->process.started;
    kt_json_array(json, "findings");
    KT_EACH (finding, checked->result.findings) {
        const struct kt_check_side *sides = checked->result.sides.items + finding->first_side;
        kt_json_object(json, NULL);
        kt_check_finding_json(json, checked, finding);
        kt_json_array(json, "places");
        for (uint32_t i = 0; i < finding->side_count; i++)
            if (put_place(json, trace, &sides[i], finding->address, err) < 0)
                return -1;
        kt_json_end(json);
        kt_json_end(json);
    }
    kt_json_end(json);
    return 0;
}

/* A file with a mistake suppresses nothing, so that the findings can still be seen. */
static void read_suppressions(struct kt_suppressions *suppressions, struct kt_json *json)
{
    struct kt_error problem;
    bool is_read = kt_suppressions_read(suppressions, NULL, &problem) == 0;
    kt_json_string(json, "suppressions_problem", is_read ? NULL : problem.message);
    if (is_read)
        return;
    kt_suppressions_free(suppressions);
    *suppressions = (struct kt_suppressions){ 0 };
}

int kt_route_checks(struct kt_request *request, struct kt_error *err)
{
    const struct kt_ui_session *session = request->session;
    struct kt_json *json = &request->json;
    struct kt_suppressions suppressions;
    KT_EACH (process, session->run)
        if (kt_ui_session_check_links(session, process, err) < 0)
            return -1;
    read_suppressions(&suppressions, json);
    kt_json_array(json, "processes");
    KT_EACH (process, session->run) {
        struct kt_checked checked;
        kt_checked_read(&checked, process->folder, &suppressions);
        if (checked.is_wanted) {
            kt_json_object(json, NULL);
            kt_json_number(json, "process", process - session->run.items);
            kt_json_number(json, "count", (int64_t)checked.result.findings.count);
            kt_check_json(json, &checked);
            kt_json_end(json);
        }
        kt_check_result_clear(&checked.result);
    }
    kt_json_end(json);
    kt_suppressions_free(&suppressions);
    return 0;
}

int kt_route_findings(struct kt_request *request, struct kt_error *err)
{
    struct kt_open_process *process;
    struct kt_suppressions suppressions;
    struct kt_checked checked;
    if (kt_ui_session_process(request, &process, err) < 0 ||
        kt_ui_session_check_links(request->session, process->view, err) < 0)
        return -1;
    read_suppressions(&suppressions, &request->json);
    kt_checked_read(&checked, process->view->folder, &suppressions);
    kt_check_json(&request->json, &checked);
    int status = put_findings(&request->json, process->trace, &checked, err);
    kt_check_result_clear(&checked.result);
    kt_suppressions_free(&suppressions);
    return status;
}
