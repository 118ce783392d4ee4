/* ktrace export: writes a run or a capture as JSON, as a Perfetto timeline or as NumPy files. */
#include <stdlib.h>
#include <string.h>

#include "common/store/file_kind.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "replay/source/load_types.h"
#include "tools/cmd/command.h"
#include "tools/cmd/open_capture.h"
#include "tools/output/describe.h"
#include "tools/output/npy.h"
#include "tools/output/perfetto.h"
#include "tools/output/run_json.h"

enum { FORMAT, OUT, AS, SOURCE, SHARE };

struct capture_export {
    ktrace_capture *capture;
    struct kt_tensors tensors;
};

static int export_capture(FILE *out, const void *what, struct kt_error *err)
{
    const struct capture_export *exported = what;
    struct kt_inspector *inspector = &exported->capture->inspector;
    struct kt_json json = { .out = out };
    if (kt_inspector_load(inspector, KT_INSPECT_FINDING, err) < 0)
        return -1;
    kt_json_object(&json, NULL);
    if (kt_describe_capture(&json, inspector, &exported->tensors, true, err) < 0)
        return -1;
    kt_json_end(&json);
    return 0;
}

static int write_json(const char *path, kt_file_writer *write, const void *what,
                      struct kt_error *err)
{
    if (!path || !strcmp(path, "-"))
        return write(stdout, what, err);
    if (!kt_is_stream(path) && kt_is_hdf5_file(path))
        return kt_fail(err, "'%s' is an HDF5 file, and is not overwritten with JSON", path);
    return kt_write_output(path, write, what, err);
}

static int open_capture(const struct kt_invocation *invocation, struct capture_export *exported,
                        struct kt_error *err)
{
    const struct kt_source_hints hints = { .source = invocation->values[SOURCE] };
    if (kt_open_capture(invocation->operands[0], &exported->capture, err) < 0 ||
        (hints.source && kt_inspector_load_types(&exported->capture->inspector, &hints, err) < 0) ||
        kt_inspector_load_types_for(&exported->capture->inspector, invocation->views, err) < 0)
        return -1;
    return kt_tensors_parse(&exported->capture->inspector, invocation->views, &exported->tensors,
                            err);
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
    struct capture_export exported = { 0 };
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
        return write_json(path, kt_run_json_write, target, err);
    int status = open_capture(invocation, &exported, err);
    if (status == 0)
        status = npy ? kt_npy_export(path, &exported.capture->inspector, &exported.tensors, err)
                     : write_json(path, export_capture, &exported, err);
    free(exported.tensors.items);
    ktrace_capture_close(exported.capture);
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
