#include "tools/analysis/profile/profile.h"

#include <stdlib.h>

#include "tools/analysis/profile/advice.h"
#include "tools/analysis/profile/busy.h"
#include "tools/analysis/profile/parts.h"
#include "tools/analysis/profile/rank_loads.h"
#include "tools/analysis/profile/steps.h"

/* Durations are rounded to this many leading bits and then counted, which bounds memory use and
 * keeps percentiles right to 0.1%. */
#define DURATION_BITS 10

struct profile_builder {
    struct kt_profile *profile;
    const struct kt_options *filter;
    struct kt_trace *trace;       /* the one that is being read */
    const char *process;          /* its name */
    struct kt_map kernel_indexes; /* a hash of a mangled name -> its index in the profile, plus 1 */
    /* A kernel's index and a rounded duration -> the number of launches. */
    struct kt_map durations;
    /* A kernel's number in this process -> its index in the profile. */
    KT_ARRAY(size_t) index_of;
    struct kt_adviser *adviser;
    bool has_died; /* the process that was read last */
    struct kt_interval last_copy;
    KT_ARRAY(struct kt_rank_load) loads;
};

static uint64_t rounded(uint64_t duration)
{
    int excess = 64 - __builtin_clzll(duration | 1) - DURATION_BITS;
    return excess <= 0 ? duration : ((duration >> (excess - 1)) + 1) >> 1 << excess;
}

static int add_launch(void *opaque, const struct kt_launch_row *launch, struct kt_error *err)
{
    struct profile_builder *builder = opaque;
    size_t kernel_index = builder->index_of.items[launch->kernel];
    struct kt_kernel_time *kernel = &builder->profile->kernels.items[kernel_index];
    const struct kt_where *where = kt_launch_where(builder->trace, launch);
    bool passes = kt_launch_filter_passes(builder->filter, where);
    if (kt_adviser_add_launch(builder->adviser, launch) < 0 ||
        kt_steps_add(&builder->profile->steps, builder->process, where->step, &launch->call,
                     passes) < 0)
        return kt_no_memory(err);
    if (!passes)
        return 0;
    builder->profile->launches++;
    kernel->count++;
    if (kt_ran_on_gpu(&launch->call)) {
        uint64_t duration = launch->call.gpu_end - launch->call.gpu_start;
        struct kt_map_entry *entry =
            kt_map_put(&builder->durations, kernel_index, rounded(duration));
        if (!entry)
            return kt_no_memory(err);
        entry->number++;
        kernel->timed++;
        kernel->total += duration;
        builder->profile->kernel_total += duration;
    }
    return kt_parts_add(builder->profile, where, &launch->call) < 0 ? kt_no_memory(err) : 0;
}

static int add_event(void *opaque, const struct kt_event_row *event, struct kt_error *err)
{
    struct profile_builder *builder = opaque;
    if ((event->kind == KT_EVENT_COPY || event->kind == KT_EVENT_MEMSET) && !event->call.status &&
        event->bytes) {
        struct kt_copy_time *copies = &builder->profile->copies[kt_direction_of(event)];
        bool timed = kt_ran_on_gpu(&event->call);
        /* The copies of a batch may share one record of GPU times, which must be counted once. */
        bool shared = event->call.gpu_start == builder->last_copy.start &&
                      event->call.gpu_end == builder->last_copy.end;
        copies->count++;
        copies->bytes += event->bytes;
        copies->timed_bytes += timed ? event->bytes : 0;
        copies->total += timed && !shared ? event->call.gpu_end - event->call.gpu_start : 0;
        builder->last_copy = (struct kt_interval){ event->call.gpu_start, event->call.gpu_end };
    }
    return kt_adviser_add_event(builder->adviser, event) < 0 ? kt_no_memory(err) : 0;
}

static int index_kernels(struct profile_builder *builder, const struct kt_trace *trace)
{
    builder->index_of.count = 0;
    KT_EACH (mangled, kt_trace_index(trace)->kernel_names) {
        struct kt_digest key = kt_hash_wide(*mangled, strlen(*mangled));
        struct kt_map_entry *kernel_index = kt_map_put(&builder->kernel_indexes, key.low, key.high);
        size_t *slot = kernel_index ? KT_PUSH(builder->index_of) : NULL;
        if (!slot)
            return -1;
        if (!kernel_index->number) {
            struct kt_kernel_time *kernel = KT_PUSH(builder->profile->kernels);
            if (!kernel || kt_name_parse(&kernel->name, *mangled) < 0)
                return -1;
            kernel_index->number = builder->profile->kernels.count;
        }
        *slot = kernel_index->number - 1;
    }
    return 0;
}

static void note(struct kt_profile *profile, bool applies, const char *text)
{
    if (applies && !kt_strlist_contains(&profile->notes, text))
        kt_strlist_add(&profile->notes, text, strlen(text));
}

