#include "tools/ui/launches.h"

#include <stdlib.h>

#include "tools/output/describe.h"
#include "tools/output/where_output.h"
#include "tools/ui/search.h"
#include "tools/ui/session.h"
#include "tools/ui/timeline.h"

#define SLICE (30 * KT_MILLISECOND)
#define PAGE_LIMIT 256
#define COLUMN_LIMIT 4096
#define NAME_LIMIT 200 /* more than a row of the list can show */

int kt_route_run(struct kt_request *request, struct kt_error *err)
{
    const struct kt_ui_session *session = request->session;
    struct kt_json *json = &request->json;
    struct kt_strlist words = { 0 };
    int status = session->application ? kt_argv_add_all(&words, session->application, err) : 0;
    char *application = words.count ? kt_argv_line(&words) : NULL;
    kt_json_string(json, "target", session->target);
    kt_json_string(json, "application", application);
    kt_json_bool(json, "is_recording", kt_ui_session_is_of_recording(session));
    bool is_live = false;
    kt_json_array(json, "processes");
    KT_EACH (process, session->run) {
        kt_json_string(json, NULL, process->name);
        is_live |= process->running;
    }
    kt_json_end(json);
    kt_json_bool(json, "is_live", is_live);
    free(application);
    kt_strlist_free(&words);
    return status;
}

int kt_route_follow(struct kt_request *request, struct kt_error *err)
{
    return kt_ui_session_follow(request->session, err) < 0 ? -1 : kt_route_run(request, err);
}

