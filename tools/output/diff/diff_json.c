#include "tools/output/diff/diff_json.h"

#include "tools/output/describe.h"
#include "tools/output/rank_output.h"

static void put_launch(struct kt_json *json, const char *key, const struct kt_diff_launch *found)
{
    if (!found->launch.id) {
        kt_json_string(json, key, NULL);
        return;
    }
    json->epoch = kt_trace_index(found->trace)->process.started;
    kt_json_object(json, key);
    kt_describe_launch(json, found->process, found->trace, &found->launch);
    kt_json_end(json);
}

void kt_diff_json_runs(const struct kt_run_diff *diff)
{
    struct kt_json json = { .out = stdout };
    const struct kt_diff_launch *first = &diff->sides[0], *second = &diff->sides[1];
    kt_json_object(&json, NULL);
    kt_json_string(&json, "difference", kt_divergence_name(diff->divergence));
    kt_json_number(&json, "compared", (int64_t)diff->counts.compared);
    kt_json_number(&json, "unchecked", (int64_t)diff->counts.unchecked);
    /* When the first run has ended, the second run's launch is given as `launch`. */
    put_launch(&json, "launch", first->id ? first : second);
    put_launch(&json, "other_launch", first->id ? second : first);
    kt_json_number(&json, "undecided", (int64_t)diff->counts.undecided);
    put_launch(&json, "first_undecided", &diff->counts.first_undecided);
    kt_json_array(&json, "later");
    KT_EACH (launch, diff->later)
        put_launch(&json, NULL, launch);
    kt_json_end(&json);
    kt_json_number(&json, "later_inputs", (int64_t)diff->later_inputs);
    kt_json_number(&json, "later_unchecked", (int64_t)diff->later_unchecked);
    put_launch(&json, "stopped_at", &diff->stop);
    kt_rank_groups_json(&json, &diff->job);
    kt_json_string(&json, "reason", diff->incomparable);
    kt_json_strings(&json, "notes", &diff->notes);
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
