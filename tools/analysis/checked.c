#include "tools/analysis/checked.h"

#include <stdio.h>

#include "common/format/run_layout.h"
#include "common/store/check_file.h"
#include "common/util/files.h"

void kt_checked_read(struct kt_checked *checked, const char *folder,
                     const struct kt_suppressions *suppressions)
{
    char path[PATH_MAX];
    struct kt_error err;
    *checked = (struct kt_checked){ 0 };
    if (kt_path(path, &err, "%s/" KT_CHECK_FILE, folder) == 0 && kt_is_file(path)) {
        checked->is_wanted = true;
        if (kt_check_file_read(path, &checked->result, &err) == 0) {
            checked->suppressed = kt_suppressions_apply(suppressions, &checked->result);
            return;
        }
        kt_check_result_clear(&checked->result);
    } else if (kt_path(path, &err, "%s/" KT_UNCHECKED_FILE, folder) == 0 && kt_is_file(path)) {
        checked->is_wanted = true;
        kt_error_set(
            &err, KT_EXIT_UNAVAILABLE,
            "'ktrace run' has not checked its recording; 'ktrace replay --check' does that too");
    }
    if (checked->is_wanted)
        snprintf(checked->result.summary.incomplete, sizeof(checked->result.summary.incomplete),
                 "%s", err.message);
}

const struct kt_check_finding *kt_checked_worst(const struct kt_checked *checked)
{
    const struct kt_check_finding *worst = NULL;
    KT_EACH (f, checked->result.findings)
        if (!worst || f->certainty > worst->certainty ||
            (f->certainty == worst->certainty && f->kind > worst->kind))
            worst = f;
    return worst;
}

void kt_checked_launches(const struct kt_checked *checked, const struct kt_check_finding *finding,
                         const struct kt_check_side **launch, const struct kt_check_side **other)
{
    *launch = *other = NULL;
    for (uint32_t i = 0; i < finding->side_count; i++) {
        const struct kt_check_side *side = &checked->result.sides.items[finding->first_side + i];
        if (side->operation == KT_OPERATION_LAUNCH) {
            *other = *launch;
            *launch = side;
        }
    }
}
