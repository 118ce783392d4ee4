#include "tools/output/why/why_text.h"

#include <inttypes.h>

#include "common/format/tensor.h"
#include "tools/analysis/cuda_errors.h"
#include "tools/output/check_output.h"
#include "tools/output/describe.h"
#include "tools/output/where_output.h"

#define NAME_LIMIT 200
#define SHOWN_BYTES 16
#define SHOWN_CONDITIONALS 8

static double seconds(uint64_t from, uint64_t to)
{
    return to > from ? (double)(to - from) / KT_SECOND : 0;
}

static void print_name(const struct kt_diagnosis *d, const struct kt_launch_row *launch)
{
    printf("launch %" PRIu64 " (", launch->id);
    kt_print_sanitized(kt_trace_kernel_name(d->trace, launch->kernel)->label, NAME_LIMIT);
    putchar(')');
}

static void print_argument(const struct kt_traced_argument *argument, const unsigned char *bytes)
{
    uint64_t word = 0;
    if (argument->type.form == KT_FORM_NUMBER) {
        fputs(kt_value_text(argument->type.type, bytes).text, stdout);
    } else if (argument->size <= sizeof(word)) {
        memcpy(&word, bytes, argument->size);
        printf("0x%" PRIx64, word);
    } else {
        printf("{%u bytes: ", argument->size);
        for (uint32_t i = 0; i < kt_min(argument->size, SHOWN_BYTES); i++)
            printf("%02x", bytes[i]);
        fputs(argument->size > SHOWN_BYTES ? "...}" : "}", stdout);
    }
}

/* A framework's kernel takes its pointers in structs, which say nothing to a reader. */
static void print_tensors(const struct kt_observation *observed)
{
    for (size_t i = 0; i < kt_min(observed->tensor_count, KT_OBSERVED_TENSORS); i++) {
        const struct kt_tensor_row *tensor = &observed->tensors[i];
        printf("%s%s: %s%s", i ? ", " : "", tensor->name, tensor->dtype,
               kt_dimensions_text(tensor->shape, tensor->rank).text);
    }
    if (observed->tensor_count > KT_OBSERVED_TENSORS)
        printf(", and %zu more", observed->tensor_count - KT_OBSERVED_TENSORS);
}

static int print_launch(const struct kt_diagnosis *d, const struct kt_launch_row *launch,
                        struct kt_error *err)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    struct kt_traced_argument argument;
    if (kt_trace_arguments(d->trace, launch, bytes, err) < 0)
        return -1;
    printf("  %7" PRIu64 "  ", launch->id);
    kt_print_sanitized(kt_trace_kernel_name(d->trace, launch->kernel)->label, NAME_LIMIT);
    printf("<<<%s, %s>>>(", kt_shape_text(launch->grid).text, kt_shape_text(launch->block).text);
    bool has_tensors =
        d->observed && d->observed->tensor_count && d->observed->finding.launch == launch->id;
    if (has_tensors)
        print_tensors(d->observed);
    for (uint32_t i = 0; !has_tensors && kt_traced_argument(d->trace, launch, i, &argument); i++) {
        fputs(i ? ", " : "", stdout);
        print_argument(&argument, bytes + argument.offset);
    }
    putchar(')');
    if (launch->call.graph_node)
        printf("  graph node %u", launch->call.graph_node);
    puts(launch->call.status ? "  reported the fault" : "");
    kt_where_print("           ", kt_launch_where(d->trace, launch));
    return 0;
}

static int print_stream(const struct kt_diagnosis *d, const struct kt_pending_stream *stream,
                        uint64_t limit, struct kt_error *err)
{
    struct kt_launch_row launch;
    uint64_t row = stream->first_row, waited = kt_diagnosis_pending_time(d, stream);
    printf("  stream %u of device %u: %" PRIu64 " %s not known to have finished", stream->stream,
           stream->device, stream->count, kt_plural(stream->count, "launch is", "launches are"));
    if (waited)
        printf("; the oldest pending for %.1f s", seconds(0, waited));
    putchar('\n');
    /* Once a replay has proven one of them guilty, the others are bystanders. */
    if (d->observed && d->observed->is_from_replay && kt_diagnosis_is_proven(d) &&
        limit != UINT64_MAX)
        return 0;
    for (uint64_t shown = 0; shown < limit && !ferror(stdout); shown++) {
        int found = kt_pending_launches_next(&d->pending, d->trace, stream, &row, &launch, err);
        if (found <= 0)
            return found;
        if (print_launch(d, &launch, err) < 0)
            return -1;
    }
    if (stream->count > limit)
        printf("           and %" PRIu64 " more (--all lists them)\n", stream->count - limit);
    return 0;
}

