#include "replay/tune/tuner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/log.h"
#include "common/util/programs.h"
#include "common/util/progress.h"
#include "common/util/utf8.h"
#include "replay/tune/candidate.h"
#include "replay/tune/journal.h"

#define COUNTING_LIMIT                                                                             \
    100000                   /* configurations that are put to --if, to see if all can be tried    \
                              */
#define EXCLUSION_LIMIT 2000 /* in a row, after which a search gives up */
#define OPTIMISER_LEAD 8     /* it learns nothing from candidates that are still compiling */
#define FINALISTS 4

struct tuner {
    const struct kt_tune_request *request;
    struct kt_tuning *tuning;
    struct kt_bench bench;
    struct kt_search search;
    struct kt_tune_journal journal;
    uint64_t planned; /* trials */
};

static bool take_verdict(struct kt_measurement *m, const struct kt_report *report)
{
    bool is_right = kt_verdict_is_right(report->verdict);
    m->outcome = report->verdict == KT_VERDICT_UNCHECKED && !report->runs
                     ? KT_TUNE_CANNOT_RUN
                     : kt_max(m->outcome, report->verdict);
    if (!is_right) {
        m->microseconds = 0;
        m->has_stopped_early = false;
        snprintf(m->reason, sizeof(m->reason), "%.255s", report->reason);
        kt_sanitize(m->reason);
    }
    return is_right;
}

static int screen(struct tuner *t, struct kt_candidate *c, struct kt_error *err)
{
    struct kt_measurement *m = &c->result.measurement;
    uint64_t start = kt_steady_clock();
    for (size_t i = 0; i < t->bench.searched; i++) {
        struct kt_case_result tried;
        if (kt_bench_try(&t->bench, i, &c->builds[i], &c->shapes[i], KT_RIGOUR_SCREEN, &tried,
                         err) < 0)
            return -1;
        if (!take_verdict(m, &tried.report))
            break;
        m->microseconds += tried.report.time.median;
        m->has_stopped_early |= tried.report.time.samples <= KT_HOPELESS_SAMPLES;
    }
    c->result.trial_seconds = (double)(kt_steady_clock() - start) / (double)KT_SECOND;
    return kt_tune_journal_add(&t->journal, &c->result, err);
}

static int try(struct tuner *t, struct kt_candidate *c, struct kt_error *err)
{
    int status = kt_candidate_await(c, &t->bench, err);
    if (status < 0 ||
        (status && !kt_tune_journal_find(&t->journal, &c->result) && screen(t, c, err) < 0))
        return -1;
    kt_search_tell(&t->search, c->result.configuration, c->result.measurement.microseconds);
    return kt_array_append(&t->tuning->results, sizeof(c->result), &c->result, 1)
               ? 0
               : kt_no_memory(err);
}

/* Returns 1 with a configuration that --if allows, or 0 when none is to be found. */
static int next_allowed(struct tuner *t, uint64_t *configuration, struct kt_error *err)
{
    for (uint64_t excluded = 0; excluded < EXCLUSION_LIMIT || t->search.method == KT_SEARCH_ALL;
         excluded++) {
        int status = kt_search_ask(&t->search, configuration, err);
        if (status <= 0 || (status = kt_configuration_is_allowed(&t->bench, *configuration, err)))
            return status;
        t->tuning->excluded += t->search.method != KT_SEARCH_ALL;
        kt_search_tell(&t->search, *configuration, 0);
    }
    return 0;
}

/* Candidates are tried in the order in which they were chosen, while the later ones compile. */
static int run_search(struct tuner *t, struct kt_error *err)
{
    uint64_t lead = t->search.method == KT_SEARCH_OPTUNA ? kt_min(t->request->jobs, OPTIMISER_LEAD)
                                                         : t->request->jobs;
    struct kt_candidate *ring = calloc(lead, sizeof(*ring));
    struct kt_progress progress = kt_progress_begin("tuning", t->planned);
    int status = ring ? 0 : kt_no_memory(err);
    progress.counts = true;
    for (uint64_t started = 0, done = 0, configuration; status >= 0 && done < t->planned;) {
        if (started == t->planned || started - done == lead) {
            status = try(t, &ring[done % lead], err);
            kt_candidate_free(&ring[done++ % lead]);
            kt_progress_add(&progress, 1);
        } else if ((status = next_allowed(t, &configuration, err)) > 0) {
            status = kt_candidate_start(&ring[started++ % lead], &t->bench, configuration,
                                        t->bench.searched, err);
        } else {
            t->planned = started;
        }
    }
    kt_progress_end(&progress);
    for (uint64_t i = 0; ring && i < lead; i++)
        kt_candidate_free(&ring[i]);
    free(ring);
    return status < 0 ? -1 : 0;
}

