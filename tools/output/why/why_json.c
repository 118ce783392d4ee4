#include "tools/output/why/why_json.h"

#include "tools/analysis/cuda_errors.h"
#include "tools/output/check_output.h"
#include "tools/output/describe.h"
#include "tools/output/rank_output.h"
#include "tools/output/where_output.h"

static int put_launch(struct kt_json *json, const char *key, const struct kt_diagnosis *d,
                      const struct kt_launch_row *launch, struct kt_error *err)
{
    kt_json_object(json, key);
    kt_describe_launch(json, d->process, d->trace, launch);
    if (key)
        kt_where_json_stack(json, kt_launch_where(d->trace, launch));
    if (kt_describe_traced_arguments(json, d->trace, launch, err) < 0)
        return -1;
    kt_json_end(json);
    return 0;
}

static int put_stream(struct kt_json *json, const struct kt_diagnosis *d,
                      const struct kt_pending_stream *stream, struct kt_error *err)
{
    struct kt_launch_row launch;
    uint64_t row = stream->first_row, waited = kt_diagnosis_pending_time(d, stream);
    int found;
    kt_json_object(json, NULL);
    kt_json_number(json, "stream", stream->stream);
    kt_json_number(json, "device", stream->device);
    kt_json_number_or_null(json, "pending_ms", waited != 0, waited / KT_MILLISECOND);
    kt_json_array(json, "launches");
    while ((found = kt_pending_launches_next(&d->pending, d->trace, stream, &row, &launch, err)) >
               0 &&
           !ferror(json->out))
        if (put_launch(json, NULL, d, &launch, err) < 0)
            return -1;
    kt_json_end(json);
    kt_json_end(json);
    return found < 0 ? -1 : 0;
}

static void put_failure(struct kt_json *json, const struct kt_diagnosis *d)
{
    const struct kt_call *call = &d->pending.failure;
    if (!call->status) {
        kt_json_string(json, "failure", NULL);
        return;
    }
    kt_json_object(json, "failure");
    kt_json_string(json, "call", kt_trace_call_name(d->trace, call->call));
    kt_json_number(json, "status", call->status);
    kt_json_string(json, "error", kt_status_text(call->status).text);
    kt_json_end(json);
}

static void put_stale(struct kt_json *json, const struct kt_diagnosis *d,
                      const struct kt_stale_pointer *stale)
{
    kt_json_object(json, NULL);
    kt_json_number(json, "id", (int64_t)stale->launch.id);
    kt_json_number(json, "argument", stale->pointer.argument);
    kt_json_number(json, "at", stale->pointer.offset);
    kt_json_address(json, "address", stale->pointer.address);
    kt_json_address(json, "allocation", stale->free.address);
    kt_json_number(json, "bytes", (int64_t)stale->free.bytes);
    kt_json_string(json, "call", kt_trace_call_name(d->trace, stale->free.call));
    kt_json_number(json, "after_launch", (int64_t)stale->free.after_launch);
    kt_json_string(json, "when", kt_was_freed_under_launch(stale) ? "during" : "before");
    kt_json_end(json);
}

static const char *certainty_name(const struct kt_diagnosis *d)
{
    if (d->cause <= KT_FAILURE_UNKNOWN)
        return NULL;
    return kt_certainty_names
        .items[kt_diagnosis_is_proven(d) ? KT_CERTAINTY_PROVEN : KT_CERTAINTY_SUSPECTED];
}

/* `row` is empty if the trace has lost it, and then only the id is given. */
static void put_named_launch(struct kt_json *json, const char *key, const struct kt_diagnosis *d,
                             uint64_t id, const struct kt_launch_row *row)
{
    if (!id) {
        kt_json_string(json, key, NULL);
        return;
    }
    kt_json_object(json, key);
    if (row->id)
        kt_describe_launch(json, d->process, d->trace, row);
    else
        kt_json_number(json, "id", (int64_t)id);
    kt_json_end(json);
}

static void put_side(struct kt_json *json, const char *key, const struct kt_diagnosis *d,
                     const struct kt_check_side *side)
{
    struct kt_launch_row row = { 0 };
    if (side && kt_trace_find_launch(d->trace, side->launch, &row, &(struct kt_error){ 0 }) >= 0 &&
        row.id)
        put_named_launch(json, key, d, row.id, &row);
    else
        kt_check_launch_json(json, key, side);
}

