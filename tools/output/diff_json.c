#include "tools/output/diff_json.h"

#include "tools/output/describe.h"

static void put_side(struct kt_json *json, const char *key, const struct kt_diff_side *side)
{
    if (!side->launch.id) {
        kt_json_string(json, key, NULL);
        return;
    }
    json->epoch = kt_trace_index(side->trace)->process.started;
    kt_json_object(json, key);
    kt_describe_launch(json, side->process, side->trace, &side->launch);
    kt_json_end(json);
}

void kt_diff_json_runs(const struct kt_run_diff *diff)
{
    struct kt_json json = { .out = stdout };
    const struct kt_diff_side *first = &diff->sides[0], *second = &diff->sides[1];
    kt_json_object(&json, NULL);
    kt_json_string(&json, "difference", kt_divergence_name(diff->divergence));
    kt_json_number(&json, "compared", (int64_t)diff->compared);
    kt_json_number(&json, "unchecked", (int64_t)diff->unchecked);
    /* When the first run has ended, the second run's launch is given as `launch`. */
    put_side(&json, "launch", first->id ? first : second);
    put_side(&json, "other_launch", first->id ? second : first);
    kt_json_end(&json);
}

void kt_diff_json_captures(const struct kt_capture_diff *diff)
{
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_json_array(&json, "differences");
    KT_EACH (difference, *diff) {
        kt_json_object(&json, NULL);
        kt_json_string(&json, "what", difference->what);
        if (difference->index != KT_NO_INDEX)
            kt_json_number(&json, "index", difference->index);
        kt_json_string(&json, "text", difference->text);
        kt_json_end(&json);
    }
    kt_json_end(&json);
    kt_json_end(&json);
}
