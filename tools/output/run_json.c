#include "tools/output/run_json.h"

#include "tools/output/describe.h"

static int write_launch(struct kt_json *json, const struct kt_process_view *process,
                        struct kt_trace *trace, uint64_t row, struct kt_error *err)
{
    const struct kt_launch_row *launch = kt_trace_launch(trace, row, err);
    if (!launch)
        return -1;
    kt_json_object(json, NULL);
    kt_describe_launch(json, process, trace, launch);
    int count = kt_describe_traced_arguments(json, trace, launch, err);
    if (count < 0)
        return -1;
    if ((uint32_t)count < kt_trace_index(trace)->kernels.items[launch->kernel].parameter_count)
        return kt_fail(
            err, "cannot read '%s': it is damaged: a parameter lies outside its launch's bytes",
            process->trace);
    kt_json_end(json);
    return 0;
}

static int write_rows(struct kt_json *json, const struct kt_process_view *process,
                      struct kt_trace *trace, struct kt_progress *progress, struct kt_error *err)
{
    kt_json_array(json, "launches");
    for (uint64_t i = 0; i < kt_trace_launch_count(trace) && !ferror(json->out); i++) {
        if (write_launch(json, process, trace, i, err) < 0)
            return -1;
        kt_progress_add(progress, sizeof(struct kt_launch_row));
    }
    kt_json_end(json);
    kt_json_array(json, "events");
    for (uint64_t i = 0; i < kt_trace_event_count(trace) && !ferror(json->out); i++) {
        const struct kt_event_row *event = kt_trace_event(trace, i, err);
        if (!event)
            return -1;
        kt_json_object(json, NULL);
        kt_json_string(json, "call", kt_trace_call_name(trace, event->call.call));
        kt_json_fields(json, &kt_event_layout, event, " call ");
        kt_json_end(json);
        kt_progress_add(progress, sizeof(*event));
    }
    kt_json_end(json);
    return 0;
}

static int write_process(struct kt_json *json, const struct kt_process_view *process,
                         struct kt_error *err)
{
    struct kt_trace *trace;
    if (kt_trace_open(process->trace, &trace, err) < 0)
        return -1;
    const struct kt_trace_index *index = kt_trace_index(trace);
    kt_json_object(json, NULL);
    kt_json_string(json, "process", process->name);
    json->epoch = 0;
    kt_json_fields(json, &kt_process_layout, &index->process, "");
    json->epoch = index->process.started;
    kt_json_strings(json, "notes", &index->notes);
    kt_json_strings(json, "remarks", &index->remarks);
    kt_json_rows(json, "findings", &kt_finding_layout, index->findings.items,
                 index->findings.count);
    kt_json_object(json, "watch");
    kt_json_fields(json, &kt_watch_layout, &index->watch, "");
    kt_json_end(json);
    kt_json_rows(json, "overlaps", &kt_overlap_layout, index->overlaps.items,
                 index->overlaps.count);
    struct kt_progress progress = kt_progress_begin(
        "exporting", kt_trace_launch_count(trace) * sizeof(struct kt_launch_row) +
                         kt_trace_event_count(trace) * sizeof(struct kt_event_row));
    int status = write_rows(json, process, trace, &progress, err);
    kt_progress_end(&progress);
    kt_json_end(json);
    if (status == 0)
        kt_process_warn(process, trace, true);
    kt_trace_close(trace);
    return status;
}

int kt_run_json_write(FILE *out, const void *target, struct kt_error *err)
{
    struct kt_json json = { .out = out };
    struct kt_run_view view;
    int status = kt_run_view_open(&view, target, err);
    if (status == 0) {
        kt_json_object(&json, NULL);
        kt_json_array(&json, "processes");
    }
    KT_EACH (process, view)
        if (status == 0)
            status = write_process(&json, process, err);
    while (status == 0 && json.depth)
        kt_json_end(&json);
    kt_run_view_close(&view);
    return status;
}
