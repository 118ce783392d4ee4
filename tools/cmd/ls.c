/* ktrace ls: lists a run's launches as a table or as JSON, one row at a time, so that a trace of
 * any length needs little memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/option_table.h"
#include "common/config/selection.h"
#include "common/read/launch_filter.h"
#include "common/util/log.h"
#include "common/util/utf8.h"
#include "tools/cmd/command.h"
#include "tools/output/describe.h"
#include "tools/output/where_output.h"

enum { JSON, KERNEL, CAPTURED, AT, STEP, NVTX };

#define NAME_WIDTH_LIMIT 64
#define WHERE_WIDTH 24
#define SCOPE_WIDTH 72 /* with a step, a module and an operator too */

struct listing {
    struct kt_options selection;
    bool captured_only, several_processes, any_traced, any_unreadable;
    bool has_stacks;      /* some trace has */
    bool any_at_place;    /* some launch has passed --at, --step and --nvtx */
    struct kt_json *json; /* NULL for a table */
    /* The columns of the process that is being listed. */
    int name_width, where_width;
    bool shows_where;
};

static int name_width(const struct kt_trace *trace, const bool *wanted)
{
    size_t width = strlen("KERNEL");
    for (uint32_t i = 0; i < kt_trace_index(trace)->kernels.count; i++)
        width = wanted[i] ? kt_max(width, strlen(kt_trace_kernel_name(trace, i)->label)) : width;
    return (int)kt_min(width, NAME_WIDTH_LIMIT);
}

static void print_row(const struct listing *listing, const struct kt_process_view *process,
                      const struct kt_name *kernel, const struct kt_launch_row *launch,
                      const struct kt_where *where, bool knows_stream)
{
    char name[NAME_WIDTH_LIMIT + 1], path[PATH_MAX] = "", time[32] = "-", stream[16] = "-";
    const struct kt_call *call = &launch->call;
    /* A name that is cut like this can still be given to -k. */
    if (snprintf(name, sizeof(name), "%s", kernel->label) > NAME_WIDTH_LIMIT)
        memcpy(name + NAME_WIDTH_LIMIT - strlen("..."), "...", sizeof("..."));
    if (knows_stream)
        snprintf(stream, sizeof(stream), "%u", call->stream);
    if (call->status)
        snprintf(time, sizeof(time), "error %d", call->status);
    else if (call->gpu_end)
        snprintf(time, sizeof(time), "%.1f us", (double)(call->gpu_end - call->gpu_start) / 1e3);
    bool captured = kt_process_capture(process, launch->id, path);
    printf("%7" PRIu64 "  %-*s %6" PRIu64 "  %-12s %-10s %6s %12s", launch->id, listing->name_width,
           kt_sanitize(name), launch->nth, kt_shape_text(launch->grid).text,
           kt_shape_text(launch->block).text, stream, time);
    if (listing->shows_where) {
        struct kt_where_text brief = kt_where_brief(where);
        printf("  %-*s", captured ? listing->where_width : 0, brief.text[0] ? brief.text : "-");
    }
    printf("%s%s\n", captured ? "  " : "", kt_sanitize(path));
}

static bool wants_kernel(const struct listing *listing, const struct kt_name *name)
{
    return !listing->selection.kernel[0] || kt_selection_wants_kernel(&listing->selection, name);
}

static bool wants_where(struct listing *listing, const struct kt_where *where)
{
    bool passes = kt_launch_filter_passes(&listing->selection, where);
    listing->any_at_place |= passes;
    return passes;
}

