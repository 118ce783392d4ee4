#include "tools/output/why_json.h"

#include "tools/analysis/cuda_errors.h"
#include "tools/output/describe.h"

static int put_launch(struct kt_json *json, const char *key, const struct kt_diagnosis *d,
                      const struct kt_launch_row *launch, struct kt_error *err)
{
    kt_json_object(json, key);
    kt_describe_launch(json, d->process, d->trace, launch);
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
    if (waited)
        kt_json_number(json, "pending_ms", (int64_t)(waited / KT_MILLISECOND));
    else
        kt_json_string(json, "pending_ms", NULL);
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
    kt_json_number(json, "argument", stale->argument);
    kt_json_number(json, "at", stale->offset);
    kt_json_address(json, "address", stale->address);
    kt_json_address(json, "allocation", stale->free.address);
    kt_json_number(json, "bytes", (int64_t)stale->free.bytes);
    kt_json_string(json, "call", kt_trace_call_name(d->trace, stale->free.call));
    kt_json_number(json, "after_launch", (int64_t)stale->free.after_launch);
    kt_json_end(json);
}

static const char *certainty_name(const struct kt_diagnosis *d)
{
    if (d->cause == KT_FAILURE_NONE)
        return NULL;
    return kt_certainty_names
        .items[kt_diagnosis_is_proven(d) ? KT_CERTAINTY_PROVEN : KT_CERTAINTY_SUSPECTED];
}

static int put_cause(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err)
{
    json->epoch = kt_trace_index(d->trace)->process.started;
    kt_json_string(json, "cause", kt_failure_kind_name(d->cause));
    kt_json_string(json, "certainty", certainty_name(d));
    kt_json_string(json, "error", d->error ? kt_status_text(d->error).text : NULL);
    kt_json_string(json, "note", d->finding ? d->finding->text : NULL);
    if (d->launch.id)
        return put_launch(json, "launch", d, &d->launch, err);
    kt_json_string(json, "launch", NULL);
    return 0;
}

int kt_why_json_process(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err)
{
    const struct kt_process *process = &kt_trace_index(d->trace)->process;
    bool live = d->process->running && process->ending == KT_ENDING_UNKNOWN;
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
    kt_json_number(json, "unchecked", (int64_t)d->unchecked);
    kt_json_array(json, "streams");
    KT_EACH (stream, d->pending.streams)
        if (put_stream(json, d, stream, err) < 0)
            return -1;
    kt_json_end(json);
    kt_json_array(json, "freed");
    KT_EACH (stale, d->stale)
        put_stale(json, d, stale);
    kt_json_end(json);
    kt_json_end(json);
    return 0;
}

int kt_why_json_cause(struct kt_json *json, const struct kt_diagnosis *d, const char *next,
                      struct kt_error *err)
{
    kt_json_end(json); /* the array of processes */
    int status = put_cause(json, d, err);
    kt_json_string(json, "next", next);
    kt_json_end(json);
    return status;
}
