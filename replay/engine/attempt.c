#include "replay/engine/attempt.h"

#include <stdlib.h>

enum kt_attempt_status kt_attempt(struct kt_session *session, const struct kt_code *code,
                                  uint64_t timeout, const struct kt_compare_options *compare,
                                  struct kt_attempt *attempt, struct kt_error *err)
{
    *attempt = (struct kt_attempt){ 0 };
    if (kt_session_load_code(session, code, err) < 0)
        return err->exit_code == KT_EXIT_BAD_INPUT ? KT_ATTEMPT_DOES_NOT_FIT
                                                   : KT_ATTEMPT_DOES_NOT_LOAD;
    if (kt_session_restore(session, err) < 0)
        return KT_ATTEMPT_FAILED;
    if (kt_session_run(session, timeout, &attempt->run, err) < 0)
        return KT_ATTEMPT_REFUSED;
    if (!attempt->run.error && kt_session_compare(session, compare, &attempt->memory, err) < 0)
        return KT_ATTEMPT_FAILED;
    return KT_ATTEMPT_RAN;
}

int kt_outputs_add(struct kt_outputs *outputs, uint64_t fingerprint, struct kt_error *err)
{
    uint64_t *slot = KT_PUSH(*outputs);
    if (!slot)
        return kt_no_memory(err);
    *slot = fingerprint;
    return 0;
}

uint64_t kt_outputs_distinct(struct kt_outputs *outputs)
{
    uint64_t distinct = 0;
    if (outputs->count)
        qsort(outputs->items, outputs->count, sizeof(*outputs->items), kt_by_number);
    for (size_t i = 0; i < outputs->count; i++)
        if (!i || outputs->items[i] != outputs->items[i - 1])
            distinct++;
    return distinct;
}