static bool has_every_stack_number(const struct kt_trace_index *index)
{
    size_t frames = index->frames.count, sites = index->python_sites.count;
    return (frames && index->frames.items[frames - 1].stack == KT_STACK_LIMIT) ||
           (sites && index->python_sites.items[sites - 1].stack == KT_STACK_LIMIT);
}

static bool is_native(const struct kt_site *site)
{
    return !site || !site->is_python;
}

/* Returns whether the profile lists a call whose site has to come from a native stack. */
static bool lists_native_sites(const struct kt_profile *profile)
{
    KT_EACH (advice, profile->advice)
        if (advice->kind != KT_LAUNCH_BOUND && is_native(advice->site))
            return true;
    KT_EACH (leak, profile->leaks)
        if (is_native(leak->site))
            return true;
    return false;
}

static void note_limits(struct kt_profile *profile, const struct kt_process_view *process,
                        const struct kt_trace_index *index)
{
    const struct kt_process *p = &index->process;
    profile->has_stacks |= index->python.rows.count > 0;
    profile->dropped += p->dropped;
    profile->untimed += p->untimed;
    profile->timing &= p->timing != 0;
    profile->traced |= p->ending != KT_ENDING_UNTRACED;
    note(profile, !p->timing,
         "The trace has no GPU times: a cost is all the time in the calls, which may be far too "
         "much, and blocking copies are not found.");
    note(profile, kt_process_was_captured(process),
         "Captures paused the application, which counts as idle time. Profile a run without them.");
    note(profile, lists_native_sites(profile) && !index->frames.count && !index->python_sites.count,
         "The trace has no stacks, so there are no call sites.");
    note(profile, has_every_stack_number(index),
         "A process had more distinct stacks than a trace keeps, so some calls have no site.");
    note(profile, p->dropped, "Rows were dropped, so every figure may be too small.");
    note(profile, process->running, "The application is still running.");
    note(profile, !process->running && p->ending != KT_ENDING_EXITED,
         "A process did not reach its own end, so its leaks are not listed.");
    KT_EACH (text, index->notes)
        note(profile, true, *text);
}

static int add_process(struct profile_builder *builder, const struct kt_process_view *process,
                       struct kt_error *err)
{
    static const struct kt_trace_visitor visitor = { "reading", add_launch, add_event };
    struct kt_trace *trace;
    if (kt_trace_open(process->trace, &trace, err) < 0)
        return -1;
    builder->trace = trace;
    builder->process = process->name;
    builder->has_died = kt_trace_index(trace)->process.ending == KT_ENDING_DIED;
    kt_sites_begin(builder->profile->sites, kt_trace_index(trace), process->folder);
    builder->adviser = kt_adviser_new(trace, builder->profile->sites);
    int status = !builder->adviser || index_kernels(builder, trace) < 0
                     ? kt_no_memory(err)
                     : kt_trace_walk(trace, &visitor, builder, err);
    if (status == 0 && kt_adviser_report(builder->adviser, process, builder->profile) < 0)
        status = kt_no_memory(err);
    if (status == 0) {
        note_limits(builder->profile, process, kt_trace_index(trace));
        kt_process_warn(process, trace, false);
    }
    kt_steps_end_process(&builder->profile->steps);
    kt_adviser_free(builder->adviser);
    kt_trace_close(trace);
    return status;
}

/* A trace may turn out to be damaged halfway, so some of its rows may be in the figures. */
static int pass_over(struct kt_profile *profile, const struct kt_run_view *run,
                     const struct kt_process_view *process, struct kt_error *err)
{
    if (!kt_run_view_pass_over(run, err))
        return -1;
    if (kt_strlist_add(&profile->unreadable, process->name, NAME_MAX) < 0 ||
        kt_strlist_format(&profile->notes,
                          "The trace of %s cannot be read, so the figures lack all or part of it.",
                          process->name) < 0)
        return kt_no_memory(err);
    return 0;
}

static int add_with_load(struct profile_builder *builder, const struct kt_run_view *run,
                         const struct kt_process_view *process, struct kt_error *err)
{
    struct kt_profile *profile = builder->profile;
    uint64_t launches = profile->launches, time = profile->kernel_total;
    bool is_unreadable = add_process(builder, process, err) < 0;
    if (is_unreadable && pass_over(profile, run, process, err) < 0)
        return -1;
    if (kt_process_rank(process) < 0)
        return 0;
    struct kt_rank_load *load = KT_PUSH(builder->loads);
    if (!load)
        return kt_no_memory(err);
    *load = (struct kt_rank_load){ process, profile->launches - launches,
                                   profile->kernel_total - time, is_unreadable, builder->has_died };
    return 0;
}

static int by_kernel_and_duration(const void *left, const void *right)
{
    const struct kt_map_entry *x = left, *y = right;
    return x->a != y->a ? kt_order(x->a, y->a) : kt_order(x->b, y->b);
}