static void print_stale(const struct kt_diagnosis *d, const struct kt_stale_pointer *stale)
{
    const struct kt_traced_pointer *pointer = &stale->pointer;
    bool under = kt_was_freed_under_launch(stale);
    fputs("  ", stdout);
    print_name(d, &stale->launch);
    printf(": argument %u", pointer->argument);
    if (!pointer->declared)
        printf(", at byte %u, which may be unused,", pointer->offset);
    printf(" points into %s: 0x%" PRIx64 " is at byte %" PRIu64 " of %s that ",
           under ? "memory that was freed while the launch was unfinished" : "freed memory",
           pointer->address, pointer->address - stale->free.address,
           kt_size_text(stale->free.bytes).text);
    kt_print_sanitized(kt_trace_call_name(d->trace, stale->free.call), NAME_LIMIT);
    if (stale->free.after_launch)
        printf(" freed after launch %" PRIu64, stale->free.after_launch);
    else
        fputs(" freed before the first launch", stdout);
    if (under && stale->free.stream)
        printf(", on stream %u, which had not waited for it", stale->free.stream);
    putchar('\n');
}

static void print_line(const char *label, const char *text)
{
    printf("  %s", label);
    kt_print_sanitized(text, SIZE_MAX);
    putchar('\n');
}

static void print_findings(const struct kt_diagnosis *d, uint64_t limit)
{
    const struct kt_observations *list = &d->observations;
    for (size_t i = 0; i < kt_min(list->count, limit); i++) {
        const struct kt_finding_row *finding = &list->items[i].finding;
        print_line(finding->certainty == KT_CERTAINTY_PROVEN ? "" : "suspected: ", finding->text);
    }
    if (list->count > limit)
        printf("  and %" PRIu64 " more findings (--all lists them)\n", list->count - limit);
}

/* The note about the first unwatched launch ends with the reason, which is printed with its count.
 */
static bool repeats_finding(const struct kt_trace_index *index, const char *remark)
{
    KT_EACH (finding, index->findings)
        if (finding->text[0] && kt_ends_with(remark, finding->text))
            return true;
    return false;
}

static void print_notes(const struct kt_diagnosis *d)
{
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    char label[96];
    bool said_why_stopped = false;
    KT_EACH (finding, index->findings) {
        snprintf(label, sizeof(label),
                 "note: %" PRIu64 " %s not watched, from launch %" PRIu64 ": ", finding->count,
                 kt_plural(finding->count, "launch was", "launches were"), finding->launch);
        if (finding->kind == KT_FINDING_UNWATCHED)
            print_line(label, finding->text);
        if (finding->kind != KT_FINDING_STOPPED)
            continue;
        print_line("watching stopped early: ", finding->text);
        said_why_stopped = d->blind_spot == KT_BLIND_WATCH_STOPPED;
    }
    if (d->observations.slow)
        printf("  note: launch %" PRIu64 "%s outlasted --wait, but finished later\n",
               d->observations.first_slow, d->observations.slow > 1 ? " and others" : "");
    /* A process that launched nothing, such as a compiler's worker, had nothing to check. */
    bool was_idle = d->blind_spot == KT_BLIND_NOTHING_CHECKED && !kt_trace_launch_count(d->trace);
    if (d->blind_spot != KT_BLIND_NONE && d->blind_spot != KT_BLIND_CHECK_INCOMPLETE &&
        !said_why_stopped && !was_idle)
        print_line("incomplete: ", kt_blind_spot_text(d->blind_spot));
    for (enum kt_memory memory = 0; memory < kt_memory_names.count; memory++)
        if (kt_diagnosis_may_have_moved(d, memory))
            printf("  note: ktrace's own memory may have moved the program's %s allocations, so a "
                   "stray access from them may start or stop faulting\n",
                   kt_memory_names.items[memory]);
    KT_EACH (remark, index->remarks)
        if (!repeats_finding(index, *remark))
            print_line("note: ", *remark);
}