static int plan(struct tuner *t, bool *tries_all, struct kt_error *err)
{
    const struct kt_tune_request *r = t->request;
    uint64_t size = kt_space_size(&r->space), allowed = size;
    for (uint64_t i = 0; r->only_if && i < size && (size <= COUNTING_LIMIT || i == 0); i++) {
        int is_allowed = kt_configuration_is_allowed(&t->bench, i, err);
        if (is_allowed < 0)
            return -1;
        allowed -= !is_allowed;
    }
    *tries_all = allowed <= r->tries;
    t->planned = kt_min(allowed, r->tries);
    t->tuning->excluded = *tries_all ? size - allowed : 0;
    return allowed ? 0 : kt_fail(err, "--if allows none of the %" PRIu64 " configurations", size);
}

static void add_timing(struct kt_timing *sum, const struct kt_timing *part)
{
    sum->samples += part->samples;
    sum->median += part->median;
    sum->lower += part->lower;
    sum->upper += part->upper;
}

/* Returns 1 if a result is right on these cases too. Otherwise it gets the new outcome. */
static int contest(struct tuner *t, struct kt_tune_winner *w, size_t first, size_t end,
                   struct kt_error *err)
{
    struct kt_tune_result *result = &t->tuning->results.items[w->result];
    struct kt_candidate c;
    int status = kt_candidate_start(&c, &t->bench, result->configuration, end, err) < 0
                     ? -1
                     : kt_candidate_await(&c, &t->bench, err);
    if (status == 0)
        result->measurement = c.result.measurement;
    w->contest = (struct kt_contest){ 0 };
    w->shape = c.shapes[0];
    for (size_t i = first; status == 1 && i < end; i++) {
        struct kt_case_result tried;
        status =
            kt_bench_try(&t->bench, i, &c.builds[i], &c.shapes[i], KT_RIGOUR_FINAL, &tried, err) < 0
                ? -1
                : take_verdict(&result->measurement, &tried.report);
        if (status == 1) {
            add_timing(&w->contest.time, &tried.report.time);
            add_timing(&w->contest.recorded_time, &tried.report.recorded_time);
        }
        if (status == 1 && i == 0)
            memcpy(w->settings, tried.settings, sizeof(w->settings));
    }
    kt_candidate_free(&c);
    return status;
}

static int by_ratio(const void *a, const void *b)
{
    const struct kt_contest *x = &((const struct kt_tune_winner *)a)->contest,
                            *y = &((const struct kt_tune_winner *)b)->contest;
    double difference =
        x->time.median * y->recorded_time.median - y->time.median * x->recorded_time.median;
    return (difference > 0) - (difference < 0);
}

/* The times by which a winner is chosen flatter it, so those that are reported are taken afresh. */
static int choose_winner(struct tuner *t, const size_t *ranked, size_t count, struct kt_error *err)
{
    const struct kt_bench *b = &t->bench;
    struct kt_tuning *tuning = t->tuning;
    for (size_t next = 0; next < count && !tuning->has_winner;) {
        struct kt_tune_winner finalists[FINALISTS];
        size_t entered = 0;
        for (int status; next < count && entered < FINALISTS; entered += (size_t)status) {
            finalists[entered].result = ranked[next++];
            if ((status = contest(t, &finalists[entered], 0, b->searched, err)) < 0)
                return -1;
        }
        qsort(finalists, entered, sizeof(*finalists), by_ratio);
        for (size_t i = 0; i < entered && !tuning->has_winner; i++) {
            tuning->winner = finalists[i];
            int status = contest(t, &tuning->winner, b->searched < b->count ? b->searched : 0,
                                 b->count, err);
            if (status < 0)
                return -1;
            tuning->has_winner = status;
        }
    }
    return 0;
}

