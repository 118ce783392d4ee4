#include "tools/output/diff/diff_text.h"

#include <inttypes.h>

#include "tools/output/describe.h"
#include "tools/output/rank_output.h"
#include "tools/output/shell.h"
#include "tools/output/where_output.h"

#define SHOWN_NAME_LIMIT 200
#define MANGLED_NAME_LIMIT 2000 /* beyond this, a suggested command uses the bare name */

static const struct {
    const char *title, *explanation;
} divergences[] = {
    [KT_DIVERGENCE_FAULT] = { "a fault", "it faulted in one run only" },
    [KT_DIVERGENCE_OUTPUT] = { "different output", "it wrote something else from the same inputs" },
    [KT_DIVERGENCE_INPUT] = { "different input", "it wrote something else, but its scalars or "
                                                 "allocations differed already" },
    [KT_DIVERGENCE_SEQUENCE] = { "different sequence",
                                 "the runs launch different kernels from here on" },
};

/* The mangled name is the most exact. That of a kernel in an anonymous namespace holds a hash,
 * though, which changes when the program is built again. */
static const char *name_for_command(const struct kt_name *name)
{
    if (strlen(name->mangled) >= MANGLED_NAME_LIMIT || strstr(name->mangled, "_GLOBAL__N_"))
        return name->bare;
    return name->mangled;
}

/* Prints the launch's process, its id and its kernel, and no newline. */
static void print_launch(const struct kt_diff_launch *found)
{
    kt_print_sanitized(found->process->folder, SIZE_MAX);
    if (!found->id) {
        fputs(": it has ended", stdout);
    } else if (!found->launch.id) {
        printf(": launch %" PRIu64 ", which its trace lacks", found->id);
    } else {
        printf(": launch %" PRIu64 ", ", found->id);
        kt_print_sanitized(kt_trace_kernel_name(found->trace, found->launch.kernel)->label,
                           SHOWN_NAME_LIMIT);
        printf(", its launch %" PRIu64, found->launch.nth);
        struct kt_where_text where = kt_where_phrase(kt_launch_where(found->trace, &found->launch));
        printf("%s%s", where.text[0] ? ", " : "", where.text);
    }
}

static void print_indented_launch(const struct kt_diff_launch *found)
{
    fputs("  ", stdout);
    print_launch(found);
    putchar('\n');
}

static void print_side(const struct kt_diff_launch *side)
{
    print_launch(side);
    if (side->launch.id) {
        const struct kt_name *name = kt_trace_kernel_name(side->trace, side->launch.kernel);
        fputs("\n  ", stdout);
        kt_print_sanitized(name->full, SHOWN_NAME_LIMIT);
        fputs("\n  to capture it: ktrace run -k ", stdout);
        kt_print_sanitized(kt_shell_word(name_for_command(name)).text, SIZE_MAX);
        printf(" -n %" PRIu64, side->launch.nth);
        int64_t rank = kt_process_rank(side->process);
        if (rank >= 0)
            printf(" --rank %" PRId64, rank);
        fputs(" -- ", stdout);
        kt_print_sanitized(kt_trace_index(side->trace)->process.command, SIZE_MAX);
        if (rank >= 0)
            fputs("\n  that is one rank's command; put the job's launcher before it", stdout);
    }
    putchar('\n');
}

static void print_divergence(const struct kt_run_diff *diff)
{
    printf("%s after %" PRIu64 " %s: %s\n", divergences[diff->divergence].title,
           diff->counts.compared,
           kt_plural(diff->counts.compared, "launch that agrees", "launches that agree"),
           divergences[diff->divergence].explanation);
    print_side(&diff->sides[0]);
    print_side(&diff->sides[1]);
    /* Launches are numbered whether they are watched or not, so unequal ids mean that one run
     * watched a launch that the other passed over. */
    uint64_t a = diff->sides[0].id, b = diff->sides[1].id;
    if (diff->divergence == KT_DIVERGENCE_SEQUENCE && a && b && a != b)
        puts("not every launch was watched; check that both runs had the same selectors");
}

static void print_unchecked(const struct kt_run_diff *diff)
{
    const struct kt_diff_counts *counts = &diff->counts;
    if (counts->unchecked > counts->undecided)
        printf("%" PRIu64 " more could not be checked: their arguments name no allocation, or they "
               "did not finish\n",
               counts->unchecked - counts->undecided);
    if (!counts->undecided)
        return;
    printf("ktrace cannot tell whether %" PRIu64 " %s wrote the same values, because stale bytes "
           "or addresses differed around the writes%s. The first:\n",
           counts->undecided, kt_plural(counts->undecided, "other launch", "other launches"),
           diff->divergence ? ", so the difference may have begun there" : "");
    print_indented_launch(&counts->first_undecided);
}

static void print_later(const struct kt_run_diff *diff)
{
    if (diff->later.count)
        printf("%zu later %s also wrote something else from the same inputs:\n", diff->later.count,
               kt_plural(diff->later.count, "launch", "launches"));
    else
        puts("no later launch wrote something else from the same inputs");
    KT_EACH (launch, diff->later)
        print_indented_launch(launch);
    if (diff->later_inputs)
        printf("%" PRIu64 " later %s something else, with scalars or allocations that differed "
               "already\n",
               diff->later_inputs, kt_plural(diff->later_inputs, "launch wrote", "launches wrote"));
    if (diff->later_unchecked)
        printf("%" PRIu64 " later %s could not be checked\n", diff->later_unchecked,
               kt_plural(diff->later_unchecked, "launch", "launches"));
    if (diff->stop.id) {
        puts("the comparison ends where one run faults, ends or launches another kernel:");
        print_indented_launch(&diff->stop);
    }
}

/* An all-clear is worth only as much as was watched, so it repeats what ktrace skipped or changed.
 */
static void print_all_clear(const struct kt_run_diff *diff)
{
    printf("no difference in %" PRIu64 " %s\n", diff->counts.compared,
           kt_plural(diff->counts.compared, "launch", "launches"));
    print_unchecked(diff);
    for (size_t i = 0; i < diff->notes.count; i++) {
        fputs("note: ", stdout);
        kt_print_sanitized(diff->notes.items[i], SIZE_MAX);
        putchar('\n');
    }
}

void kt_diff_print_runs(const struct kt_run_diff *diff, enum kt_diff_extent extent)
{
    kt_rank_groups_print(&diff->job);
    if (diff->incomparable) {
        printf("the runs cannot be compared: %s\n", diff->incomparable);
    } else if (!diff->divergence) {
        print_all_clear(diff);
    } else {
        print_divergence(diff);
        print_unchecked(diff);
        if (extent == KT_DIFF_ALL)
            print_later(diff);
    }
}

void kt_diff_print_captures(const struct kt_capture_diff *diff)
{
    KT_EACH (difference, *diff) {
        fputs(difference->what, stdout);
        if (difference->index != KT_NO_INDEX)
            printf(" %td", difference->index);
        printf(": %s\n", difference->text);
    }
    if (!diff->count)
        puts("no difference in their arguments or their buffers");
}
