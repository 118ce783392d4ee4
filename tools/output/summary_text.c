#include <inttypes.h>

#include "tools/analysis/profile/remedies.h"
#include "tools/output/describe.h"
#include "tools/output/distinction.h"
#include "tools/output/rank_output.h"
#include "tools/output/summary.h"

#define WIDTH 100
/* Frameworks keep a few page-locked bytes for the values that they read back. */
#define LEAST_PINNED (4 * KT_KIB)

struct time_text {
    char text[24];
};

static struct time_text time_text(bool known, uint64_t nanoseconds)
{
    static const char *const units[] = { "us", "ms", "s" };
    struct time_text out = { "-" };
    double value = (double)nanoseconds / 1e3;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < KT_COUNT(units); unit++)
        value /= 1e3;
    if (known)
        snprintf(out.text, sizeof(out.text), "%.*f %s", (value < 99.95) + (value < 9.995), value,
                 units[unit]);
    return out;
}

static size_t shown(size_t count, size_t limit, bool all)
{
    return all ? count : kt_min(count, limit);
}

static void print_rest(size_t count, size_t printed)
{
    if (count > printed)
        printf("  and %zu more; --all lists them\n", count - printed);
}

static void print_wrapped(const char *text)
{
    const int indent = 5, room = WIDTH - indent;
    while (*text) {
        int length = (int)strnlen(text, room + 1);
        const char *space = length > room ? memrchr(text, ' ', (size_t)length) : NULL;
        /* A word that is longer than a line, such as a kernel's name, stays whole. */
        space = space || length <= room ? space : strchr(text, ' ');
        length = space ? (int)(space - text) : (int)strlen(text);
        printf("%*s%.*s\n", indent, "", length, text);
        text += length + (space != NULL);
    }
}

static void print_place(const struct kt_profile *profile, const char *process,
                        const struct kt_site *site)
{
    kt_print_sanitized(site ? site->text : "an unknown place", PATH_MAX);
    if (profile->processes > 1) {
        fputs(", on ", stdout);
        kt_print_sanitized(process, NAME_MAX);
    }
    for (size_t i = 0; site && i < site->callers.count; i++) {
        fputs("\n       called by ", stdout);
        kt_print_sanitized(site->callers.items[i], PATH_MAX);
    }
    putchar('\n');
}

static void print_kernel_name(const struct kt_profile *profile, const struct kt_name *name,
                              bool all)
{
    struct kt_distinction distinction = { 0 };
    kt_print_sanitized(name->label, KT_NAME_LIMIT);
    if (all && strcmp(name->label, name->qualified) != 0) {
        fputs("  ", stdout);
        kt_print_sanitized(name->qualified, KT_NAME_LIMIT);
    } else if (!all) {
        KT_EACH (other, profile->kernels)
            if (strcmp(other->name.label, name->label) == 0)
                kt_distinction_add(&distinction, name, &other->name);
        kt_distinction_print(&distinction, name);
    }
    putchar('\n');
}

static void print_share(const struct kt_profile *profile, uint64_t count, uint64_t timed,
                        uint64_t total)
{
    char share[16] = "-";
    if (timed && profile->kernel_total)
        snprintf(share, sizeof(share), "%.1f%%",
                 100 * (double)total / (double)profile->kernel_total);
    printf("%7s %9s %9" PRIu64, share, time_text(timed, total).text, count);
}

struct part_table {
    const struct kt_part_times *parts;
    const char *title;
    size_t limit;
    uint64_t launches;   /* that belong to any of its parts */
    const char *lacking; /* what the other launches have none of, or NULL to say nothing of them */
};

static void print_part(const struct kt_profile *profile, const struct kt_part_time *part)
{
    print_share(profile, part->count, part->timed, part->total);
    if (profile->has_backward)
        printf(" %9s", time_text(part->backward, part->backward).text);
    fputs("  ", stdout);
    kt_print_sanitized(part->name, PATH_MAX);
    if (part->function) {
        printf(part->line ? ":%u in " : " in ", part->line);
        kt_print_sanitized(part->function, NAME_MAX);
    }
    if (part->members > 1)
        printf("  (%" PRIu64 " modules)", part->members);
    putchar('\n');
}