/* A percentile is the shortest duration that this share of the launches does not exceed. */
static int find_percentiles(struct profile_builder *builder)
{
    struct kt_map_entry *entries = calloc(builder->durations.count + 1, sizeof(*entries));
    size_t count = 0;
    if (!entries)
        return -1;
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&builder->durations, e));)
        entries[count++] = *e;
    qsort(entries, count, sizeof(*entries), by_kernel_and_duration);
    for (uint64_t i = 0, shorter = 0; i < count; shorter += entries[i++].number) {
        struct kt_kernel_time *kernel = &builder->profile->kernels.items[entries[i].a];
        shorter = i && entries[i].a == entries[i - 1].a ? shorter : 0;
        kernel->median = 2 * shorter < kernel->timed ? entries[i].b : kernel->median;
        kernel->p99 = 100 * shorter < 99 * kernel->timed ? entries[i].b : kernel->p99;
    }
    free(entries);
    return 0;
}

static int by_total(const void *left, const void *right)
{
    const struct kt_kernel_time *a = left, *b = right;
    return a->total != b->total   ? kt_order(b->total, a->total)
           : a->count != b->count ? kt_order(b->count, a->count)
                                  : strcmp(a->name.mangled, b->name.mangled);
}

static int by_cost(const void *left, const void *right)
{
    return kt_order(((const struct kt_advice *)right)->cost,
                    ((const struct kt_advice *)left)->cost);
}

static int by_bytes(const void *left, const void *right)
{
    const struct kt_leak *a = left, *b = right;
    if (a->bytes != b->bytes)
        return kt_order(b->bytes, a->bytes);
    return strverscmp(a->site ? a->site->text : "", b->site ? b->site->text : "");
}

/* A run that was copied from another machine lacks all of its libraries, which is one note. */
static void note_missing_files(struct kt_profile *profile)
{
    const struct kt_strlist *paths = kt_sites_missing(profile->sites);
    if (!lists_native_sites(profile))
        return;
    if (paths->count == 1)
        kt_strlist_format(&profile->notes,
                          "'%s' is gone or rebuilt, so its call sites have no names.",
                          paths->items[0]);
    else if (paths->count)
        kt_strlist_format(
            &profile->notes,
            "'%s' and %zu other %s gone or rebuilt, so their call sites have no names.",
            paths->items[0], paths->count - 1,
            kt_plural(paths->count - 1, "file are", "files are"));
}

#define SORT(array, order)                                                                         \
    ((array).count ? qsort((array).items, (array).count, sizeof(*(array).items), order) : (void)0)

int kt_profile_make(struct kt_profile *profile, const struct kt_run_view *run,
                    const struct kt_options *filter, struct kt_error *err)
{
    struct profile_builder builder = { .profile = profile, .filter = filter };
    *profile =
        (struct kt_profile){ .processes = run->count, .timing = true, .sites = kt_sites_new() };
    int status = profile->sites ? 0 : kt_no_memory(err);
    KT_EACH (process, *run)
        if (status == 0)
            status = add_with_load(&builder, run, process, err);
    if (status == 0 && profile->unreadable.count == run->count)
        status = kt_fail(err, "no trace of the run can be read");
    if (status == 0 &&
        (find_percentiles(&builder) < 0 || kt_parts_finish(profile) < 0 ||
         kt_steps_finish(&profile->steps) < 0 ||
         kt_group_by_load(&profile->job, builder.loads.items, builder.loads.count) < 0))
        status = kt_no_memory(err);
    kt_map_clear(&builder.kernel_indexes);
    kt_map_clear(&builder.durations);
    free(builder.index_of.items);
    free(builder.loads.items);
    if (status < 0)
        return -1;
    SORT(profile->kernels, by_total);
    SORT(profile->advice, by_cost);
    SORT(profile->leaks, by_bytes);
    SORT(profile->caches, by_bytes);
    /* Drops kernels with no launch: those only recorded into a graph, or whose launches --keep
     * dropped. */
    while (profile->kernels.count && !profile->kernels.items[profile->kernels.count - 1].count)
        kt_name_free(&profile->kernels.items[--profile->kernels.count].name);
    note(profile, kt_options_name_part(filter),
         "The filter narrows only the launches. Copies, busy time, memory and advice are those of "
         "the whole run.");
    note(profile, kt_parts_are_cut(profile),
         "There are too many lines, modules, operators or names of ranges, so only the first to "
         "appear are counted.");
    note(profile, profile->steps.is_cut, "There are too many steps, so only the first are listed.");
    note_missing_files(profile);
    return 0;
}

void kt_profile_free(struct kt_profile *profile)
{
    KT_EACH (kernel, profile->kernels)
        kt_name_free(&kernel->name);
    free(profile->kernels.items);
    kt_parts_free(profile);
    kt_steps_free(&profile->steps);
    free(profile->advice.items);
    free(profile->devices.items);
    free(profile->leaks.items);
    free(profile->caches.items);
    kt_strlist_free(&profile->notes);
    kt_strlist_free(&profile->unreadable);
    kt_sites_free(profile->sites);
    kt_rank_groups_free(&profile->job);
}
