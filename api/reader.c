/* The functions of <ktrace/reader.h>. They only translate between the public types and common/read,
 * which does the work for the commands too. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/internal.h"
#include "common/read/target.h"
#include "common/util/log.h"
#include "replay/worker/recorded_target.h"

void ktrace_set_log_callback(ktrace_log_callback *callback, void *context)
{
    kt_log_set_sink(callback, context);
}

const char *ktrace_version(void)
{
    return KT_VERSION;
}

static ktrace_kernel public_kernel(const struct kt_name *name)
{
    return (ktrace_kernel){
        .name = name->bare, .signature = name->full, .mangled = name->mangled, .label = name->label
    };
}

static ktrace_frame public_frame(struct kt_python_frame frame)
{
    return (ktrace_frame){ .file = frame.file, .function = frame.function, .line = frame.line };
}

static const ktrace_where *describe_where(struct kt_api_where *out, const struct kt_where *where)
{
    static const ktrace_pass passes[] = { [KT_PASS_UNKNOWN] = KTRACE_PASS_UNKNOWN,
                                          [KT_PASS_FORWARD] = KTRACE_PASS_FORWARD,
                                          [KT_PASS_BACKWARD] = KTRACE_PASS_BACKWARD };
    out->line = public_frame(kt_where_line(where));
    out->description = (ktrace_where){ .line = out->line.file ? &out->line : NULL,
                                       .range_count = where->range_count,
                                       .ranges = where->ranges,
                                       .module = where->scope.module,
                                       .op = kt_scope_operator(&where->scope),
                                       .step = where->step,
                                       .pass = passes[where->scope.pass] };
    return &out->description;
}

static ktrace_shape public_shape(const uint32_t grid[3], const uint32_t block[3],
                                 uint32_t shared_bytes)
{
    return (ktrace_shape){ .grid = { grid[0], grid[1], grid[2] },
                           .block = { block[0], block[1], block[2] },
                           .shared_bytes = shared_bytes };
}

/* ---- Captures ---- */

_Static_assert((int)KTRACE_OUTCOME_FINISHED == KT_OUTCOME_FINISHED &&
                   (int)KTRACE_OUTCOME_FAULTED == KT_OUTCOME_FAULTED &&
                   (int)KTRACE_OUTCOME_REJECTED == KT_OUTCOME_REJECTED &&
                   (int)KTRACE_OUTCOME_TIMED_OUT == KT_OUTCOME_TIMED_OUT,
               "public outcomes have the values of stored ones");
_Static_assert((int)KTRACE_OPERATION_DOWNLOAD == KT_OPERATION_DOWNLOAD &&
                   (int)KTRACE_OPERATION_HOST_FUNCTION == KT_OPERATION_HOST_FUNCTION,
               "so do the kinds of operations");

static ktrace_argument public_argument(const struct kt_capture *capture,
                                       const struct kt_operation *operation,
                                       const struct kt_name *name, size_t index)
{
    struct kt_parameter parameter = operation->parameters.items[index];
    struct kt_argument_type type = kt_signature_captured(name, capture, operation, index);
    ktrace_argument argument = { .type = type.text,
                                 .bytes = operation->arguments.items + parameter.offset,
                                 .size = parameter.size,
                                 .buffer = -1 };
    if (type.form != KT_FORM_POINTER)
        return argument;
    uint64_t address = kt_argument_word(operation, index, 0);
    if ((argument.buffer = kt_capture_buffer_at(capture, address)) >= 0)
        argument.offset = address - capture->buffers.items[argument.buffer].address;
    return argument;
}

static int describe_operation(struct kt_api_operation *out, const struct kt_capture *capture,
                              size_t index, struct kt_error *err)
{
    struct kt_operation operation = kt_capture_operation(capture, index);
    if (kt_name_parse(&out->name, operation.kernel) < 0 ||
        !(out->arguments = calloc(operation.parameters.count + 1, sizeof(*out->arguments))))
        return kt_no_memory(err);
    out->kernel = public_kernel(&out->name);
    out->description = (ktrace_operation){
        .kind = (ktrace_operation_kind)operation.kind,
        .id = operation.id,
        .nth = operation.nth,
        .kernel = operation.kind == KT_OPERATION_LAUNCH ? &out->kernel : NULL,
        .shape = public_shape(operation.grid, operation.block, operation.shared_bytes),
        .argument_count = operation.parameters.count,
        .outcome = (ktrace_outcome)operation.outcome,
        .error = operation.error,
        .error_name = operation.error_name[0] && operation.error ? operation.error_name : NULL,
    };
    for (size_t i = 0; i < operation.parameters.count; i++)
        out->arguments[i] = public_argument(capture, &operation, &out->name, i);
    return kt_where_of_operation(&out->stored, &operation, err);
}