static void print_part_table(const struct kt_profile *profile, const struct part_table *table,
                             bool all)
{
    size_t count = shown(table->parts->list.count, table->limit, all);
    uint64_t without = profile->launches - table->launches;
    if (!count)
        return;
    printf("\n%7s %9s %9s%s  %s\n", "SHARE", "TOTAL", "LAUNCHES",
           profile->has_backward ? "  BACKWARD" : "", table->title);
    for (size_t i = 0; i < count; i++)
        print_part(profile, &table->parts->list.items[i]);
    print_rest(table->parts->list.count, count);
    if (table->lacking && without)
        printf("  %" PRIu64 " %s no %s\n", without,
               kt_plural(without, "launch has", "launches have"), table->lacking);
}

static void print_parts(const struct kt_profile *profile, bool all)
{
    const struct part_table tables[] = {
        { &profile->module_groups, "MODULE, with those inside it", 15,
          profile->launches_with_module, "submodule" },
        { &profile->operators, "OPERATOR", 10, profile->launches_with_operator, "operator" },
        { &profile->lines, "LINE", 10, profile->launches_with_line, "line of your own code" },
        { &profile->ranges, "NVTX RANGE", 10, 0, NULL },
    };
    for (size_t i = 0; i < KT_COUNT(tables); i++)
        print_part_table(profile, &tables[i], all);
}

static void print_steps(const struct kt_profile *profile)
{
    const struct kt_step_times *steps = &profile->steps;
    if (!steps->list.count)
        return;
    if (steps->list.count == 1)
        printf("step %u", steps->list.items[0].step);
    else
        printf("%zu steps%s; the median step", steps->list.count,
               steps->list.items[0].process != steps->list.items[steps->list.count - 1].process
                   ? " of all processes"
                   : "");
    if (steps->median_span)
        printf(" takes %s, with %s in", time_text(true, steps->median_span).text,
               time_text(true, steps->median_total).text);
    else
        fputs(" has", stdout);
    printf(" %" PRIu64 " %s\n", steps->median_count,
           kt_plural(steps->median_count, "launch", "launches"));
}

static void print_kernels(const struct kt_profile *profile, bool all)
{
    size_t count = shown(profile->kernels.count, 15, all);
    if (count)
        printf("\n%7s %9s %9s %9s %9s  %s\n", "SHARE", "TOTAL", "COUNT", "MEDIAN", "P99", "KERNEL");
    for (size_t i = 0; i < count; i++) {
        const struct kt_kernel_time *k = &profile->kernels.items[i];
        print_share(profile, k->count, k->timed, k->total);
        printf(" %9s %9s  ", time_text(k->timed, k->median).text, time_text(k->timed, k->p99).text);
        print_kernel_name(profile, &k->name, all);
    }
    print_rest(profile->kernels.count, count);
}

static void print_copies(const struct kt_profile *profile)
{
    if (!kt_all_zero(profile->copies, sizeof(profile->copies)))
        printf("\n%7s %9s %9s %9s %9s  %s\n", "", "TOTAL", "COUNT", "SIZE", "GB/s", "COPY");
    for (enum kt_direction d = 0; d < KT_DIRECTION_COUNT; d++) {
        const struct kt_copy_time *c = &profile->copies[d];
        char rate[32] = "-";
        if (c->total)
            snprintf(rate, sizeof(rate), "%.*f", c->timed_bytes < c->total ? 3 : 1,
                     (double)c->timed_bytes / (double)c->total);
        if (c->count)
            printf("%7s %9s %9" PRIu64 " %9s %9s  %s\n", "",
                   time_text(c->timed_bytes, c->total).text, c->count, kt_size_text(c->bytes).text,
                   rate, kt_direction_name(d));
    }
}

static void print_process_prefix(const struct kt_profile *profile, const char *process)
{
    if (profile->processes > 1) {
        kt_print_sanitized(process, NAME_MAX);
        fputs(", ", stdout);
    }
}

