#include <inttypes.h>
#include <stdlib.h>

#include "common/util/programs.h"
#include "replay/code/compile_triton.h"
#include "tools/output/describe.h"
#include "tools/output/shell.h"
#include "tools/output/tune/tune_output.h"

#define RANKS_SHOWN 10

void kt_tune_write_configuration(FILE *out, const struct kt_space *space, uint64_t configuration)
{
    for (size_t i = 0; i < space->count; i++)
        fprintf(out, "%s%s=%s", i ? " " : "", space->items[i].name,
                kt_space_value(space, configuration, i));
}

static uint64_t winning(const struct kt_tuning *tuning)
{
    return tuning->results.items[tuning->winner.result].configuration;
}

static bool is_compiled_by_nvcc(const struct kt_tune_request *r)
{
    return r->code && kt_is_cuda_source(r->code);
}

/* Writes each after a space. */
static void write_nvcc_flags(FILE *out, const struct kt_tune_request *r, uint64_t configuration)
{
    for (size_t i = 0; i < r->space.count; i++) {
        const char *name = r->space.items[i].name,
                   *value = kt_space_value(&r->space, configuration, i);
        if (strcmp(name, "maxrregcount") != 0 && !kt_space_is_mentioned(&r->space, i, r->entry))
            fprintf(out, " -D%s=%s", name, value);
        else if (strcmp(name, "maxrregcount") == 0 && strcmp(value, "0") != 0)
            fprintf(out, " -maxrregcount=%s", value);
    }
}

char *kt_tune_replay_command(const struct kt_tune_view *view)
{
    const struct kt_tune_request *r = view->request;
    const struct kt_tuning *tuning = view->tuning;
    char *text = NULL, flags[4096] = "";
    size_t size;
    if (!tuning->has_winner || (is_compiled_by_nvcc(r) && r->entry && strchr(r->entry, '<')))
        return NULL;
    FILE *out = is_compiled_by_nvcc(r) ? fmemopen(flags, sizeof(flags) - 1, "w") : NULL;
    if (out) {
        fputs(r->nvcc_flags ? r->nvcc_flags : "", out);
        write_nvcc_flags(out, r, winning(tuning));
        fclose(out);
    }
    if (!(out = open_memstream(&text, &size)))
        return NULL;
    char *entry = r->entry ? kt_space_substitute(&r->space, winning(tuning), r->entry) : NULL;
    const char *options[][2] = { { "with", r->code },
                                 { "nvcc-flags", flags[0] ? flags + (*flags == ' ') : NULL },
                                 { "entry", entry } };
    fprintf(out, "ktrace replay %s", kt_shell_word(tuning->first_case).text);
    for (size_t i = 0; i < KT_COUNT(options); i++)
        if (options[i][1])
            fprintf(out, " --%s %s", options[i][0], kt_shell_word(options[i][1]).text);
    for (size_t i = 0; !is_compiled_by_nvcc(r) && i < r->space.count; i++)
        if (tuning->compiled_parameters >> i & 1)
            fprintf(out, " --param %s=%s", r->space.items[i].name,
                    kt_shell_word(kt_space_value(&r->space, winning(tuning), i)).text);
    kt_shape_write_flags(out, &r->settings.shape, &tuning->winner.shape);
    fprintf(out, "%s%s%s %s", tuning->winner.settings,
            r->settings.judge.perturbs ? " --perturb" : "",
            r->settings.judge.poisons ? "" : " --no-poison",
            r->settings.judge.warm ? "--warm" : "--time");
    fclose(out);
    free(entry);
    return text;
}

static int column_width(const struct kt_tunable *t)
{
    size_t width = strlen(t->name);
    KT_EACH (value, t->values)
        width = kt_max(width, strlen(*value));
    return (int)width;
}

static void print_ranking(const struct kt_tune_view *view, const size_t *ranked, size_t count,
                          size_t shown)
{
    const struct kt_space *space = &view->request->space;
    const struct kt_tuning *tuning = view->tuning;
    printf("%4s", "rank");
    KT_EACH (t, *space)
        printf("  %*s", column_width(t), t->name);
    printf("  %10s  %7s\n", "time, us", "speedup");
    for (size_t rank = 0; rank < count; rank++) {
        const struct kt_tune_result *r = &tuning->results.items[ranked[rank]];
        bool has_won = tuning->has_winner && ranked[rank] == tuning->winner.result;
        if (rank >= shown && !has_won)
            continue;
        printf("%4zu", rank + 1);
        for (size_t i = 0; i < space->count; i++)
            printf("  %*s", column_width(&space->items[i]),
                   kt_space_value(space, r->configuration, i));
        printf("  %10.2f  %6.2fx%s%s\n", r->measurement.microseconds,
               tuning->recorded_microseconds / r->measurement.microseconds,
               r->measurement.has_stopped_early ? "  stopped early" : "",
               has_won ? "  the winner" : "");
    }
    if (count > shown)
        printf("and %zu more, which --all lists\n", count - shown);
    putchar('\n');
}

