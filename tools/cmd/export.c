#include <stdlib.h>
#include <string.h>

#include "common/store/file_kind.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "replay/source/load_types.h"
#include "tools/cmd/command.h"
#include "tools/output/describe.h"
#include "tools/output/npy.h"
#include "tools/output/perfetto.h"

enum { FORMAT, OUT, AS, SOURCE, SHARE };

static int export_launch(struct kt_json *json, const struct kt_process_view *process,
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

static int export_rows(struct kt_json *json, const struct kt_process_view *process,
                       struct kt_trace *trace, struct kt_progress *progress, struct kt_error *err)
{
    kt_json_array(json, "launches");
    for (uint64_t i = 0; i < kt_trace_launch_count(trace) && !ferror(json->out); i++) {
        if (export_launch(json, process, trace, i, err) < 0)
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

static int export_process(struct kt_json *json, const struct kt_process_view *process,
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
    kt_json_array(json, "notes");
    KT_EACH (note, index->notes)
        kt_json_string(json, NULL, *note);
    kt_json_end(json);
    kt_json_array(json, "findings");
    KT_EACH (finding, index->findings) {
        kt_json_object(json, NULL);
        kt_json_fields(json, &kt_finding_layout, finding, "");
        kt_json_end(json);
    }
    kt_json_end(json);
    struct kt_progress progress = kt_progress_begin(
        "exporting", kt_trace_launch_count(trace) * sizeof(struct kt_launch_row) +
                         kt_trace_event_count(trace) * sizeof(struct kt_event_row));
    int status = export_rows(json, process, trace, &progress, err);
    kt_progress_end(&progress);
    kt_json_end(json);
    if (status == 0)
        kt_process_warn(process, trace, true);
    kt_trace_close(trace);
    return status;
}

static int export_run(FILE *out, const void *target, struct kt_error *err)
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
            status = export_process(&json, process, err);
    while (status == 0 && json.depth)
        kt_json_end(&json);
    kt_run_view_close(&view);
    return status;
}

struct viewed {
    struct kt_inspector inspector;
    struct kt_tensors tensors;
};

static int export_capture(FILE *out, const void *what, struct kt_error *err)
{
    const struct viewed *viewed = what;
    return kt_describe_capture(&(struct kt_json){ .out = out }, &viewed->inspector,
                               &viewed->tensors, true, err);
}

static int write_json(const char *path, kt_file_writer *write, const void *what,
                      struct kt_error *err)
{
    if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return write(stdout, what, err);
    if (kt_is_hdf5_file(path))
        return kt_fail(err, "'%s' is an HDF5 file, and is not overwritten with JSON", path);
    return kt_write_file(path, write, what, err);
}

static int view(const struct kt_invocation *invocation, struct viewed *viewed, struct kt_error *err)
{
    const struct kt_source_hints hints = { .source = invocation->values[SOURCE] };
    if (kt_target_inspect(invocation->operands[0], &viewed->inspector, err) < 0 ||
        (hints.source && kt_inspector_load_types(&viewed->inspector, &hints, err) < 0) ||
        kt_inspector_load_types_for(&viewed->inspector, invocation->views, err) < 0)
        return -1;
    return kt_tensors_parse(&viewed->inspector, invocation->views, &viewed->tensors, err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *target = invocation->operands[0], *format = invocation->values[FORMAT],
               *path = invocation->values[OUT];
    bool npy = format && strcasecmp(format, "npy") == 0;
    bool perfetto = format && strcasecmp(format, "perfetto") == 0;
    const char *capture_flag = invocation->views[0]         ? "--as"
                               : invocation->values[SOURCE] ? "--source"
                                                            : NULL;
    struct viewed viewed = { 0 };
    if (format && !npy && !perfetto && strcasecmp(format, "json") != 0)
        return kt_fail(err,
                       "--format: '%s' is not a format that this build writes; it has json, "
                       "perfetto and npy",
                       format);
    if (perfetto && capture_flag)
        return kt_fail(err, "%s is for a capture, and --format perfetto for a run", capture_flag);
    if (npy && (!path || !*path || !strcmp(path, "-")))
        return kt_fail(err, "--format npy needs -o DIR");
    if (!format && path && kt_ends_with(path, ".npy"))
        kt_log("warning: '%s' gets JSON; for NumPy's files, give --format npy -o DIR", path);
    kt_run_set_privacy(invocation->values[SHARE] != NULL);
    if (perfetto)
        return write_json(path, kt_perfetto_write, target, err);
    if (!npy && !capture_flag && kt_target_is_run(target))
        return write_json(path, export_run, target, err);
    int status = view(invocation, &viewed, err);
    if (status == 0)
        status = npy ? kt_npy_export(path, &viewed.inspector, &viewed.tensors, err)
                     : write_json(path, export_capture, &viewed, err);
    free(viewed.tensors.items);
    kt_inspector_close(&viewed.inspector);
    return status;
}

const struct kt_command kt_export_command = {
    .name = "export",
    .usage = "RUN|CAPTURE [--format json|perfetto|npy] [-o PATH]",
    .summary = "write a run's launches and events, or a capture's values, for other programs",
    .operand = "RUN or CAPTURE",
    .flags = {
        [FORMAT] = { "format", 0, "FORMAT", "json (default); for a run perfetto; for a capture npy" },
        [OUT] = { "out", 'o', "PATH", "the file (default: standard output); for npy, a folder" },
        [AS] = KT_FLAG_AS,
        [SOURCE] = KT_FLAG_SOURCE,
        [SHARE] = KT_FLAG_SHARE,
    },
    .run = run,
};