static void print_warm_up(const struct kt_device_use *use)
{
    if (use->warm_up >= 10 * KT_MILLISECOND && use->warm_up >= use->span / 10)
        printf("  %s of the idle time is warm-up, before a kernel's first launch; without it, "
               "busy %.0f%%\n",
               time_text(true, use->warm_up).text,
               100 * (double)use->busy / (double)kt_max(use->span - use->warm_up, 1));
}

static void print_devices(const struct kt_profile *profile, bool all)
{
    KT_EACH (use, profile->devices) {
        print_process_prefix(profile, use->process);
        printf("GPU %u: ", use->device);
        if (use->span)
            printf("busy %s (%.0f%%), idle %s; ", time_text(true, use->busy).text,
                   100 * (double)use->busy / (double)use->span,
                   time_text(true, use->span - use->busy).text);
        printf("peak memory %s\n", kt_size_text(use->peak_bytes).text);
        print_warm_up(use);
    }
    if (profile->peak_pinned_bytes >= (all ? 1 : LEAST_PINNED))
        printf("page-locked host memory: peak %s\n", kt_size_text(profile->peak_pinned_bytes).text);
    KT_EACH (cache, profile->caches) {
        if (!all && kt_is_host_memory(cache->memory) && cache->bytes < LEAST_PINNED)
            continue;
        print_process_prefix(profile, cache->process);
        printf("%s kept %s to the end, in %" PRIu64 " %s %s; a cache is no leak\n",
               cache->framework, kt_size_text(cache->bytes).text, cache->count,
               kt_memory_names.items[cache->memory],
               kt_plural(cache->count, "allocation", "allocations"));
    }
}

static void print_leaks(const struct kt_profile *profile, bool all)
{
    size_t count = shown(profile->leaks.count, 5, all);
    if (count)
        puts("\nnever freed");
    for (size_t i = 0; i < count; i++) {
        const struct kt_leak *leak = &profile->leaks.items[i];
        printf("  %s in %" PRIu64 " %s %s, from ", kt_size_text(leak->bytes).text, leak->count,
               kt_memory_names.items[leak->memory],
               kt_plural(leak->count, "allocation", "allocations"));
        print_place(profile, leak->process, leak->site);
    }
    print_rest(profile->leaks.count, count);
}

static void print_advice(const struct kt_profile *profile, bool all)
{
    size_t count = shown(profile->advice.count, 10, all);
    if (profile->traced)
        puts(count ? "\nadvice" : "\nno advice: no repeated call holds up the GPU");
    for (size_t i = 0; i < count; i++) {
        const struct kt_advice *advice = &profile->advice.items[i];
        struct kt_advice_text text = kt_advice_text(advice);
        printf("%3zu. %s costs %s, %s each time\n", i + 1, text.kind,
               time_text(true, advice->cost).text,
               time_text(true, advice->cost / advice->count).text);
        if (advice->kind != KT_LAUNCH_BOUND) {
            fputs("     ", stdout);
            print_place(profile, advice->process, advice->site);
        } else if (profile->processes > 1) {
            fputs("     on ", stdout);
            kt_print_sanitized(advice->process, NAME_MAX);
            putchar('\n');
        }
        print_wrapped(text.finding);
        print_wrapped(text.remedy);
    }
    print_rest(profile->advice.count, count);
}

void kt_profile_print(const struct kt_profile *profile, bool all)
{
    kt_rank_groups_print(&profile->job);
    printf("%" PRIu64 " %s of %zu %s", profile->launches,
           kt_plural(profile->launches, "launch", "launches"), profile->kernels.count,
           kt_plural(profile->kernels.count, "kernel", "kernels"));
    if (profile->processes > 1)
        printf(" in %zu processes", profile->processes);
    if (profile->kernel_total)
        printf(", %s in all", time_text(true, profile->kernel_total).text);
    putchar('\n');
    print_steps(profile);
    print_devices(profile, all);
    print_kernels(profile, all);
    print_parts(profile, all);
    print_copies(profile);
    print_leaks(profile, all);
    print_advice(profile, all);
    KT_EACH (note, profile->notes) {
        fputs(note == profile->notes.items ? "\nnote: " : "note: ", stdout);
        kt_print_sanitized(*note, PATH_MAX);
        putchar('\n');
    }
}