static void print_rejected(const struct kt_tune_view *view, unsigned outcome, bool all)
{
    static const char *const phrases[KT_TUNE_OUTCOMES] = {
        [KT_VERDICT_DIFFERS] = "gave other results",
        [KT_VERDICT_FAULT] = "faulted",
        [KT_VERDICT_HANG] = "hung",
        [KT_VERDICT_UNCHECKED] = "could not be judged",
        [KT_TUNE_DOES_NOT_COMPILE] = "did not compile",
        [KT_TUNE_CANNOT_RUN] = "could not be launched",
    };
    size_t count = 0, shown = 0;
    KT_EACH (r, view->tuning->results)
        count += r->measurement.outcome == outcome;
    if (count)
        printf("%zu %s%s:\n", count, phrases[outcome], count > 1 && !all ? ", such as" : "");
    KT_EACH (r, view->tuning->results)
        if (r->measurement.outcome == outcome && (all || !shown++)) {
            fputs("  ", stdout);
            kt_tune_write_configuration(stdout, &view->request->space, r->configuration);
            fputs(": ", stdout);
            kt_print_sanitized(r->measurement.reason, SIZE_MAX);
            putchar('\n');
        }
    if (count && outcome == KT_VERDICT_DIFFERS && !view->request->settings.shape.parts[0])
        puts("  each ran with the recorded grid; another tile size needs --grid");
    if (count && outcome == KT_VERDICT_DIFFERS && !view->request->settings.otherwise.tolerant &&
        !view->request->settings.tolerances.count)
        puts("  results are compared bit for bit; --rtol or --atol allows another order of a sum");
}

static void print_substituted(const struct kt_tune_view *view, const char *lead, const char *text)
{
    char *substituted = kt_space_substitute(&view->request->space, winning(view->tuning), text);
    fputs(lead, stdout);
    kt_print_sanitized(substituted ? substituted : text, SIZE_MAX);
    putchar('\n');
    free(substituted);
}

static void print_change(const struct kt_tune_view *view)
{
    static const char *const leads[] = { "  launch with the grid ", "  launch with the block ",
                                         "  launch with dynamic shared memory of " };
    const struct kt_tune_request *r = view->request;
    bool has_flags = false;
    for (size_t i = 0; i < r->space.count; i++)
        has_flags |= !kt_space_is_mentioned(&r->space, i, r->entry);
    puts("the change to make:");
    if (is_compiled_by_nvcc(r) && has_flags) {
        fputs("  compile with", stdout);
        write_nvcc_flags(stdout, r, winning(view->tuning));
        putchar('\n');
    }
    for (size_t i = 0; r->code && kt_is_python_source(r->code) && i < r->space.count; i++)
        printf("%s%s=%s%s", i ? ", " : "  launch with ", r->space.items[i].name,
               kt_space_value(&r->space, winning(view->tuning), i),
               i + 1 == r->space.count ? "\n" : "");
    if (r->entry)
        print_substituted(view, "  launch ", r->entry);
    for (size_t i = 0; i < KT_SHAPE_PARTS; i++)
        if (r->settings.shape.parts[i])
            print_substituted(view, leads[i], r->settings.shape.parts[i]);
    if (view->command) {
        fputs("to see it again: ", stdout);
        kt_print_sanitized(view->command, SIZE_MAX);
        putchar('\n');
    }
}

static void print_winner(const struct kt_tune_view *view)
{
    const struct kt_tuning *tuning = view->tuning;
    const struct kt_contest *c = &tuning->winner.contest;
    fputs("best: ", stdout);
    kt_tune_write_configuration(stdout, &view->request->space, winning(tuning));
    printf(" is %.2fx as fast as the recorded launch\n  it takes %.2f us against %.2f us, timed "
           "again in turns",
           c->recorded_time.median / c->time.median, c->time.median, c->recorded_time.median);
    if (tuning->held_back_cases)
        printf(" on %zu %s that the search did not see", tuning->held_back_cases,
               kt_plural(tuning->held_back_cases, "capture", "captures"));
    putchar('\n');
    if (kt_tuning_has_gain(tuning))
        print_change(view);
    else
        puts("that is no clear gain, so there is no change to make");
}

int kt_tune_print(const struct kt_tune_view *view, bool all, struct kt_error *err)
{
    const struct kt_tuning *tuning = view->tuning;
    size_t count, resumed = 0, *ranked = kt_tuning_rank(tuning, &count);
    if (!ranked)
        return kt_no_memory(err);
    KT_EACH (r, tuning->results)
        resumed += r->is_resumed;
    kt_print_sanitized(tuning->kernel, SIZE_MAX);
    printf(": %zu of %" PRIu64 " configurations were tried on %zu %s, and %zu %s right\n",
           tuning->results.count, kt_space_size(&view->request->space), tuning->searched_cases,
           kt_plural(tuning->searched_cases, "capture", "captures"), count,
           kt_plural(count, "is", "are"));
    if (tuning->excluded)
        printf("--if left out %" PRIu64 "\n", tuning->excluded);
    if (resumed)
        printf("%zu %s from an earlier search in the same folder\n", resumed,
               kt_plural(resumed, "result is", "results are"));
    putchar('\n');
    if (count)
        print_ranking(view, ranked, count, all ? count : RANKS_SHOWN);
    free(ranked);
    for (unsigned outcome = KT_VERDICT_DIFFERS; outcome < KT_TUNE_OUTCOMES; outcome++)
        print_rejected(view, outcome, all);
    KT_EACH (note, tuning->notes) {
        fputs("note: ", stdout);
        kt_print_sanitized(*note, SIZE_MAX);
        putchar('\n');
    }
    fputs(count < tuning->results.count || tuning->notes.count ? "\n" : "", stdout);
    if (tuning->has_winner)
        print_winner(view);
    else
        puts("no configuration is right");
    fputs("the plot and the T4 results are in ", stdout);
    kt_print_sanitized(view->request->folder, SIZE_MAX);
    puts("/" KT_TUNE_PLOT_FILE " and " KT_TUNE_T4_FILE);
    return 0;
}