/* Lists a capture whose row is not in the trace, as after --keep, from the capture's own file. */
static int list_capture(struct listing *listing, const struct kt_process_view *process, uint64_t id,
                        struct kt_error *err)
{
    char path[PATH_MAX];
    struct kt_capture_file *file;
    struct kt_name name;
    struct kt_stored_where stored;
    if (!kt_process_capture(process, id, path))
        return 0;
    if (kt_capture_file_open(path, &file, err) < 0)
        return -1;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    struct kt_launch_row launch = { .id = id,
                                    .nth = capture->info.nth,
                                    .shared_bytes = capture->info.shared_bytes,
                                    .call.graph_node = capture->info.graph_node };
    memcpy(launch.grid, capture->info.grid, sizeof(launch.grid));
    memcpy(launch.block, capture->info.block, sizeof(launch.block));
    int status = kt_name_parse(&name, kt_capture_kernel(capture)) < 0 ? kt_no_memory(err) : 0;
    if (kt_where_parse(&stored, capture->where.items, capture->where.count, err) < 0)
        status = -1;
    bool wanted =
        status == 0 && wants_where(listing, &stored.where) && wants_kernel(listing, &name);
    if (wanted && listing->json) {
        kt_json_object(listing->json, NULL);
        kt_describe_launch_without_row(listing->json, process, &name, &launch);
        kt_where_json(listing->json, &stored.where);
        kt_json_end(listing->json);
    } else if (wanted) {
        print_row(listing, process, &name, &launch, &stored.where, false);
    }
    kt_stored_where_clear(&stored);
    kt_name_free(&name);
    kt_capture_file_close(file);
    return status;
}

/* Rows and captures are both in order of id. This moves `*next`, an index of the captures, past the
 * launch `row_id`, and lists the captures before it, which have therefore met no row. */
static void list_captures_before(struct listing *listing, const struct kt_process_view *process,
                                 uint64_t row_id, size_t *next)
{
    for (; listing->captured_only && *next < process->captures.count; ++*next) {
        struct kt_error failure;
        uint64_t id = kt_run_capture_id(process->captures.items[*next]);
        if (id > row_id)
            return;
        if (id < row_id && list_capture(listing, process, id, &failure) < 0) {
            kt_log("%s", failure.message);
            listing->any_unreadable = true;
        }
    }
}

static int list_rows(struct listing *listing, const struct kt_process_view *process,
                     struct kt_trace *trace, const bool *wanted, struct kt_error *err)
{
    char path[PATH_MAX];
    size_t next_capture = 0;
    listing->name_width = name_width(trace, wanted);
    listing->has_stacks |= kt_trace_index(trace)->python.rows.count > 0;
    listing->shows_where = kt_trace_index(trace)->python.rows.count || kt_trace_mark_count(trace);
    listing->where_width = kt_trace_index(trace)->python.scopes.count ? SCOPE_WIDTH : WHERE_WIDTH;
    if (!listing->json && listing->several_processes) {
        fputs("process ", stdout);
        kt_print_sanitized(process->name, NAME_MAX);
        fputs(": ", stdout);
        kt_print_sanitized(kt_trace_index(trace)->process.command, 100);
        putchar('\n');
    }
    if (!listing->json)
        printf("%7s  %-*s %6s  %-12s %-10s %6s %12s  %-*s%s\n", "ID", listing->name_width, "KERNEL",
               "NTH", "GRID", "BLOCK", "STREAM", "GPU TIME",
               listing->shows_where ? listing->where_width + 2 : 0,
               listing->shows_where ? "WHERE" : "", "CAPTURE");
    for (uint64_t i = 0; i < kt_trace_launch_count(trace) && !ferror(stdout); i++) {
        const struct kt_launch_row *launch = kt_trace_launch(trace, i, err);
        if (!launch)
            return -1;
        list_captures_before(listing, process, launch->id, &next_capture);
        if (!wanted[launch->kernel] ||
            (listing->captured_only && !kt_process_capture(process, launch->id, path)))
            continue;
        const struct kt_where *where = kt_launch_where(trace, launch);
        if (!wants_where(listing, where))
            continue;
        if (!listing->json) {
            print_row(listing, process, kt_trace_kernel_name(trace, launch->kernel), launch, where,
                      true);
            continue;
        }
        kt_json_object(listing->json, NULL);
        kt_describe_launch(listing->json, process, trace, launch);
        kt_json_end(listing->json);
    }
    /* In a live run the newest capture's row is merely still on its way. */
    if (!process->running && !ferror(stdout))
        list_captures_before(listing, process, UINT64_MAX, &next_capture);
    return 0;
}

