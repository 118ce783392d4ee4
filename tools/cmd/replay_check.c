#include "tools/cmd/replay_check.h"

#include <inttypes.h>

#include "common/config/option_values.h"
#include "common/store/check_file.h"
#include "replay/worker/check_target.h"
#include "tools/output/check_output.h"

static enum kt_exit exit_code_of(const struct kt_check_result *result)
{
    if (result->findings.count)
        return KT_EXIT_DIFFERENT;
    return result->summary.incomplete[0] ||
                   result->summary.launches == result->summary.unchecked_launches
               ? KT_EXIT_UNAVAILABLE
               : KT_EXIT_OK;
}

static void print_json(const struct kt_checked *checked)
{
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_json_array(&json, "findings");
    KT_EACH (finding, checked->result.findings) {
        const struct kt_check_side *launch, *other;
        kt_checked_launches(checked, finding, &launch, &other);
        kt_json_object(&json, NULL);
        kt_check_finding_json(&json, checked, finding);
        kt_check_launch_json(&json, "launch", launch);
        kt_check_launch_json(&json, "other_launch", other);
        kt_json_end(&json);
    }
    kt_json_end(&json);
    kt_check_json(&json, checked);
    kt_json_end(&json);
}

static int report(const struct kt_checked *checked, const struct kt_replay_check_request *request)
{
    enum kt_exit code = exit_code_of(&checked->result);
    struct kt_recorded_target found;
    if (request->as_json) {
        print_json(checked);
        return (int)code;
    }
    kt_check_print(checked, "", UINT64_MAX);
    if (code == KT_EXIT_OK)
        kt_check_print_all_clear(checked);
    if (kt_target_find_recorded(request->target, &found, &(struct kt_error){ 0 }) == 0 &&
        found.has_recording && found.operation != KT_NEVER)
        printf("This covers only launch %" PRIu64
               "; without an id, it covers the whole recording.\n",
               found.id);
    return (int)code;
}

int kt_replay_check(const struct kt_replay_check_request *request, struct kt_error *err)
{
    struct kt_check_query query = { .timeout =
                                        request->timeout ? request->timeout : KT_DEFAULT_TIMEOUT };
    struct kt_checked checked = { .is_wanted = true };
    struct kt_suppressions suppressions;
    int code = -1;
    if (kt_option_parse_checks(request->checks, &query.checks, err) < 0)
        return kt_error_wrap(err, "--check");
    if (!query.checks)
        return kt_fail(err, "--check: give some of races, bounds and init");
    if (kt_suppressions_read(&suppressions, request->suppressions, err) == 0 &&
        kt_check_target_read(request->target, query, &checked.result, err) == 0) {
        checked.suppressed = kt_suppressions_apply(&suppressions, &checked.result);
        code = report(&checked, request);
    }
    kt_suppressions_free(&suppressions);
    kt_check_result_clear(&checked.result);
    return code;
}
