#include "tools/analysis/diff_pairing.h"

#include <string.h>

/* Half of Linux's default limit on process ids. */
#define WRAP_DISTANCE 16384

static const struct kt_process *facts_of(const struct kt_diff_process *process)
{
    return &kt_trace_index(process->trace)->process;
}

/* A helper such as Inductor's compile worker starts CUDA only if it lives long enough. */
static bool is_idle(const struct kt_diff_process *process)
{
    return facts_of(process)->rank < 0 && !kt_trace_launch_count(process->trace);
}

static size_t count_busy(const struct kt_diff_processes *run)
{
    size_t count = 0;
    KT_EACH (process, *run)
        count += !is_idle(process);
    return count;
}

static void drop_idle(struct kt_diff_processes *run)
{
    size_t kept = 0;
    KT_EACH (process, *run)
        if (!is_idle(process))
            run->items[kept++] = *process;
    run->count = kept;
}

static bool wrapped_between(const struct kt_process *earlier, const struct kt_process *later)
{
    return earlier->rank < 0 && later->rank < 0 && strcmp(earlier->host, later->host) == 0 &&
           (int64_t)earlier->pid - later->pid > WRAP_DISTANCE && earlier->started < later->started;
}

/* Ids give the order in which processes were forked, which repeats from run to run, whereas the
 * order in which they start CUDA does not. But ids begin again from the lowest when they run out.
 */
static void undo_wrap(struct kt_diff_processes *run)
{
    struct kt_diff_process *items = run->items;
    for (size_t moved = 1; moved < run->count; moved++) {
        struct kt_diff_process last = items[run->count - 1];
        if (!wrapped_between(facts_of(&last), facts_of(&items[moved - 1])))
            return;
        memmove(items + 1, items, (run->count - 1) * sizeof(*items));
        items[0] = last;
    }
}

int kt_diff_pair_processes(struct kt_diff_processes runs[2], struct kt_error *err)
{
    /* Otherwise a process launched something in only one run, which is a difference. */
    bool drops_idle = count_busy(&runs[0]) == count_busy(&runs[1]);
    for (size_t i = 0; i < 2; i++) {
        if (drops_idle)
            drop_idle(&runs[i]);
        undo_wrap(&runs[i]);
    }
    if (runs[0].count != runs[1].count)
        return kt_fail(err,
                       "the runs have %zu and %zu processes; name one process's folder of each",
                       runs[0].count, runs[1].count);
    return 0;
}
