#include "tracer/modes/digest.h"

#include <stdlib.h>

#include "common/cuda/symbols.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/modes/digest_pass.h"
#include "tracer/modes/watch.h"

static int prepare_context(struct kt_context *context, struct kt_error *err)
{
    struct kt_digest_pass *pass = context->mode_state = calloc(1, sizeof(*pass));
    return pass ? kt_digest_pass_init(pass, context, err) : kt_no_memory(err);
}

static bool before_launch(struct kt_capture_session *session)
{
    struct kt_error err;
    if (kt_digest_pass_begin(session->context->mode_state, session, &err) == 0)
        return true;
    kt_watch_stop();
    if (kt_tracer.active)
        kt_watch_refuse_launch(&session->launch, err.message);
    return false;
}

/* Sums the arguments of at most one word. A pointer counts as its offset in its allocation. Larger
 * arguments are structs, which are left out because their padding differs from run to run. */
static uint64_t sum_arguments(const struct kt_digest_pass *pass, const struct kt_kernel *kernel)
{
    uint64_t sum = 0;
    size_t next = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct kt_parameter parameter = kernel->parameters[i];
        uint64_t word = 0;
        if (parameter.size > sizeof(word))
            continue;
        memcpy(&word, pass->list.argument_bytes + parameter.offset, parameter.size);
        while (next < pass->list.pointers.count && pass->list.pointers.items[next].argument < i)
            next++;
        if (next < pass->list.pointers.count && pass->list.pointers.items[next].argument == i)
            word -= pass->list.allocations.items[pass->list.pointers.items[next].range].address;
        sum += kt_digest_term(word, i);
    }
    return sum;
}

static uint64_t key_of(struct kt_kernel_name_entry *entry)
{
    char *key = entry->fingerprint_key ? NULL : kt_symbol_key(entry->name.mangled);
    if (key)
        entry->fingerprint_key = kt_hash(key, strlen(key));
    free(key);
    return entry->fingerprint_key;
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    struct kt_digest_pass *pass = session->context->mode_state;
    const struct kt_launch *launch = &session->launch;
    enum kt_reading reading = kt_digest_pass_end(pass, session);
    struct kt_fingerprint row = { .id = launch->id,
                                  .kernel = key_of(launch->kernel->name_entry),
                                  .known = reading };
    (void)err;
    if (reading == KT_READING_TAKEN) {
        const uint64_t *sums = pass->report->sums;
        row.inputs = sums[KT_BEFORE] + sum_arguments(pass, launch->kernel);
        row.outputs = sums[KT_AFTER] - sums[KT_BEFORE];
    }
    kt_link_send(KT_RECORD_FINGERPRINT, &row, sizeof(row));
    return 0;
}

const struct kt_mode kt_digest_mode = {
    .prepare_context = prepare_context,
    .wants_more = kt_watch_is_running,
    .refuse_launch = kt_watch_refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = kt_watch_finish_launch,
    .is_complete = kt_watch_has_found,
};