static int describe_stack(struct kt_api_operation *out, const struct kt_where *where,
                          struct kt_error *err)
{
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    size_t depth = kt_where_stack(where, stack);
    if (!(out->frames = calloc(depth + 1, sizeof(*out->frames))))
        return kt_no_memory(err);
    while (depth)
        out->frames[out->frame_count++] = public_frame(stack[--depth]);
    out->description.where = describe_where(&out->where, where);
    return 0;
}

static void free_operation(struct kt_api_operation *operation)
{
    if (!operation)
        return;
    kt_name_free(&operation->name);
    kt_stored_where_clear(&operation->stored);
    free(operation->arguments);
    free(operation->frames);
    free(operation);
}

/* A recording has very many operations, so each is described only when it is asked for. Returns
 * NULL past the end, and if memory runs out. */
static const struct kt_api_operation *operation_at(const ktrace_capture *capture, size_t index)
{
    struct kt_error ignored;
    if (index >= capture->info.operation_count)
        return NULL;
    if (capture->operations[index])
        return capture->operations[index];
    struct kt_api_operation *operation = calloc(1, sizeof(*operation));
    if (!operation ||
        describe_operation(operation, capture->inspector.capture, index, &ignored) < 0 ||
        describe_stack(operation, &operation->stored.where, &ignored) < 0) {
        free_operation(operation);
        return NULL;
    }
    return capture->operations[index] = operation;
}

static ktrace_buffer public_buffer(const struct kt_inspector *inspector, size_t index)
{
    const struct kt_capture *capture = inspector->capture;
    const struct kt_buffer *row = &capture->buffers.items[index];
    return (ktrace_buffer){
        .address = row->address,
        .size = row->size,
        .memory = kt_memory_names.items[row->memory],
        .variable = row->name < 0 ? NULL : capture->names.items[row->name],
        .dtype = kt_type_name(inspector->types[index]),
        .changed = kt_capture_changed(capture, index),
        .dropped_bytes = kt_blob_dropped_size(kt_capture_memory(capture, index, KT_BEFORE)),
    };
}

static int describe_capture(ktrace_capture *out, struct kt_error *err)
{
    const struct kt_inspector *inspector = &out->inspector;
    const struct kt_capture *capture = inspector->capture;
    size_t operation_count = kt_capture_operation_count(capture);
    if (!(out->operations = calloc(operation_count, sizeof(struct kt_api_operation *))) ||
        !(out->buffers = calloc(capture->buffers.count + 1, sizeof(*out->buffers))) ||
        !(out->gaps = calloc(capture->gaps.count + 1, sizeof(*out->gaps))))
        return kt_no_memory(err);
    out->info = (ktrace_capture_info){
        .target = out->target,
        .device = capture->info.device,
        .host = capture->info.host,
        .compute_capability = capture->info.compute_capability,
        .driver_version = capture->info.driver_version,
        .pid = capture->info.pid,
        .rank = capture->info.rank,
        .operation_count = operation_count,
        .buffer_count = capture->buffers.count,
        .gap_count = capture->gaps.count,
        .no_output = inspector->no_output[0] ? inspector->no_output : NULL,
        .is_recording = kt_capture_is_recording(capture),
    };
    for (size_t i = 0; i < capture->buffers.count; i++)
        out->buffers[i] = public_buffer(inspector, i);
    for (size_t i = 0; i < capture->gaps.count; i++)
        out->gaps[i] = (ktrace_gap){ .kind = kt_gap_names.items[capture->gaps.items[i].kind],
                                     .text = capture->gaps.items[i].text };
    if (!operation_at(out, 0))
        return kt_no_memory(err);
    return out->info.is_recording ? 0 : kt_api_describe_tensors(out, err);
}

/* A case of a suite has the path SUITE:PROCESS:ID, which realpath() cannot resolve. */
static int set_targets(ktrace_capture *capture, const char *target, struct kt_error *err)
{
    const char *path = kt_capture_file_path(capture->inspector.file);
    char *folder = NULL;
    if (path[0] != '/' && !(folder = getcwd(NULL, 0)))
        return kt_fail(err, "cannot find the working folder: %s", strerror(errno));
    if (asprintf(&capture->absolute_target, "%s%s%s", folder ? folder : "", folder ? "/" : "",
                 path) < 0)
        capture->absolute_target = NULL;
    free(folder);
    capture->target = strdup(target);
    return capture->target && capture->absolute_target ? 0 : kt_no_memory(err);
}

