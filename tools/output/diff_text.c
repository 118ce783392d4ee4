#include "tools/output/diff_text.h"

#include <inttypes.h>

#include "tools/output/describe.h"
#include "tools/output/shell.h"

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

static void print_launch(const struct kt_trace *trace, const struct kt_launch_row *launch)
{
    const struct kt_name *name = kt_trace_kernel_name(trace, launch->kernel);
    printf(": launch %" PRIu64 ", ", launch->id);
    kt_print_sanitized(name->full, SHOWN_NAME_LIMIT);
    printf(", its launch %" PRIu64 "\n  to capture it: ktrace run -k ", launch->nth);
    kt_print_sanitized(kt_shell_word(name_for_command(name)).text, SIZE_MAX);
    printf(" -n %" PRIu64 " -- ", launch->nth);
    kt_print_sanitized(kt_trace_index(trace)->process.command, SIZE_MAX);
    putchar('\n');
}

static void print_side(const struct kt_diff_side *side)
{
    kt_print_sanitized(side->process->folder, SIZE_MAX);
    if (side->launch.id)
        print_launch(side->trace, &side->launch);
    else if (side->id)
        printf(": launch %" PRIu64 ", which its trace lacks\n", side->id);
    else
        puts(": it has ended");
}

static void print_divergence(const struct kt_run_diff *diff)
{
    printf("%s after %" PRIu64 " %s: %s\n", divergences[diff->divergence].title, diff->compared,
           kt_plural(diff->compared, "launch that agrees", "launches that agree"),
           divergences[diff->divergence].explanation);
    print_side(&diff->sides[0]);
    print_side(&diff->sides[1]);
    /* Launches are numbered whether they are watched or not, so unequal ids mean that one run
     * watched a launch that the other passed over. */
    uint64_t a = diff->sides[0].id, b = diff->sides[1].id;
    if (diff->divergence == KT_DIVERGENCE_SEQUENCE && a && b && a != b)
        puts("not every launch was watched; check that both runs had the same selectors");
}

void kt_diff_print_runs(const struct kt_run_diff *diff)
{
    if (diff->divergence)
        print_divergence(diff);
    else
        printf("no difference in %" PRIu64 " %s\n", diff->compared,
               kt_plural(diff->compared, "launch", "launches"));
    if (diff->unchecked)
        printf("%" PRIu64 " more could not be checked: their arguments name no allocation, or they "
               "did not finish\n",
               diff->unchecked);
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