int kt_route_process(struct kt_request *request, struct kt_error *err)
{
    struct kt_json *json = &request->json;
    struct kt_open_process *process;
    if (kt_ui_session_process(request, &process, err) < 0)
        return -1;
    const struct kt_trace_index *index = kt_trace_index(process->trace);
    json->epoch = index->process.started;
    kt_json_fields(json, &kt_process_layout, &index->process, "");
    kt_json_address(json, "epoch", json->epoch); /* too large for a double */
    kt_json_bool(json, "running", process->view->running);
    kt_json_number(json, "launches", (int64_t)kt_trace_launch_count(process->trace));
    kt_json_number(json, "events", (int64_t)kt_trace_event_count(process->trace));
    kt_json_strings(json, "notes", &index->notes);
    const struct kt_recorded_ids *recorded =
        kt_ui_session_recorded(request->session, process->index);
    kt_json_number(json, "recorded_launches", (int64_t)recorded->ids.count);
    kt_json_strings(json, "recording_problems", &recorded->problems);
    kt_json_array(json, "kernels");
    for (uint32_t i = 0; i < index->kernels.count; i++) {
        const struct kt_name *name = kt_trace_kernel_name(process->trace, i);
        char qualified[NAME_LIMIT];
        snprintf(qualified, sizeof(qualified), "%s", name->qualified);
        kt_json_object(json, NULL);
        kt_json_string(json, "name", name->bare);
        kt_json_string(json, "label", name->label);
        kt_json_string(json, "qualified", qualified);
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_json_array(json, "kinds");
    for (uint32_t i = 0; i < kt_event_names.count; i++)
        kt_json_string(json, NULL, kt_event_names.items[i]);
    kt_json_end(json);
    return 0;
}

/* Gives the sorted ids of the launches that the run or a rerun captured. The caller frees them. */
static uint64_t *captured_ids(const struct kt_ui_session *session,
                              const struct kt_open_process *process, size_t *count)
{
    uint64_t *ids = calloc(process->view->captures.count + session->reruns.count + 1, sizeof(*ids));
    if (!ids)
        return NULL;
    KT_EACH (name, process->view->captures)
        ids[(*count)++] = kt_run_capture_id(*name);
    KT_EACH (rerun, session->reruns)
        if (rerun->capture && rerun->process == process->index)
            ids[(*count)++] = rerun->launch;
    qsort(ids, *count, sizeof(*ids), kt_by_number);
    return ids;
}

/* Moves the requested search to the front of the process's cache of searches, creating it if
 * needed. */
static int choose_search(const struct kt_request *request, struct kt_open_process *process,
                         struct kt_error *err)
{
    struct kt_search **searches = process->searches;
    struct kt_search_terms terms = { .query = kt_request_text(request, "query"),
                                     .slowest = kt_request_flag(request, "slowest"),
                                     .recorded =
                                         kt_ui_session_recorded(request->session, process->index) };
    uint64_t *ids = captured_ids(request->session, process, &terms.captured_count);
    size_t at = 0;
    if (!(terms.captured = ids))
        return kt_no_memory(err);
    while (at < KT_SEARCH_LIMIT - 1 && !(searches[at] && kt_search_is_for(searches[at], &terms)))
        at++;
    struct kt_search *search = searches[at];
    int status = search && kt_search_is_for(search, &terms)
                     ? 0
                     : kt_search_new(process->trace, &terms, &search, err);
    free(ids);
    if (status < 0)
        return -1;
    if (search != searches[at])
        kt_search_free(searches[at]);
    for (; at; at--)
        searches[at] = searches[at - 1];
    searches[0] = search;
    return 0;
}

static const struct kt_launch_row *put_launch(struct kt_request *request,
                                              const struct kt_open_process *process, uint64_t row,
                                              struct kt_error *err)
{
    char path[PATH_MAX];
    struct kt_json *json = &request->json;
    const struct kt_launch_row *launch = kt_trace_launch(process->trace, row, err);
    if (!launch)
        return NULL;
    json->epoch = kt_trace_index(process->trace)->process.started;
    kt_json_number(json, "row", (int64_t)row);
    kt_json_fields(json, &kt_launch_layout, launch, " call argument_offset argument_size ");
    kt_json_string(json, "capture",
                   kt_ui_session_has_capture(request->session, process->index, launch->id, path)
                       ? path
                       : NULL);
    kt_json_bool(
        json, "recorded",
        kt_recorded_ids_has(kt_ui_session_recorded(request->session, process->index), launch->id));
    kt_where_json(json, kt_launch_where(process->trace, launch));
    return launch;
}

int kt_route_launches(struct kt_request *request, struct kt_error *err)
{
    struct kt_json *json = &request->json;
    struct kt_open_process *process;
    uint64_t first, count, rows[PAGE_LIMIT] = { 0 };
    if (kt_request_number(request, "first", INT64_MAX, &first, err) < 0 ||
        kt_request_number(request, "count", PAGE_LIMIT, &count, err) < 0 ||
        kt_ui_session_process(request, &process, err) < 0 ||
        choose_search(request, process, err) < 0)
        return -1;
    struct kt_search *search = process->searches[0];
    /* Rows that are already found are returned at once, so that scrolling does not wait for the
     * scan. */
    if ((!count || first + count > kt_search_count(search)) &&
        kt_search_advance(search, kt_steady_clock() + SLICE, err) < 0)
        return -1;
    count = kt_min(count, kt_search_count(search) - kt_min(first, kt_search_count(search)));
    if (kt_search_rows(search, first, count, rows, err) < 0)
        return -1;
    kt_json_number(json, "matches", (int64_t)kt_search_count(search));
    kt_json_number(json, "searched", (int64_t)kt_search_progress(search));
    kt_json_number(json, "all", (int64_t)kt_trace_launch_count(process->trace));
    kt_json_array(json, "launches");
    for (size_t i = 0; i < count; i++) {
        kt_json_object(json, NULL);
        if (!put_launch(request, process, rows[i], err))
            return -1;
        kt_json_end(json);
    }
    kt_json_end(json);
    return 0;
}

/* Reports the running rerun, so that a reloaded page or another tab can follow it and cancel it. */
static void put_running_rerun(struct kt_request *request)
{
    const struct kt_rerun *rerun = kt_ui_session_running_rerun(request->session);
    if (!rerun)
        return;
    kt_json_object(&request->json, "rerun");
    kt_json_number(&request->json, "process", (int64_t)rerun->process);
    kt_json_number(&request->json, "row", (int64_t)rerun->row);
    kt_json_number(&request->json, "id", (int64_t)rerun->launch);
    kt_answer_task(request, kt_tasks_find(&request->session->tasks, rerun->task));
    kt_json_end(&request->json);
}

int kt_route_launch(struct kt_request *request, struct kt_error *err)
{
    struct kt_json *json = &request->json;
    struct kt_open_process *process;
    const struct kt_launch_row *launch;
    uint64_t row;
    if (kt_ui_session_process(request, &process, err) < 0 ||
        kt_request_index(request, "row", kt_trace_launch_count(process->trace), &row, err) < 0 ||
        !(launch = put_launch(request, process, row, err)))
        return -1;
    const struct kt_name *name = kt_trace_kernel_name(process->trace, launch->kernel);
    kt_json_string(json, "signature", name->full);
    kt_json_string(json, "call", kt_trace_call_name(process->trace, launch->call.call));
    kt_where_json_stack(json, kt_launch_where(process->trace, launch));
    put_running_rerun(request);
    return kt_describe_traced_arguments(json, process->trace, launch, err) < 0 ? -1 : 0;
}

int kt_route_event(struct kt_request *request, struct kt_error *err)
{
    struct kt_json *json = &request->json;
    struct kt_open_process *process;
    const struct kt_event_row *event;
    uint64_t row;
    if (kt_ui_session_process(request, &process, err) < 0 ||
        kt_request_index(request, "row", kt_trace_event_count(process->trace), &row, err) < 0 ||
        !(event = kt_trace_event(process->trace, row, err)))
        return -1;
    json->epoch = kt_trace_index(process->trace)->process.started;
    kt_json_number(json, "row", (int64_t)row);
    kt_json_string(json, "call", kt_trace_call_name(process->trace, event->call.call));
    kt_json_fields(json, &kt_event_layout, event, " call ");
    return 0;
}

int kt_route_timeline(struct kt_request *request, struct kt_error *err)
{
    struct kt_open_process *process;
    struct kt_window window;
    if (kt_request_number(request, "start", KT_TIME_LIMIT, &window.start, err) < 0 ||
        kt_request_number(request, "end", KT_TIME_LIMIT, &window.end, err) < 0 ||
        kt_request_number(request, "columns", COLUMN_LIMIT, &window.columns, err) < 0 ||
        kt_ui_session_process(request, &process, err) < 0 ||
        (!process->timeline && kt_timeline_new(process->trace, &process->timeline, err) < 0) ||
        kt_timeline_advance(process->timeline, kt_steady_clock() + SLICE, err) < 0)
        return -1;
    return kt_timeline_describe(process->timeline, window, &request->json, err);
}