/* Whether some results differ in this parameter alone, and all those are alike. */
static bool is_idle(const struct tuner *t, size_t parameter)
{
    const struct kt_space *space = &t->request->space;
    struct kt_map identities = { 0 };
    uint64_t stride = 1;
    size_t alike = 0, unlike = 0;
    for (size_t i = parameter + 1; i < space->count; i++)
        stride *= space->items[i].values.count;
    KT_EACH (r, t->tuning->results) {
        struct kt_map_entry *entry =
            r->identity
                ? kt_map_put(&identities,
                             r->configuration -
                                 stride * kt_space_choice(space, r->configuration, parameter),
                             0)
                : NULL;
        if (entry && entry->number)
            ++*(entry->number == r->identity ? &alike : &unlike);
        else if (entry)
            entry->number = r->identity;
    }
    kt_map_clear(&identities);
    return alike && !unlike;
}

static int note_doubts(struct tuner *t, struct kt_error *err)
{
    struct kt_strlist *notes = &t->tuning->notes;
    for (size_t i = 0; i < t->request->space.count; i++)
        if (is_idle(t, i) &&
            kt_strlist_format(notes,
                              "%s made no difference to the code or the shape; if it is a macro, "
                              "the source must use it, and may define it only inside #ifndef",
                              t->request->space.items[i].name) < 0)
            return kt_no_memory(err);
    /* A macro in the place of a name lets nothing compile, but so does a missing header. */
    bool is_cleared = !t->request->code || !kt_is_cuda_source(t->request->code);
    KT_EACH (r, t->tuning->results)
        is_cleared |= r->measurement.outcome != KT_TUNE_DOES_NOT_COMPILE ||
                      strstr(r->measurement.reason, "No such file");
    if (!is_cleared &&
        kt_strlist_format(notes, "each parameter is a macro, so none may have the "
                                 "name of a variable or a constant of the source") < 0)
        return kt_no_memory(err);
    if (t->tuning->method == KT_SEARCH_RANDOM &&
        kt_strlist_format(notes, "the configurations were picked at random, because this Python "
                                 "has no Optuna; 'pip install optuna' gives a better search") < 0)
        return kt_no_memory(err);
    return 0;
}

static int tune(struct tuner *t, struct kt_error *err)
{
    const struct kt_tune_request *r = t->request;
    bool tries_all;
    size_t count;
    if (kt_bench_open(&t->bench, err) < 0 || kt_configuration_check_names(&t->bench, err) < 0 ||
        plan(t, &tries_all, err) < 0 || kt_tune_journal_open(&t->journal, r->folder, err) < 0 ||
        kt_bench_start(&t->bench, t->tuning, err) < 0 ||
        kt_search_open(&t->search, &r->space, tries_all, r->seed, err) < 0)
        return -1;
    t->tuning->method = t->search.method;
    for (size_t i = 0; i < r->space.count; i++)
        t->tuning->compiled_parameters |=
            (uint64_t)kt_parameter_is_compiled(r, t->bench.cases->inspector.capture, i) << i;
    kt_log("trying %" PRIu64 " of %" PRIu64
           " configurations; after an interruption, the same command goes on",
           t->planned, kt_space_size(&r->space));
    if (run_search(t, err) < 0)
        return -1;
    size_t *ranked = kt_tuning_rank(t->tuning, &count);
    int status = ranked ? choose_winner(t, ranked, count, err) : kt_no_memory(err);
    free(ranked);
    return status < 0 ? -1 : note_doubts(t, err);
}

int kt_tune(const struct kt_tune_request *request, struct kt_tuning *tuning, struct kt_error *err)
{
    struct tuner t = { .request = request, .tuning = tuning, .bench.request = request };
    int status = tune(&t, err);
    kt_search_close(&t.search);
    kt_tune_journal_close(&t.journal);
    kt_bench_close(&t.bench);
    return status;
}
