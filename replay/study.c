#include "replay/study.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cubin.h"
#include "common/map.h"

struct scratch {
    unsigned char before[KT_CHUNK_SIZE], after[KT_CHUNK_SIZE];
    struct kt_progress progress;
};

static void note_changes(struct kt_change *change, const struct scratch *s, uint64_t offset,
                         size_t size, size_t unit)
{
    size_t first = 0, end = size, count = 0;
    for (size_t i = 0; i < size; i++)
        count += s->before[i] != s->after[i];
    if (!count)
        return;
    while (s->before[first] == s->after[first])
        first++;
    while (s->before[end - 1] == s->after[end - 1])
        end--;
    if (!change->bytes)
        change->first = offset + first;
    change->last = offset + end - 1;
    change->bytes += count;
    for (size_t at = kt_round_down(first, unit);
         at < end && change->sample_count < KT_CHANGE_SAMPLES; at += unit) {
        if (memcmp(s->before + at, s->after + at, unit) == 0)
            continue;
        struct kt_sample *sample = &change->samples[change->sample_count++];
        sample->element = (offset + at) / unit;
        memcpy(sample->before, s->before + at, unit);
        memcpy(sample->after, s->after + at, unit);
    }
}

static int measure_change(struct kt_study *study, size_t buffer, struct scratch *s,
                          struct kt_error *err)
{
    struct kt_blob before = kt_capture_memory(study->capture, buffer, KT_BEFORE);
    struct kt_blob after = kt_capture_memory(study->capture, buffer, KT_AFTER);
    for (uint64_t i = 0; i < kt_chunk_count(before.size); i++) {
        uint64_t offset = i * KT_CHUNK_SIZE, size = kt_chunk_length(before.size, i);
        kt_progress_add(&s->progress, size);
        if (kt_digest_equal(before.digests[i], after.digests[i]))
            continue;
        if (kt_capture_file_read(study->file, &before, offset, s->before, size, err) < 0 ||
            kt_capture_file_read(study->file, &after, offset, s->after, size, err) < 0)
            return -1;
        note_changes(&study->changes[buffer], s, offset, size, kt_type_size(study->types[buffer]));
    }
    study->changed_bytes += study->changes[buffer].bytes;
    return 0;
}

static int measure_changes(struct kt_study *study, struct kt_error *err)
{
    const struct kt_capture *capture = study->capture;
    struct scratch *scratch = malloc(sizeof(*scratch));
    uint64_t total = 0;
    int status = 0;
    if (!scratch)
        return kt_no_memory(err);
    for (size_t i = 0; i < capture->buffers.count; i++)
        total += kt_capture_changed(capture, i) ? capture->buffers.items[i].size : 0;
    scratch->progress = kt_progress_begin("reading", total);
    for (size_t i = 0; status == 0 && i < capture->buffers.count; i++)
        if (kt_capture_changed(capture, i))
            status = measure_change(study, i, scratch, err);
    kt_progress_end(&scratch->progress);
    free(scratch);
    return status;
}

static bool has_initial_value(struct kt_blob blob, const struct kt_cubin_variable *variable)
{
    for (uint64_t i = 0; blob.size == variable->size && i < kt_chunk_count(blob.size); i++) {
        struct kt_digest initial = { 0 };
        if (variable->initial)
            initial =
                kt_digest_of(variable->initial + i * KT_CHUNK_SIZE, kt_chunk_length(blob.size, i));
        if (!kt_digest_equal(initial, blob.digests[i]))
            return false;
    }
    return blob.size == variable->size;
}

/* A variable that the loader puts addresses into never counts: it is restored, and they are
 * translated like any other pointer. */
static int find_unchanged_variables(struct kt_study *study, const struct kt_cubin *cubin,
                                    struct kt_error *err)
{
    const struct kt_capture *capture = study->capture;
    struct kt_map by_name = { 0 };
    KT_EACH (variable, cubin->variables) {
        struct kt_digest key = kt_hash_wide(variable->name, strlen(variable->name));
        struct kt_map_entry *entry = kt_map_put(&by_name, key.low, key.high);
        if (!entry) {
            kt_map_clear(&by_name);
            return kt_no_memory(err);
        }
        entry->pointer = variable;
    }
    KT_EACH (slot, cubin->slots)
        cubin->variables.items[slot->variable].size = 0;
    for (size_t i = 0; i < capture->buffers.count; i++) {
        if (capture->buffers.items[i].memory != KT_MEMORY_VARIABLE)
            continue;
        const char *name = capture->names.items[capture->buffers.items[i].name];
        struct kt_digest key = kt_hash_wide(name, strlen(name));
        const struct kt_cubin_variable *variable = kt_map_get(&by_name, key.low, key.high);
        study->as_loaded[i] =
            variable && has_initial_value(kt_capture_memory(capture, i, KT_BEFORE), variable);
    }
    kt_map_clear(&by_name);
    return 0;
}

static int read_cubin(struct kt_study *study, struct kt_error *err)
{
    struct kt_blob blob = kt_capture_cubin(study->capture);
    struct kt_cubin cubin;
    if (!blob.digests)
        return 0;
    if (kt_capture_file_load(study->file, &blob, &study->cubin, err) < 0)
        return -1;
    int status = kt_cubin_read(&cubin, study->cubin, blob.size, err) < 0
                     ? kt_within(err, "cannot read '%s'", kt_capture_file_path(study->file))
                     : find_unchanged_variables(study, &cubin, err);
    kt_cubin_free(&cubin);
    return status;
}

static void explain_no_output(struct kt_study *study)
{
    const struct kt_capture *capture = study->capture;
    const struct kt_capture_info *info = &capture->info;
    const struct kt_gap *gap = kt_capture_gap(capture, KT_GAP_OUTPUTS);
    gap = gap ? gap : kt_capture_gap(capture, KT_GAP_INPUTS);
    char *text = study->no_output;
    if (gap)
        snprintf(text, sizeof(study->no_output), "no output was recorded: %s", gap->text);
    else if (info->outcome == KT_OUTCOME_FAULTED || info->outcome == KT_OUTCOME_REJECTED)
        snprintf(text, sizeof(study->no_output),
                 "no output was recorded: the application's launch failed with %s",
                 info->error_name);
    else if (info->outcome != KT_OUTCOME_FINISHED ||
             (capture->buffers.count && capture->buffers.items[0].after == KT_ABSENT))
        snprintf(text, sizeof(study->no_output),
                 "no output was recorded: the capture ends where the kernel starts");
}

int kt_study_open(struct kt_study *study, const char *path, struct kt_error *err)
{
    *study = (struct kt_study){ 0 };
    if (kt_capture_file_open(path, &study->file, err) < 0)
        return -1;
    const struct kt_capture *capture = study->capture = kt_capture_file_capture(study->file);
    size_t count = capture->buffers.count + 1;
    if (kt_name_parse(&study->name, kt_capture_kernel(capture)) < 0 ||
        !(study->types = calloc(count, sizeof(*study->types))) ||
        !(study->changes = calloc(count, sizeof(*study->changes))) ||
        !(study->as_loaded = calloc(count, sizeof(*study->as_loaded))))
        return kt_no_memory(err);
    kt_signature_buffer_types(&study->name, capture, study->types);
    explain_no_output(study);
    return read_cubin(study, err) < 0 ? -1 : measure_changes(study, err);
}

void kt_study_close(struct kt_study *study)
{
    kt_capture_file_close(study->file);
    kt_name_free(&study->name);
    free(study->cubin);
    free(study->types);
    free(study->changes);
    free(study->as_loaded);
}
