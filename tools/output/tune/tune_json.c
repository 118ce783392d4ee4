/* A search's results as ktrace's JSON, and in the T4 format that Kernel Tuner and others share. */
#include <stdlib.h>
#include <time.h>

#include "tools/output/json.h"
#include "tools/output/tune/tune_output.h"

static void put_real(struct kt_json *json, const char *key, bool is_known, double number)
{
    if (is_known)
        kt_json_value(json, key, KT_F32, &(float){ (float)number });
    else
        kt_json_string(json, key, NULL);
}

static void put_configuration(struct kt_json *json, const char *key, const struct kt_space *space,
                              uint64_t configuration)
{
    kt_json_object(json, key);
    for (size_t i = 0; i < space->count; i++) {
        const char *value = kt_space_value(space, configuration, i);
        if (space->items[i].is_numeric)
            kt_json_number(json, space->items[i].name, strtoll(value, NULL, 10));
        else
            kt_json_string(json, space->items[i].name, value);
    }
    kt_json_end(json);
}

static void put_best(struct kt_json *json, const struct kt_tune_view *view)
{
    const struct kt_tuning *tuning = view->tuning;
    const struct kt_contest *contest = &tuning->winner.contest;
    if (!tuning->has_winner) {
        kt_json_string(json, "best", NULL);
        return;
    }
    kt_json_object(json, "best");
    put_configuration(json, "parameters", &view->request->space,
                      tuning->results.items[tuning->winner.result].configuration);
    put_real(json, "speedup", true, contest->recorded_time.median / contest->time.median);
    put_real(json, "time_us", true, contest->time.median);
    put_real(json, "recorded_time_us", true, contest->recorded_time.median);
    kt_json_bool(json, "is_clear_gain", kt_tuning_has_gain(tuning));
    kt_json_string(json, "command", view->command);
    kt_json_end(json);
}

void kt_tune_print_json(const struct kt_tune_view *view)
{
    const struct kt_tuning *tuning = view->tuning;
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_json_string(&json, "label", tuning->kernel);
    kt_json_string(&json, "search", kt_search_method_names[tuning->method]);
    kt_json_number(&json, "configurations", (int64_t)kt_space_size(&view->request->space));
    kt_json_number(&json, "excluded", (int64_t)tuning->excluded);
    kt_json_number(&json, "captures", (int64_t)tuning->searched_cases);
    kt_json_number(&json, "held_back", (int64_t)tuning->held_back_cases);
    put_real(&json, "recorded_time_us", true, tuning->recorded_microseconds);
    put_best(&json, view);
    kt_json_array(&json, "results");
    KT_EACH (r, tuning->results) {
        const struct kt_measurement *m = &r->measurement;
        kt_json_object(&json, NULL);
        put_configuration(&json, "parameters", &view->request->space, r->configuration);
        kt_json_string(&json, "outcome", kt_tune_outcome_name(m->outcome));
        kt_json_string(&json, "reason", m->reason[0] ? m->reason : NULL);
        put_real(&json, "time_us", kt_measurement_is_right(m), m->microseconds);
        kt_json_bool(&json, "stopped_early", m->has_stopped_early);
        kt_json_bool(&json, "resumed", r->is_resumed);
        put_real(&json, "compile_seconds", true, r->compile_seconds);
        put_real(&json, "trial_seconds", true, r->trial_seconds);
        kt_json_end(&json);
    }
    kt_json_end(&json);
    kt_json_strings(&json, "notes", &tuning->notes);
    kt_json_end(&json);
}

/* T4's times are in milliseconds. */
static void put_t4_result(struct kt_json *json, const struct kt_space *space,
                          const struct kt_tune_result *r)
{
    static const char *const invalidities[KT_TUNE_OUTCOMES] = {
        [KT_VERDICT_SAME] = "correct",          [KT_VERDICT_CLOSE] = "correct",
        [KT_VERDICT_DIFFERS] = "correctness",   [KT_VERDICT_FAULT] = "runtime",
        [KT_VERDICT_HANG] = "timeout",          [KT_VERDICT_UNCHECKED] = "correctness",
        [KT_TUNE_DOES_NOT_COMPILE] = "compile", [KT_TUNE_CANNOT_RUN] = "runtime",
    };
    bool is_right = kt_measurement_is_right(&r->measurement);
    char timestamp[32];
    strftime(timestamp, sizeof(timestamp), "%FT%TZ",
             gmtime_r(&(time_t){ (time_t)(r->time / KT_SECOND) }, &(struct tm){ 0 }));
    kt_json_object(json, NULL);
    kt_json_string(json, "timestamp", timestamp);
    put_configuration(json, "configuration", space, r->configuration);
    kt_json_object(json, "times");
    put_real(json, "compilation_time", true, 1e3 * r->compile_seconds);
    put_real(json, "framework", true, 1e3 * r->trial_seconds);
    kt_json_end(json);
    kt_json_string(json, "invalidity", invalidities[r->measurement.outcome]);
    kt_json_number(json, "correctness", is_right);
    kt_json_array(json, "objectives");
    kt_json_string(json, NULL, "time");
    kt_json_end(json);
    kt_json_array(json, "measurements");
    if (is_right) {
        kt_json_object(json, NULL);
        kt_json_string(json, "name", "time");
        put_real(json, "value", true, r->measurement.microseconds / 1e3);
        kt_json_string(json, "unit", "ms");
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_json_end(json);
}

int kt_tune_write_t4(FILE *out, const void *what, struct kt_error *err)
{
    const struct kt_tune_view *view = what;
    struct kt_json json = { .out = out };
    (void)err;
    kt_json_object(&json, NULL);
    kt_json_string(&json, "schema_version", "1.0.0");
    kt_json_array(&json, "results");
    KT_EACH (r, view->tuning->results)
        put_t4_result(&json, &view->request->space, r);
    kt_json_end(&json);
    kt_json_end(&json);
    return 0;
}
