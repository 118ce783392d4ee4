#include "common/read/tensor_changes.h"

#include <stdlib.h>

#define OVERLAP_LIMIT 1024       /* how often, on average, an element may be repeated */
#define STRETCH_GAP (4 * KT_KIB) /* more unchanged bytes than this end a stretch */

/* `sorted` is `tensor` in memory order, and the elements are those from its element `first` on. */
static void count_changes(struct kt_tensor_summary *summary, const struct kt_tensor_row *tensor,
                          const struct kt_tensor_row *sorted, uint64_t first, uint64_t count,
                          const unsigned char *before, const unsigned char *after)
{
    size_t unit = tensor->element_size;
    if (memcmp(before, after, count * unit) == 0)
        return;
    for (uint64_t i = 0; i < count; i++) {
        if (memcmp(before + i * unit, after + i * unit, unit) == 0)
            continue;
        summary->changed++;
        if (summary->sample_count == KT_CHANGE_SAMPLES)
            continue;
        struct kt_element_sample *sample = &summary->samples[summary->sample_count];
        memcpy(sample->before, before + i * unit, unit);
        memcpy(sample->after, after + i * unit, unit);
        if (kt_tensor_index_of(tensor, kt_tensor_element_address(sorted, first + i), sample->index))
            summary->sample_count++;
    }
}

static int measure(const struct kt_inspector *inspector, const struct kt_tensor_row *tensor,
                   const struct kt_tensor_row *sorted, struct kt_tensor_summary *summary,
                   struct kt_error *err)
{
    enum kt_type type = kt_tensor_element_form(tensor).type;
    size_t phases = kt_tensor_may_have_changed(inspector->capture, tensor) ? 2 : 1;
    struct kt_gatherer gatherers[2] = {
        { .file = inspector->file, .tensor = *sorted, .phase = KT_BEFORE, .omits_dropped = true },
        { .file = inspector->file, .tensor = *sorted, .phase = KT_AFTER, .omits_dropped = true },
    };
    uint64_t total = kt_tensor_element_count(sorted), unit = tensor->element_size;
    struct kt_progress progress = kt_progress_begin("reading", total * unit);
    unsigned char *bytes = malloc(2 * KT_CHUNK_SIZE);
    int status = bytes ? 0 : kt_no_memory(err);
    for (uint64_t at = 0, count; status == 0 && at < total; at += count) {
        count = kt_min(total - at, KT_CHUNK_SIZE / unit);
        for (size_t i = 0; status == 0 && i < phases; i++) {
            status = kt_gather(&gatherers[i], at, count, bytes + i * KT_CHUNK_SIZE, err);
            if (status == 0)
                kt_statistics_add(&summary->statistics[i], type, bytes + i * KT_CHUNK_SIZE,
                                  gatherers[i].gathered / kt_type_size(type));
        }
        /* Only unchanged chunks are dropped, so both phases lack the same elements. The others no
         * longer tell their indexes, so they give no samples. */
        if (status == 0 && phases == 2) {
            size_t samples = summary->sample_count;
            uint64_t kept = kt_min(gatherers[0].gathered, gatherers[1].gathered) / unit;
            count_changes(summary, tensor, sorted, at, kept, bytes, bytes + KT_CHUNK_SIZE);
            if (kept < count)
                summary->sample_count = samples;
        }
        kt_progress_add(&progress, count * unit);
    }
    if (phases == 1)
        summary->statistics[KT_AFTER] = summary->statistics[KT_BEFORE];
    kt_progress_end(&progress);
    kt_gatherer_clear(&gatherers[KT_BEFORE]);
    kt_gatherer_clear(&gatherers[KT_AFTER]);
    free(bytes);
    return status;
}

/* Memory order reads each chunk once, and each element of an expanded tensor only once. */
int kt_tensor_summarize(const struct kt_inspector *inspector, const struct kt_tensor_row *tensor,
                        struct kt_tensor_summary *summary, struct kt_error *err)
{
    struct kt_tensor_row sorted = kt_tensor_in_memory_order(tensor);
    uint64_t distinct = kt_tensor_element_count(&sorted);
    uint64_t repeats = kt_tensor_element_count(tensor) / distinct;
    *summary = (struct kt_tensor_summary){ 0 };
    if (kt_tensor_buffer(inspector->capture, tensor) < 0 ||
        distinct / OVERLAP_LIMIT > kt_tensor_span(tensor) / tensor->element_size)
        return 0;
    if (measure(inspector, tensor, &sorted, summary, err) < 0)
        return -1;
    summary->measured = true;
    summary->changed *= repeats;
    for (size_t i = 0; i < KT_COUNT(summary->statistics); i++) {
        summary->statistics[i].numbers *= repeats;
        summary->statistics[i].nans *= repeats;
    }
    return 0;
}

/* Memory in which no tensor starts or ends. */
struct zone {
    uint64_t start, end;
    enum { NO_TENSOR, SOME_ELEMENTS, ALL_ELEMENTS } holds;
};

struct search {
    const struct kt_inspector *inspector;
    struct kt_outside_changes *changes;
    size_t buffer;
    struct zone zone;
    /* The stretch that is growing, if it has any changed bytes. It lies in that zone. */
    uint64_t start, end, changed_bytes;
    bool out_of_memory;
};