static int explain_no_match(const struct listing *listing, const struct kt_trace *trace,
                            const bool *wanted, struct kt_error *err)
{
    struct kt_tallies tallies = { 0 };
    if (!listing->selection.kernel[0] || !kt_all_zero(wanted, kt_trace_index(trace)->kernels.count))
        return 0;
    int status = kt_tally_kernels(trace, &tallies, err);
    if (status == 0) {
        kt_selection_explain(&listing->selection, tallies.items, tallies.count, err);
        kt_log("%s", err->message);
    }
    free(tallies.items);
    return status;
}

static int list_process(struct listing *listing, const struct kt_process_view *process,
                        struct kt_error *err)
{
    struct kt_trace *trace;
    if (kt_trace_open(process->trace, &trace, err) < 0)
        return -1;
    const struct kt_trace_index *index = kt_trace_index(trace);
    bool *wanted = calloc(index->kernels.count + 1, sizeof(*wanted));
    for (uint32_t i = 0; wanted && i < index->kernels.count; i++)
        wanted[i] = wants_kernel(listing, kt_trace_kernel_name(trace, i));
    if (listing->json && !listing->json->depth)
        kt_json_array(listing->json, NULL);
    if (listing->json)
        listing->json->epoch = index->process.started;
    int status = wanted ? list_rows(listing, process, trace, wanted, err) : kt_no_memory(err);
    fflush(stdout);
    if (status == 0 && (status = explain_no_match(listing, trace, wanted, err)) == 0)
        kt_process_warn(process, trace, true);
    listing->any_traced |= index->process.ending != KT_ENDING_UNTRACED;
    free(wanted);
    kt_trace_close(trace);
    return status;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct listing listing = { 0 };
    struct kt_json json = { .out = stdout };
    struct kt_run_view view;
    const char *kernel = invocation->values[KERNEL];
    if (kernel && kt_options_set(&listing.selection, kt_option_named("kernel"), kernel, err) < 0)
        return kt_error_wrap(err, "--kernel");
    if (kt_launch_filter_set(&listing.selection, invocation->values[AT], invocation->values[STEP],
                             invocation->values[NVTX], err) < 0)
        return -1;
    listing.json = invocation->values[JSON] ? &json : NULL;
    listing.captured_only = invocation->values[CAPTURED] != NULL;
    int status = kt_run_view_open(&view, invocation->operands[0], err);
    listing.several_processes = view.count > 1;
    KT_EACH (process, view)
        if (status == 0 && list_process(&listing, process, err) < 0) {
            fflush(stdout);
            status = kt_run_view_pass_over(&view, err) ? 0 : -1;
            listing.any_unreadable = true;
        }
    if (status == 0 && json.depth)
        kt_json_end(listing.json);
    kt_run_view_close(&view);
    if (status < 0)
        return -1;
    fflush(stdout);
    if (kt_options_name_part(&listing.selection) && !listing.any_at_place)
        kt_log("%s", kt_launch_filter_explain(&listing.selection, listing.has_stacks));
    if (listing.any_unreadable)
        return KT_EXIT_BAD_INPUT;
    return listing.any_traced ? KT_EXIT_OK : KT_EXIT_UNAVAILABLE;
}

const struct kt_command kt_ls_command = {
    .name = "ls",
    .usage = "RUN [OPTION...]",
    .summary = "list a run's launches",
    .operand = "RUN",
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [KERNEL] = { "kernel", 'k', "NAME", "only this kernel, named as for 'ktrace run'" },
        [CAPTURED] = { "captured", 0, NULL, "only launches that were captured" },
        [AT] = KT_FLAG_AT,
        [STEP] = KT_FLAG_STEP,
        [NVTX] = KT_FLAG_NVTX,
    },
    .run = run,
};