static void print_failure(const struct kt_diagnosis *d, const char *title,
                          const struct kt_call *call)
{
    printf("  %s: ", title);
    kt_print_sanitized(kt_trace_call_name(d->trace, call->call), NAME_LIMIT);
    printf(" gave %s, %.3f s into the run\n", kt_status_text(call->status).text,
           seconds(kt_trace_index(d->trace)->process.started, call->call_end));
}

static void print_ending(const struct kt_diagnosis *d)
{
    static const char *const endings[] = {
        [KT_ENDING_UNKNOWN] =
            "ended in an unknown way, because its recorder was killed or could not write",
        [KT_ENDING_EXITED] = "exited",
        [KT_ENDING_DIED] = "died (a signal, _exit or exec)",
        [KT_ENDING_STOPPED] = "was stopped by --kill",
        [KT_ENDING_UNTRACED] = "could not be traced",
        [KT_ENDING_BLOCK] = "came to the end of the captured block",
    };
    const struct kt_process *process = &kt_trace_index(d->trace)->process;
    uint64_t launches = kt_trace_launch_count(d->trace);
    bool live = kt_diagnosis_is_live(d);
    fputs("process ", stdout);
    kt_print_sanitized(d->process->name, NAME_MAX);
    fputs(": ", stdout);
    kt_print_sanitized(process->command, 100);
    printf("\n  %s, after ", live ? "is still running" : endings[process->ending]);
    if (d->now)
        printf("%.1f s and ", seconds(process->started, d->now));
    printf("%" PRIu64 " %s\n", launches, kt_plural(launches, "launch", "launches"));
    if (d->pending.blocked.call_start && d->now) {
        printf("  thread %u %s been in ", d->pending.blocked.thread, live ? "has" : "had");
        kt_print_sanitized(kt_trace_call_name(d->trace, d->pending.blocked.call), NAME_LIMIT);
        printf(" for %.1f s\n", seconds(d->pending.blocked.call_start, d->now));
    }
}

int kt_why_print_process(const struct kt_diagnosis *d, uint64_t limit, struct kt_error *err)
{
    const struct kt_pending_launches *pending = &d->pending;
    uint64_t unlisted = pending->count;
    print_ending(d);
    if (pending->failure.status)
        print_failure(d, "first failing call", &pending->failure);
    if (pending->fault.status && pending->fault.status != pending->failure.status)
        print_failure(d, "first call to report a fault", &pending->fault);
    print_findings(d, limit);
    KT_EACH (stream, pending->streams) {
        if (print_stream(d, stream, limit, err) < 0)
            return -1;
        unlisted -= stream->count;
    }
    if (unlisted)
        printf("  and %" PRIu64 " more on other streams\n", unlisted);
    if (pending->streams.count > 1 && kt_diagnosis_pending_time(d, pending->streams.items))
        puts("  GPU times come in the order of the launches, so for the first 5 s of a stall only "
             "the oldest launch is sure to be pending");
    if (pending->count && !kt_trace_index(d->trace)->process.timing)
        printf("  the trace has no GPU times (%s), so it cannot show a hang\n",
               kt_trace_index(d->trace)->watch.mode == KT_WATCH_CHECKPOINTS
                   ? "--checkpoint without --full-trace, or --no-timing"
                   : "--no-timing");
    KT_EACH (stale, d->stale)
        print_stale(d, stale);
    if (d->stale.total > d->stale.count)
        printf("  and %" PRIu64 " more pointers into freed memory\n",
               d->stale.total - d->stale.count);
    if (d->stale.unchecked)
        printf("  the pointers of the oldest %" PRIu64 " were not checked\n", d->stale.unchecked);
    print_notes(d);
    if (d->checked.is_wanted)
        kt_check_print(&d->checked, "  ", limit);
    return 0;
}

static bool follows_another_value(const struct kt_diagnosis *d)
{
    KT_EACH (item, d->observations)
        if (kt_finding_value_name(item->finding.kind) &&
            item->finding.launch < d->observed->finding.launch)
            return true;
    return false;
}