static struct zone zone_at(const struct search *s, uint64_t address)
{
    const struct kt_buffer *buffer = &s->inspector->capture->buffers.items[s->buffer];
    struct zone zone = { buffer->address, buffer->address + buffer->size, NO_TENSOR };
    KT_EACH (tensor, s->inspector->operation.tensors) {
        uint64_t edges[] = { tensor->address, tensor->address + kt_tensor_span(tensor) };
        for (size_t i = 0; i < KT_COUNT(edges); i++)
            if (edges[i] <= address)
                zone.start = kt_max(zone.start, edges[i]);
            else
                zone.end = kt_min(zone.end, edges[i]);
        if (zone.holds != ALL_ELEMENTS && kt_tensor_spans(tensor, address)) {
            struct kt_tensor_row sorted = kt_tensor_in_memory_order(tensor);
            zone.holds = kt_tensor_is_contiguous(&sorted) ? ALL_ELEMENTS : SOME_ELEMENTS;
        }
    }
    return zone;
}

/* Returns the last pointer that leads into the zone, but to no tensor's element, at or below the
 * stretch's first change. */
static const struct kt_pointer *pointer_to_stretch(const struct search *s, uint64_t base)
{
    const struct kt_operation *operation = &s->inspector->operation;
    const struct kt_pointer *found = NULL;
    KT_EACH (pointer, s->inspector->pointers)
        if (pointer->buffer == s->buffer && base + pointer->offset >= s->zone.start &&
            base + pointer->offset <= s->start && (!found || pointer->offset > found->offset) &&
            !kt_tensor_holding(operation->tensors.items, operation->tensors.count,
                               base + pointer->offset))
            found = pointer;
    return found;
}

static void end_stretch(struct search *s)
{
    const struct kt_buffer *buffer = &s->inspector->capture->buffers.items[s->buffer];
    const struct kt_operation *operation = &s->inspector->operation;
    struct kt_stretch stretch = { .buffer = s->buffer, .changed_bytes = s->changed_bytes };
    s->changes->changed_bytes += s->changed_bytes;
    s->changed_bytes = 0;
    if (!stretch.changed_bytes || s->changes->stretch_count++ >= KT_STRETCHES_KEPT)
        return;
    const struct kt_tensor_row *nearest =
        kt_tensor_place(operation->tensors.items, operation->tensors.count, s->start, s->end,
                        buffer->address, buffer->address + buffer->size, &stretch.place);
    uint64_t unit = nearest && !stretch.place.distance ? nearest->element_size : 1;
    uint64_t start = kt_max(kt_round_down(s->start, unit), s->zone.start);
    stretch.offset = start - buffer->address;
    stretch.size = kt_min(kt_round_up(s->end, unit), s->zone.end) - start;
    stretch.pointer = pointer_to_stretch(s, buffer->address);
    struct kt_stretch *slot = KT_PUSH(s->changes->stretches);
    if (slot)
        *slot = stretch;
    else
        s->out_of_memory = true;
}

static void search_chunk(struct search *s, uint64_t start, uint64_t size,
                         const unsigned char *before, const unsigned char *after)
{
    const struct kt_operation *operation = &s->inspector->operation;
    for (uint64_t i = 0; i < size; i++) {
        uint64_t address = start + i;
        if (before[i] == after[i])
            continue;
        if (address >= s->zone.end) {
            end_stretch(s);
            s->zone = zone_at(s, address);
        }
        if (s->zone.holds == ALL_ELEMENTS) {
            i = s->zone.end - start - 1;
            continue;
        }
        const struct kt_tensor_row *tensor =
            s->zone.holds == NO_TENSOR
                ? NULL
                : kt_tensor_holding(operation->tensors.items, operation->tensors.count, address);
        if (tensor) {
            i += tensor->element_size - 1 - (address - tensor->address) % tensor->element_size;
            continue;
        }
        if (address - s->end > STRETCH_GAP)
            end_stretch(s);
        if (!s->changed_bytes++)
            s->start = address;
        s->end = address + 1;
    }
}

/* `bytes` has room for two chunks. */
static int search_buffer(struct search *s, unsigned char *bytes, struct kt_error *err)
{
    const struct kt_inspector *inspector = s->inspector;
    uint64_t base = inspector->capture->buffers.items[s->buffer].address;
    struct kt_blob before = kt_capture_memory(inspector->capture, s->buffer, KT_BEFORE);
    struct kt_blob after = kt_capture_memory(inspector->capture, s->buffer, KT_AFTER);
    for (uint64_t i = 0; i < kt_chunk_count(before.size); i++) {
        uint64_t at = i * KT_CHUNK_SIZE, size = kt_chunk_length(before.size, i);
        if (kt_digest_equal(before.digests[i], after.digests[i]) ||
            (s->zone.holds == ALL_ELEMENTS && base + at + size <= s->zone.end))
            continue;
        if (kt_capture_file_read(inspector->file, &before, at, bytes, size, err) < 0 ||
            kt_capture_file_read(inspector->file, &after, at, bytes + size, size, err) < 0)
            return -1;
        search_chunk(s, base + at, size, bytes, bytes + size);
    }
    end_stretch(s);
    return s->out_of_memory ? kt_no_memory(err) : 0;
}

int kt_outside_changes_find(const struct kt_inspector *inspector,
                            struct kt_outside_changes *changes, struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    *changes = (struct kt_outside_changes){ 0 };
    if (!inspector->operation.tensors.count)
        return 0;
    unsigned char *bytes = malloc(2 * KT_CHUNK_SIZE);
    int status = bytes ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < capture->buffers.count; i++) {
        struct search search = { .inspector = inspector, .changes = changes, .buffer = i };
        uint32_t memory = capture->buffers.items[i].memory;
        if (memory != KT_MEMORY_VARIABLE && memory != KT_MEMORY_ARRAY &&
            kt_capture_changed(capture, i))
            status = search_buffer(&search, bytes, err);
    }
    free(bytes);
    return status;
}