/* Takes over the file, also on failure. */
static int new_capture(struct kt_capture_file *file, const char *target, ktrace_capture **out,
                       struct kt_error *err)
{
    ktrace_capture *capture = calloc(1, sizeof(*capture));
    if (!capture) {
        kt_capture_file_close(file);
        return kt_no_memory(err);
    }
    if (kt_inspector_open(&capture->inspector, file, 0, err) < 0 ||
        set_targets(capture, target, err) < 0 || describe_capture(capture, err) < 0) {
        ktrace_capture_close(capture);
        return -1;
    }
    *out = capture;
    return 0;
}

int ktrace_capture_open(const char *target, ktrace_capture **capture, ktrace_error *error)
{
    struct kt_capture_file *file;
    struct kt_error err;
    *capture = NULL;
    kt_restart_recorder_grace();
    struct kt_target_text resolved;
    if (kt_target_cut_out(target, &resolved, &err) < 0 ||
        kt_target_open(resolved.text, &file, &err) < 0 ||
        new_capture(file, target, capture, &err) < 0)
        return kt_api_fail(error, &err);
    return 0;
}

void ktrace_capture_close(ktrace_capture *capture)
{
    if (!capture)
        return;
    for (size_t i = 0; i < capture->info.operation_count; i++)
        free_operation(capture->operations[i]);
    free(capture->tensors);
    free(capture->operations);
    free(capture->buffers);
    free(capture->gaps);
    free(capture->target);
    free(capture->absolute_target);
    kt_inspector_close(&capture->inspector);
    ktrace_run_close(capture->run);
    free(capture);
}

const ktrace_capture_info *ktrace_capture_describe(const ktrace_capture *capture)
{
    return &capture->info;
}

const ktrace_operation *ktrace_capture_operation(const ktrace_capture *capture, size_t operation)
{
    const struct kt_api_operation *found = operation_at(capture, operation);
    return found ? &found->description : NULL;
}

const ktrace_argument *ktrace_capture_argument(const ktrace_capture *capture, size_t operation,
                                               size_t argument)
{
    const struct kt_api_operation *found = operation_at(capture, operation);
    return found && argument < found->description.argument_count ? &found->arguments[argument]
                                                                 : NULL;
}

const ktrace_frame *ktrace_capture_frame(const ktrace_capture *capture, size_t operation,
                                         size_t frame)
{
    const struct kt_api_operation *found = operation_at(capture, operation);
    return found && frame < found->frame_count ? &found->frames[frame] : NULL;
}

const ktrace_buffer *ktrace_capture_buffer(const ktrace_capture *capture, size_t buffer)
{
    return buffer < capture->info.buffer_count ? &capture->buffers[buffer] : NULL;
}

const ktrace_gap *ktrace_capture_gap(const ktrace_capture *capture, size_t gap)
{
    return gap < capture->info.gap_count ? &capture->gaps[gap] : NULL;
}

int ktrace_capture_read(ktrace_capture *capture, size_t buffer, ktrace_phase phase, uint64_t offset,
                        void *data, size_t size, ktrace_error *error)
{
    struct kt_error err;
    int status;
    if (phase != KTRACE_BEFORE && phase != KTRACE_AFTER)
        status = kt_fail(&err, "the phase %d is neither KTRACE_BEFORE nor KTRACE_AFTER", phase);
    else
        status = kt_inspector_read(&capture->inspector, buffer,
                                   phase == KTRACE_BEFORE ? KT_BEFORE : KT_AFTER, offset, data,
                                   size, &err);
    return status < 0 ? kt_api_fail(error, &err) : 0;
}

/* ---- Runs and suites ---- */

struct listed_capture {
    ktrace_capture_entry entry; /* it owns its target */
    const struct kt_group *group;
    size_t index; /* in the group */
};

struct ktrace_run {
    size_t references; /* the user's, and one for each open capture of a suite */
    struct kt_strlist process_names;
    struct kt_run_view view; /* has the same processes, or none if the target is not a run */
    struct kt_groups groups;
    KT_ARRAY(struct listed_capture) captures;
    size_t single_launches; /* how many of them come before the recordings */