static void print_observed_cause(const struct kt_diagnosis *d)
{
    const struct kt_finding_row *finding = &d->observed->finding;
    bool proven = kt_diagnosis_is_proven(d);
    if (d->launch.id)
        print_name(d, &d->launch);
    else /* the trace has lost its row */
        printf("launch %" PRIu64, finding->launch);
    if (d->observed->is_from_replay)
        printf(" faults with %s in %s, as the application did.%s\n", kt_status_text(d->error).text,
               d->checked.is_wanted ? "the check's replay" : "a replay from the last checkpoint",
               proven ? "" : " It is only a suspect, because its capture has gaps.");
    else if (d->cause == KT_FAILURE_FAULT)
        printf(" %s%s%s.%s\n", proven ? "faulted" : "is suspected of faulting",
               d->error ? " with " : "", d->error ? kt_status_text(d->error).text : "",
               proven ? "" : " Other work may have been running beside it.");
    else if (d->cause == KT_FAILURE_HANG)
        puts(" outlasted --wait.");
    else
        printf(" %s %s %s.\n", proven ? "wrote" : "is suspected of writing",
               follows_another_value(d) ? kt_finding_value_article(finding->kind) : "the first",
               kt_finding_value_name(finding->kind));
}

static void print_bug(const struct kt_diagnosis *d)
{
    kt_print_sanitized(d->bug->text, SIZE_MAX);
    puts(kt_diagnosis_is_proven(d) ? "." : ". It is only suspected; see above.");
}

static void print_fault(const struct kt_diagnosis *d)
{
    uint64_t count = d->pending.count;
    printf("%s. ", kt_status_text(d->error).text);
    if (!count && d->pending.conditionals.count) {
        puts("No traced launch was unfinished.");
        return;
    }
    if (!count) {
        puts("No traced launch was unfinished: a copy, or work that the trace lacks, may be to "
             "blame.");
        return;
    }
    printf("The trace has only suspects: %" PRIu64 " %s not known to have finished.", count,
           kt_plural(count, "launch is", "launches are"));
    if (d->launch.id) {
        fputs(count > 1 ? " The likeliest is " : " It is ", stdout);
        print_name(d, &d->launch);
        const struct kt_stale_pointer *stale = kt_diagnosis_stale_cause(d);
        if (stale)
            fputs(kt_was_freed_under_launch(stale)
                      ? ", whose memory was freed while it was unfinished"
                      : ", which was given freed memory",
                  stdout);
        putchar('.');
    }
    putchar('\n');
}

static void print_hang(const struct kt_diagnosis *d)
{
    if (kt_diagnosis_suspects_hung_body(d)) {
        printf("work was still pending after %.1f s, behind a conditional graph node that is not "
               "known to have finished. The launches above may only be waiting for its body.\n",
               seconds(d->time, d->now));
        return;
    }
    print_name(d, &d->launch);
    printf(" was still pending after %.1f s. It is only a suspect: it may be slow, or be "
           "waiting for other work.\n",
           seconds(d->time, d->now));
}

static void print_inferred_cause(const struct kt_diagnosis *d)
{
    switch (d->cause) {
    case KT_FAILURE_FAULT:
        print_fault(d);
        break;
    case KT_FAILURE_HANG:
        print_hang(d);
        break;
    case KT_FAILURE_KILLED:
        printf("the process did not exit in the ordinary way, and no traced call reported a "
               "fault.%s\n",
               d->pending.count ? " Its unfinished launches are only suspects." : "");
        break;
    case KT_FAILURE_UNKNOWN:
        printf("nothing was found, but %s.\n", kt_blind_spot_text(d->blind_spot));
        break;
    default:
        puts(kt_diagnosis_may_hide_hang(d) ? "the run shows no fault or NaN."
                                           : "the run shows no fault, NaN or hang.");
    }
}

