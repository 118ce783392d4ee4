#include "common/read/inspector.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"

static void note_changes(struct kt_change *change, const unsigned char *before,
                         const unsigned char *after, uint64_t offset, size_t size,
                         enum kt_type type)
{
    size_t unit = kt_type_size(type), first = 0, end = size, count = 0;
    for (size_t i = 0; i < size; i++)
        count += before[i] != after[i];
    if (!count)
        return;
    while (before[first] == after[first])
        first++;
    while (before[end - 1] == after[end - 1])
        end--;
    if (!change->bytes)
        change->first = offset + first;
    change->last = offset + end - 1;
    change->bytes += count;
    for (size_t at = kt_round_down(first, unit);
         at < end && change->sample_count < KT_CHANGE_SAMPLES; at += unit) {
        if (memcmp(before + at, after + at, unit) == 0)
            continue;
        struct kt_sample *sample = &change->samples[change->sample_count++];
        sample->element = (offset + at) / unit;
        memcpy(sample->before, before + at, unit);
        memcpy(sample->after, after + at, unit);
    }
}

int kt_inspector_change(const struct kt_inspector *study, const struct kt_view *view,
                        struct kt_change *change, struct kt_error *err)
{
    *change = (struct kt_change){ 0 };
    if (!kt_capture_changed(study->capture, view->region))
        return 0;
    struct kt_blob before = kt_capture_memory(study->capture, view->region, KT_BEFORE);
    struct kt_blob after = kt_capture_memory(study->capture, view->region, KT_AFTER);
    uint64_t unit = kt_type_size(view->type), end = view->offset + view->count * unit;
    struct kt_progress progress = kt_progress_begin("reading", end - view->offset);
    unsigned char *old = malloc(2 * KT_CHUNK_SIZE);
    int status = old ? 0 : kt_no_memory(err);
    for (uint64_t at = view->offset, size; status == 0 && at < end; at += size) {
        uint64_t i = at / KT_CHUNK_SIZE, start = i * KT_CHUNK_SIZE,
                 length = kt_chunk_length(before.size, i);
        unsigned char *now = old + KT_CHUNK_SIZE;
        size = kt_min(start + length, end) - at;
        kt_progress_add(&progress, size);
        if (kt_digest_equal(before.digests[i], after.digests[i]))
            continue;
        if (kt_capture_file_read(study->file, &before, start, old, length, err) < 0 ||
            kt_capture_file_read(study->file, &after, start, now, length, err) < 0)
            status = -1;
        else
            note_changes(change, old + (at - start), now + (at - start), at - view->offset, size,
                         view->type);
    }
    kt_progress_end(&progress);
    free(old);
    return status;
}

struct kt_view kt_inspector_whole(const struct kt_inspector *study, size_t buffer)
{
    enum kt_type type = study->types[buffer];
    return (struct kt_view){ buffer, 0,
                             study->capture->buffers.items[buffer].size / kt_type_size(type),
                             type };
}

static int measure_changes(struct kt_inspector *study, struct kt_error *err)
{
    study->changed_bytes = 0;
    for (size_t i = 0; i < study->capture->buffers.count; i++) {
        struct kt_view whole = kt_inspector_whole(study, i);
        if (kt_inspector_change(study, &whole, &study->changes[i], err) < 0)
            return -1;
        study->changed_bytes += study->changes[i].bytes;
    }
    return 0;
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
int kt_inspector_borrow_cubin(struct kt_inspector *study, void *image, const struct kt_cubin *cubin,
                              struct kt_error *err)
{
    const struct kt_capture *capture = study->capture;
    struct kt_map by_name = { 0 };
    study->cubin = image;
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

static int read_cubin(struct kt_inspector *study, struct kt_error *err)
{
    struct kt_blob blob = kt_capture_cubin(study->capture);
    struct kt_cubin cubin;
    if (!blob.digests)
        return 0;
    if (kt_capture_file_load(study->file, &blob, &study->cubin, err) < 0)
        return -1;
    int status = kt_cubin_read(&cubin, study->cubin, blob.size, err) < 0
                     ? kt_error_wrap(err, "cannot read '%s'", kt_capture_file_path(study->file))
                     : kt_inspector_borrow_cubin(study, study->cubin, &cubin, err);
    kt_cubin_free(&cubin);
    return status;
}

static void explain_no_output(struct kt_inspector *study)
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

int kt_inspector_skim(struct kt_inspector *study, struct kt_capture_file *file,
                      struct kt_error *err)
{
    *study = (struct kt_inspector){ .file = file };
    const struct kt_capture *capture = study->capture = kt_capture_file_capture(study->file);
    size_t count = capture->buffers.count + 1;
    if (kt_name_parse(&study->name, kt_capture_kernel(capture)) < 0 ||
        !(study->types = calloc(count, sizeof(*study->types))) ||
        !(study->changes = calloc(count, sizeof(*study->changes))) ||
        !(study->declared_types = calloc(count, sizeof(*study->declared_types))) ||
        !(study->labels = calloc(count, sizeof(*study->labels))) ||
        !(study->as_loaded = calloc(count, sizeof(*study->as_loaded))))
        return kt_no_memory(err);
    kt_signature_buffer_types(&study->name, capture, study->types);
    explain_no_output(study);
    for (size_t i = 0; i < capture->buffers.count; i++)
        study->changed_bytes += kt_capture_changed(capture, i);
    return kt_inspector_declare(study, &(struct kt_declaration){ 0 }, err);
}

int kt_inspector_adopt(struct kt_inspector *study, struct kt_capture_file *file,
                       struct kt_error *err)
{
    return kt_inspector_skim(study, file, err) < 0 || read_cubin(study, err) < 0
               ? -1
               : measure_changes(study, err);
}

int kt_inspector_open(struct kt_inspector *study, const char *path, struct kt_error *err)
{
    struct kt_capture_file *file;
    *study = (struct kt_inspector){ 0 };
    return kt_capture_file_open(path, &file, err) < 0 ? -1 : kt_inspector_adopt(study, file, err);
}

void kt_inspector_close(struct kt_inspector *study)
{
    for (size_t i = 0; study->labels && i < study->capture->buffers.count; i++)
        free(study->labels[i]);
    free(study->labels);
    free(study->declared_types);
    free(study->pointers.items);
    kt_declaration_free(&study->declaration);
    kt_capture_file_close(study->file);
    kt_name_free(&study->name);
    free(study->cubin);
    free(study->types);
    free(study->changes);
    free(study->as_loaded);
}