    /* Only one trace is open at a time, so that a run of many ranks needs few descriptors. */
    struct kt_trace *trace;
    size_t trace_process;

    /* What the latest calls handed out. */
    ktrace_process process;
    ktrace_launch launch;
    ktrace_kernel kernel;
    struct kt_api_where where;
};

/* Returns the index of the process with this name, which is added if it is new; or -1. */
static ptrdiff_t intern_process(ktrace_run *run, const char *name)
{
    for (size_t i = 0; i < run->process_names.count; i++)
        if (strcmp(run->process_names.items[i], name) == 0)
            return (ptrdiff_t)i;
    return kt_strlist_add(&run->process_names, name, SIZE_MAX);
}

/* A capture file that stands alone may have any name, so only its contents tell its launch. */
static int read_launch_id(const struct kt_group *group, size_t index, uint64_t *id,
                          struct kt_error *err)
{
    struct kt_capture_file *file = NULL;
    if (group->holder) {
        *id = kt_group_id(group, index);
        return 0;
    }
    if (kt_group_open(group, index, &file, err) < 0)
        return -1;
    *id = kt_capture_file_capture(file)->info.id;
    kt_capture_file_close(file);
    return 0;
}

static int list_group(ktrace_run *run, const struct kt_group *group, struct kt_error *err)
{
    ptrdiff_t process = intern_process(run, group->process);
    if (process < 0)
        return kt_no_memory(err);
    for (size_t i = 0; i < group->count; i++) {
        struct listed_capture *listed = KT_PUSH(run->captures);
        if (!listed || !(listed->entry.target = strdup(kt_case_target(group, i).text)))
            return kt_no_memory(err);
        listed->entry.process = (size_t)process;
        listed->group = group;
        listed->index = i;
        run->single_launches += !group->has_recordings;
        if (read_launch_id(group, i, &listed->entry.launch, err) < 0)
            return -1;
    }
    return 0;
}

static int list_run(ktrace_run *run, const char *target, struct kt_error *err)
{
    if (!kt_target_is_run(target)) {
        if (kt_target_groups_cutting(target, &run->groups, err) < 0)
            return -1;
    } else if (kt_run_view_open(&run->view, target, err) < 0 ||
               kt_run_view_groups(&run->view, target, &run->groups, err) < 0) {
        return -1;
    }
    KT_EACH (process, run->view)
        if (kt_strlist_add(&run->process_names, process->name, SIZE_MAX) < 0)
            return kt_no_memory(err);
    KT_EACH (group, run->groups)
        if (list_group(run, group, err) < 0)
            return -1;
    return 0;
}

int ktrace_run_open(const char *target, ktrace_run **run, ktrace_error *error)
{
    struct kt_error err;
    kt_restart_recorder_grace();
    if ((*run = calloc(1, sizeof(**run))))
        (*run)->references = 1;
    int status = *run ? list_run(*run, target, &err) : kt_no_memory(&err);
    if (status == 0)
        return 0;
    ktrace_run_close(*run);
    *run = NULL;
    return kt_api_fail(error, &err);
}

void ktrace_run_close(ktrace_run *run)
{
    if (!run || --run->references)
        return;
    KT_EACH (listed, run->captures)
        free((char *)listed->entry.target);
    free(run->captures.items);
    kt_trace_close(run->trace);
    kt_groups_free(&run->groups);
    kt_run_view_close(&run->view);
    kt_strlist_free(&run->process_names);
    free(run);
}

size_t ktrace_run_process_count(const ktrace_run *run)
{
    return run->process_names.count;
}

/* Makes run->trace that of the process. It stays NULL if the target has no traces. */
static int select_trace(ktrace_run *run, size_t process, struct kt_error *err)
{
    if (process >= run->process_names.count)
        return kt_fail(err, "there is no process %zu: the run has %zu, counted from 0", process,
                       run->process_names.count);
    if (process >= run->view.count || (run->trace && run->trace_process == process))
        return 0;
    struct kt_trace *trace;
    if (kt_trace_open(run->view.items[process].trace, &trace, err) < 0)
        return -1;
    kt_trace_close(run->trace);
    run->trace = trace;
    run->trace_process = process;
    return 0;
}