static void put_findings(struct kt_json *json, const struct kt_diagnosis *d)
{
    kt_json_array(json, "findings");
    KT_EACH (item, d->observations) {
        const struct kt_finding_row *finding = &item->finding;
        kt_json_object(json, NULL);
        kt_json_string(json, "kind", kt_finding_names.items[finding->kind]);
        kt_json_string(json, "certainty", kt_certainty_names.items[finding->certainty]);
        put_named_launch(json, "launch", d, finding->launch, &item->launch);
        put_named_launch(json, "other_launch", d, finding->other_launch, &item->other_launch);
        kt_json_string(json, "text", finding->text);
        kt_json_end(json);
    }
    KT_EACH (finding, d->checked.result.findings) {
        const struct kt_check_side *launch, *other;
        kt_checked_launches(&d->checked, finding, &launch, &other);
        kt_json_object(json, NULL);
        kt_check_finding_json(json, &d->checked, finding);
        put_side(json, "launch", d, launch);
        put_side(json, "other_launch", d, other);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static int put_cause(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err)
{
    json->epoch = kt_trace_index(d->trace)->process.started;
    kt_json_string(json, "cause", kt_failure_kind_name(d->cause));
    kt_json_string(json, "certainty", certainty_name(d));
    kt_json_string(json, "error", d->error ? kt_status_text(d->error).text : NULL);
    bool about_values = d->observed && kt_finding_value_name(d->observed->finding.kind);
    kt_json_string(json, "note", about_values ? d->observed->finding.text : NULL);
    kt_json_string(json, "incomplete", kt_blind_spot_text(d->blind_spot));
    put_findings(json, d);
    kt_check_json(json, &d->checked);
    kt_json_array(json, "freed");
    KT_EACH (stale, d->stale)
        put_stale(json, d, stale);
    kt_json_end(json);
    if (d->launch.id)
        return put_launch(json, "launch", d, &d->launch, err);
    kt_json_string(json, "launch", NULL);
    return 0;
}

int kt_why_json_process(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err)
{
    const struct kt_process *process = &kt_trace_index(d->trace)->process;
    bool live = kt_diagnosis_is_live(d);
    if (!json->depth) {
        kt_json_object(json, NULL);
        kt_json_array(json, "processes");
    }
    kt_json_object(json, NULL);
    kt_json_string(json, "process", d->process->name);
    kt_json_string(json, "command", process->command);
    kt_json_string(json, "ending", live ? "running" : kt_ending_names.items[process->ending]);
    if (put_cause(json, d, err) < 0)
        return -1;
    put_failure(json, d);
    kt_json_number(json, "unfinished", (int64_t)d->pending.count);
    kt_json_number(json, "unchecked", (int64_t)d->stale.unchecked);
    kt_json_number(json, "dropped", (int64_t)process->dropped);
    kt_json_number(json, "slow", (int64_t)d->observations.slow);
    kt_json_number(json, "unwatched", (int64_t)d->unwatched);
    kt_json_bool(json, "race_hidden", kt_trace_index(d->trace)->overlaps.count > 0);
    kt_json_strings(json, "notes", &kt_trace_index(d->trace)->remarks);
    kt_json_array(json, "may_have_moved");
    for (enum kt_memory memory = 0; memory < kt_memory_names.count; memory++)
        if (kt_diagnosis_may_have_moved(d, memory))
            kt_json_string(json, NULL, kt_memory_names.items[memory]);
    kt_json_end(json);
    kt_json_number(json, "unfinished_conditionals", (int64_t)d->pending.conditional_count);
    kt_json_array(json, "conditionals");
    KT_EACH (node, d->pending.conditionals) {
        kt_json_object(json, NULL);
        kt_json_number(json, "stream", node->call.stream);
        kt_json_number(json, "graph_node", node->call.graph_node);
        kt_json_number(json, "after_launch", (int64_t)node->after_launch);
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_json_array(json, "streams");
    KT_EACH (stream, d->pending.streams)
        if (put_stream(json, d, stream, err) < 0)
            return -1;
    kt_json_end(json);
    kt_json_end(json);
    return 0;
}

int kt_why_json_cause(struct kt_json *json, const struct kt_run_diagnosis *run,
                      const struct kt_why_next *next, struct kt_error *err)
{
    kt_json_end(json); /* the array of processes */
    int status = put_cause(json, &run->worst, err);
    kt_json_number(json, "unwatched", (int64_t)run->unwatched);
    kt_json_bool(json, "race_hidden", run->race_hidden);
    kt_rank_groups_json(json, &run->job);
    kt_json_strings(json, "unreadable", &run->unreadable);
    kt_json_string(json, "next", next->command);
    kt_json_string(json, "caveat", next->caveat);
    kt_json_end(json);
    return status;
}