/* --on-fault waits for every launch that it watches, and would have seen one of them fail. */
static void print_conditionals(const struct kt_diagnosis *d)
{
    const struct kt_watch_row *watch = &kt_trace_index(d->trace)->watch;
    bool clears_others = watch->mode == KT_WATCH_FAULTS && !watch->narrowed;
    size_t shown = kt_min(d->pending.conditionals.count, SHOWN_CONDITIONALS);
    for (size_t i = 0; i < shown; i++) {
        const struct kt_event_row *node = &d->pending.conditionals.items[i];
        const char *lead = clears_others ? "No watched launch failed, so suspect" : "Also suspect";
        if (i == 0 && kt_diagnosis_suspects_hung_body(d))
            lead = "Suspect";
        printf("%s the body of conditional node %u, in the graph that was launched on stream %u ",
               lead, node->call.graph_node, node->call.stream);
        if (node->after_launch)
            printf("after launch %" PRIu64, node->after_launch);
        else
            fputs("before any launch", stdout);
        puts(". ktrace cannot watch its kernels, nor always those that set its condition.");
    }
    uint64_t more = d->pending.conditional_count - shown;
    if (more)
        printf("%" PRIu64
               " more conditional %s not known to have finished; --json lists up to %d.\n",
               more, kt_plural(more, "node is", "nodes are"), KT_CONDITIONAL_LIMIT);
}

/* Says what the conclusion does not cover. */
static void print_reservations(const struct kt_run_diagnosis *run)
{
    const struct kt_diagnosis *d = &run->worst;
    bool all_clear = d->cause == KT_FAILURE_NONE;
    bool is_inferred = d->cause > KT_FAILURE_UNKNOWN && !d->observed && !d->bug;
    if (is_inferred && d->blind_spot >= KT_BLIND_ROWS_DROPPED)
        printf("The evidence is incomplete: %s.\n", kt_blind_spot_text(d->blind_spot));
    if (is_inferred)
        print_conditionals(d);
    if (d->observed && d->observed->is_from_replay && d->observed->captured &&
        !d->observed->tensor_count && d->launch.id &&
        kt_launch_where(d->trace, &d->launch)->scope.operators &&
        !kt_trace_index(d->trace)->process.timing)
        puts("Its tensors are not known, because --checkpoint notes those only with --full-trace.");
    if (all_clear && d->checked.is_wanted)
        kt_check_print_all_clear(&d->checked);
    if (all_clear && run->freed)
        puts("But a launch was given memory that was freed; see above.");
    if (all_clear && kt_trace_index(d->trace)->watch.mode != KT_WATCH_NANS)
        puts("Values were not looked at; --on-nan and --on-inf do that.");
    if (all_clear && run->narrowed)
        puts("Watching was narrowed by the run's options, so this covers only the selected "
             "launches.");
    if (run->unwatched)
        printf("%" PRIu64 " %s not %s; the notes above say why.\n", run->unwatched,
               kt_plural(run->unwatched, "launch was", "launches were"),
               d->checked.is_wanted ? "fully checked" : "watched");
    if (run->race_hidden && !kt_diagnosis_is_proven(d) && !d->checked.is_wanted)
        puts("A race may have been hidden, because ktrace removed an overlap between launches.");
}

static void print_next(const struct kt_run_diagnosis *run, const struct kt_why_next *next)
{
    const struct kt_process *process = &kt_trace_index(run->worst.trace)->process;
    if (next->command)
        printf("%s: %s\n", next->reruns ? "to settle it" : "next", next->command);
    /* The suggested run repeats the command in the trace, which may not be the whole story. */
    if (next->reruns && strlen(process->command) >= sizeof(process->command) - 1)
        puts("The trace holds only the start of that command.");
    if (next->reruns && (run->view.count > 1 || process->rank >= 0))
        puts("That is one process's command; if a launcher started it, give the launcher's.");
    if (next->caveat)
        puts(next->caveat);
}

int kt_why_print_cause(const struct kt_run_diagnosis *run, const struct kt_why_next *next,
                       struct kt_error *err)
{
    const struct kt_diagnosis *d = &run->worst;
    printf("\ncause: %s", kt_failure_kind_name(d->cause));
    if (run->view.count > 1 && d->cause > KT_FAILURE_UNKNOWN) {
        fputs(", in process ", stdout);
        kt_print_sanitized(d->process->name, NAME_MAX);
    }
    fputs(": ", stdout);
    if (d->bug)
        print_bug(d);
    else if (d->observed)
        print_observed_cause(d);
    else
        print_inferred_cause(d);
    if (d->launch.id && !d->bug && print_launch(d, &d->launch, err) < 0)
        return -1;
    print_reservations(run);
    print_next(run, next);
    return 0;
}