static ktrace_process traced_process(const struct kt_process_view *view,
                                     const struct kt_trace *trace)
{
    const struct kt_trace_index *index = kt_trace_index(trace);
    const struct kt_process *row = &index->process;
    bool ended = row->ending != KT_ENDING_UNKNOWN && row->ending != KT_ENDING_UNTRACED;
    return (ktrace_process){
        .name = view->name,
        .has_trace = true,
        .running = view->running,
        .complete = ended && !row->dropped,
        .pid = row->pid,
        .rank = row->rank,
        .host = row->host,
        .command = row->command,
        .launch_count = kt_trace_launch_count(trace),
        .warning_count = index->notes.count,
        .warnings = (const char *const *)index->notes.items,
    };
}

int ktrace_run_process(ktrace_run *run, size_t process, const ktrace_process **out,
                       ktrace_error *error)
{
    struct kt_error err;
    *out = NULL;
    if (select_trace(run, process, &err) < 0)
        return kt_api_fail(error, &err);
    if (run->trace)
        run->process = traced_process(&run->view.items[process], run->trace);
    else
        run->process = (ktrace_process){ .name = run->process_names.items[process] };
    *out = &run->process;
    return 0;
}

/* The captures of a run's folder are listed in order of process, and then of launch. */
static int by_process_and_launch(const void *key, const void *item)
{
    const ktrace_capture_entry *a = key, *b = &((const struct listed_capture *)item)->entry;
    return a->process != b->process ? kt_order(a->process, b->process)
                                    : kt_order(a->launch, b->launch);
}

static ptrdiff_t find_capture(const ktrace_run *run, size_t process, uint64_t id)
{
    if (!run->captures.count)
        return -1;
    const ktrace_capture_entry key = { .process = process, .launch = id };
    const struct listed_capture *found = bsearch(&key, run->captures.items, run->single_launches,
                                                 sizeof(*found), by_process_and_launch);
    return found ? found - run->captures.items : -1;
}

static int read_launch(ktrace_run *run, size_t process, uint64_t index, struct kt_error *err)
{
    if (select_trace(run, process, err) < 0)
        return -1;
    uint64_t count = run->trace ? kt_trace_launch_count(run->trace) : 0;
    if (index >= count)
        return kt_fail(err, "there is no launch at index %" PRIu64 ": the process has %" PRIu64,
                       index, count);
    const struct kt_launch_row *row = kt_trace_launch(run->trace, index, err);
    if (!row)
        return -1;
    run->kernel = public_kernel(kt_trace_kernel_name(run->trace, row->kernel));
    run->launch = (ktrace_launch){
        .id = row->id,
        .nth = row->nth,
        .kernel = &run->kernel,
        .shape = public_shape(row->grid, row->block, row->shared_bytes),
        .stream = row->call.stream,
        .device = row->call.device,
        .error = row->call.status,
        .call_start = row->call.call_start,
        .call_end = row->call.call_end,
        .gpu_start = row->call.gpu_start,
        .gpu_end = row->call.gpu_end,
        .capture = find_capture(run, process, row->id),
        .where = describe_where(&run->where, kt_launch_where(run->trace, row)),
    };
    return 0;
}

int ktrace_run_launch(ktrace_run *run, size_t process, uint64_t index, const ktrace_launch **out,
                      ktrace_error *error)
{
    struct kt_error err;
    *out = NULL;
    if (read_launch(run, process, index, &err) < 0)
        return kt_api_fail(error, &err);
    *out = &run->launch;
    return 0;
}

size_t ktrace_run_capture_count(const ktrace_run *run)
{
    return run->captures.count;
}

const ktrace_capture_entry *ktrace_run_capture(const ktrace_run *run, size_t index)
{
    return index < run->captures.count ? &run->captures.items[index].entry : NULL;
}

static int open_listed_capture(ktrace_run *run, size_t index, ktrace_capture **capture,
                               struct kt_error *err)
{
    if (index >= run->captures.count)
        return kt_fail(err, "there is no capture %zu: the run has %zu, counted from 0", index,
                       run->captures.count);
    const struct listed_capture *listed = &run->captures.items[index];
    struct kt_capture_file *file = NULL;
    if (kt_group_open(listed->group, listed->index, &file, err) < 0 ||
        new_capture(file, listed->entry.target, capture, err) < 0)
        return -1;
    if (listed->group->suite) {
        (*capture)->run = run;
        run->references++;
    }
    return 0;
}

int ktrace_run_open_capture(ktrace_run *run, size_t index, ktrace_capture **capture,
                            ktrace_error *error)
{
    struct kt_error err;
    *capture = NULL;
    return open_listed_capture(run, index, capture, &err) < 0 ? kt_api_fail(error, &err) : 0;
}
