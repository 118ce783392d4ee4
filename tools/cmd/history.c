/* `ktrace history`: what wrote one element in a recording, or where its NaN came from. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/read/element.h"
#include "replay/access/sanitizer.h"
#include "replay/source/load_types.h"
#include "replay/worker/recorded_target.h"
#include "tools/cmd/command.h"
#include "tools/output/history_output.h"

enum { JSON, FOLLOW_NAN, CHANGES, AS, SOURCE, WAIT };

struct inquiry {
    struct kt_recorded_target target;
    struct kt_inspector inspector;
    struct kt_recording_index index;
    struct kt_recorded_launch launch;
    struct kt_tensors views;
    struct kt_recording_supervisor supervisor;
    struct kt_history_view view;
};

static int open_recording(struct inquiry *q, const char *target, struct kt_error *err)
{
    struct kt_capture_file *file;
    if (kt_target_find_recorded(target, &q->target, err) < 0)
        return -1;
    if (!q->target.id)
        return kt_fail(err, "'history' needs a launch, as in '%s:ID'; 'ktrace ls' lists the ids",
                       target);
    if (!q->target.has_recording)
        return kt_fail(err, "'%s' is in no recording; make one with 'ktrace run --record'", target);
    if (q->target.operation == KT_NEVER)
        return kt_fail(
            err, "'%s' names no launch that was recorded; 'ktrace show' tells which were", target);
    if (kt_capture_file_open(q->target.path, &file, err) < 0 ||
        kt_inspector_open(&q->inspector, file, 0, err) < 0)
        return -1;
    if (kt_recording_find_launch(q->inspector.capture, q->target.id) != q->target.operation)
        return kt_fail(err, "'%s' changed while it was being read", q->target.path);
    if (kt_recording_index_make(&q->index, q->inspector.capture, err) < 0)
        return -1;
    return kt_recorded_launch_open(&q->launch, file, &q->index, q->target.operation, err);
}

/* Searching the source is slow, so it is left out if the launch's own names and types will do. */
static int find_element(struct inquiry *q, const struct kt_invocation *invocation,
                        const struct kt_element_name *name, bool reads_source, struct kt_error *err)
{
    const struct kt_source_hints hints = { .source = invocation->values[SOURCE] };
    struct kt_history_query *query = &q->view.query;
    if (reads_source &&
        (kt_recorded_launch_load_cubin(&q->launch, &q->index, q->target.operation, err) < 0 ||
         kt_inspector_load_types(&q->launch.inspector, &hints, err) < 0 ||
         kt_recorded_launch_list_tensors(&q->launch, err) < 0))
        return -1;
    q->views.count = 0;
    if (kt_tensors_parse(&q->launch.inspector, invocation->views, &q->views, err) < 0)
        return -1;
    if (kt_element_find(&q->launch, &q->views, name, &q->view.tensor, &query->element.address,
                        err) < 0)
        return kt_error_wrap(err, "'%s'", invocation->operands[1]);
    query->element.type = kt_tensor_element_form(&q->view.tensor).type;
    return 0;
}

/* Whether the launch faults is learned from a plain history, which costs its worker. */
static int ask(struct inquiry *q, uint64_t wait, struct kt_error *err)
{
    struct kt_history_view *view = &q->view;
    struct kt_history_query plain = view->query;
    kt_recording_supervisor_close(&q->supervisor);
    if (kt_recording_supervisor_open(&q->supervisor, q->target.path, KT_OUTPUT_TO_STDERR,
                                     plain.follows_accesses, err) < 0)
        return -1;
    if (plain.follows_nan && q->inspector.capture->info.outcome == KT_OUTCOME_FAULTED) {
        plain.follows_nan = false;
        if (kt_supervisor_history(q->supervisor.supervisor, 0, &plain, wait, &view->history, err) <
            0)
            return -1;
        view->query.is_before_fault = view->history.summary.is_before_fault;
        free(view->history.writes.items);
        view->history = (struct kt_history){ 0 };
    }
    return kt_supervisor_history(q->supervisor.supervisor, 0, &view->query, wait, &view->history,
                                 err);
}

/* A history without threads is better than none. */
static int ask_for_threads(struct inquiry *q, uint64_t wait, struct kt_error *err)
{
    struct kt_history_view *view = &q->view;
    char library[PATH_MAX];
    view->query.follows_accesses = true;
    if (kt_sanitizer_find(library, &view->no_threads) == 0 &&
        ask(q, wait, &view->no_threads) == 0) {
        view->no_threads.message[0] = '\0';
        return 0;
    }
    view->query.follows_accesses = false;
    return ask(q, wait, err);
}

static int inquire(struct inquiry *q, const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *const *values = invocation->values, *text = invocation->operands[1];
    struct kt_history_view *view = &q->view;
    struct kt_element_name name;
    uint64_t wait = KT_DEFAULT_TIMEOUT;
    if (!text || invocation->operands[2])
        return kt_fail(err, "'history' takes a launch and one element, as in RUN:12 'out[3, 4]'");
    if (values[WAIT] && kt_parse_seconds(values[WAIT], &wait, err) < 0)
        return kt_error_wrap(err, "--wait");
    if (kt_element_name_parse(text, &name, err) < 0)
        return kt_error_wrap(err, "'%s'", text);
    if (open_recording(q, invocation->operands[0], err) < 0 ||
        ((values[SOURCE] || find_element(q, invocation, &name, false, err) < 0) &&
         find_element(q, invocation, &name, true, err) < 0))
        return -1;
    view->inspector = &q->inspector;
    view->index = &q->index;
    view->query.operation = q->target.operation;
    view->query.follows_nan = values[FOLLOW_NAN] != NULL;
    if (view->query.follows_nan && !kt_type_is_float(view->query.element.type))
        return kt_fail(err, "--nan needs a float, and '%s' is of the type %s", text,
                       view->tensor.dtype);
    if ((values[FOLLOW_NAN] || values[CHANGES] ? ask : ask_for_threads)(q, wait, err) < 0)
        return -1;
    (values[JSON] ? kt_history_json : kt_history_print)(view);
    bool is_cut_off =
        view->history.summary.end == KT_HISTORY_NAN_MADE && view->history.summary.untyped_inputs;
    return is_cut_off ? KT_EXIT_UNAVAILABLE : KT_EXIT_OK;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct inquiry q = { 0 };
    int status = inquire(&q, invocation, err);
    kt_recording_supervisor_close(&q.supervisor);
    free(q.view.history.writes.items);
    free(q.views.items);
    kt_recorded_launch_close(&q.launch);
    kt_recording_index_free(&q.index);
    kt_inspector_close(&q.inspector);
    return status;
}

const struct kt_command kt_history_command = {
    .name = "history",
    .usage = "RUN:ID 'ARG[INDEX]' [OPTION...]",
    .summary = "list what wrote one element in a recording, or follow a NaN back",
    .operand = "RUN:ID",
    .takes_many = true,
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [FOLLOW_NAN] = { "nan", 0, NULL, "follow the element's NaN back to where it entered" },
        [CHANGES] = { "changes", 0, NULL, "list only changes of the value, without threads, which is faster" },
        [AS] = KT_FLAG_AS,
        [SOURCE] = KT_FLAG_SOURCE,
        [WAIT] = { "wait", 0, "SECONDS", "how long a kernel may take (default 60)" },
    },
    .run = run,
};
