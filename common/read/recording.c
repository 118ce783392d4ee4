#include "common/read/recording.h"

#include <stdlib.h>

#include "common/format/triton_source.h"

/* Ranges of addresses that are sorted, and do not overlap. */
struct ranges {
    struct range {
        uint64_t address, end;
        size_t buffer;
    } * items;
    size_t count, capacity;
};

/* A run of those. */
struct overlap {
    size_t first, end;
};

static struct range range_of(const struct kt_capture *capture, size_t buffer)
{
    const struct kt_buffer *row = &capture->buffers.items[buffer];
    return (struct range){ row->address, row->address + row->size, buffer };
}

static struct overlap find_overlap(const struct ranges *ranges, struct range range)
{
    size_t first = KT_UPPER_BOUND(*ranges, end, range.address), end = first;
    while (end < ranges->count && ranges->items[end].address < range.end)
        end++;
    return (struct overlap){ first, end };
}

static int replace(struct ranges *ranges, struct overlap overlap, struct range range,
                   struct kt_error *err)
{
    size_t later = ranges->count - overlap.end;
    if (!KT_PUSH(*ranges))
        return kt_no_memory(err);
    memmove(&ranges->items[overlap.first + 1], &ranges->items[overlap.end], later * sizeof(range));
    ranges->items[overlap.first] = range;
    ranges->count = overlap.first + 1 + later;
    return 0;
}

/* `present` has the buffers that nothing has replaced. */
static int touch(struct kt_recording_index *index, struct ranges *present, size_t buffer,
                 size_t operation, struct kt_error *err)
{
    struct range range = range_of(index->capture, buffer);
    struct overlap overlap = find_overlap(present, range);
    for (size_t i = overlap.first; present->items && i < overlap.end; i++)
        index->lives[present->items[i].buffer].replaced = operation;
    index->lives[buffer].first = operation;
    return replace(present, overlap, range, err);
}

static void follow_free(struct kt_recording_index *index, const struct ranges *present,
                        size_t operation)
{
    const struct kt_transfer *freed = &index->capture->operations.items[operation].transfer;
    struct overlap overlap =
        find_overlap(present, (struct range){ freed->address, freed->address + freed->width, 0 });
    for (size_t i = overlap.first; present->items && i < overlap.end; i++) {
        struct kt_buffer_life *life = &index->lives[present->items[i].buffer];
        life->freed = kt_min(life->freed, operation);
    }
}

/* A buffer is late even where the one that it overlaps was replaced before, because all that are
 * not late are restored at once. */
static int find_late_buffers(struct kt_recording_index *index, struct kt_error *err)
{
    struct ranges used = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < index->capture->buffers.count; i++) {
        struct range range = range_of(index->capture, i);
        struct overlap overlap = find_overlap(&used, range);
        bool is_late = overlap.end > overlap.first;
        index->lives[i] = (struct kt_buffer_life){ KT_NEVER, KT_NEVER, KT_NEVER, is_late };
        if (is_late) {
            range.address = kt_min(range.address, used.items[overlap.first].address);
            range.end = kt_max(range.end, used.items[overlap.end - 1].end);
        }
        status = replace(&used, overlap, range, err);
    }
    free(used.items);
    return status;
}

int kt_recording_index_make(struct kt_recording_index *index, const struct kt_capture *capture,
                            struct kt_error *err)
{
    struct ranges present = { 0 };
    *index = (struct kt_recording_index){
        .capture = capture, .lives = calloc(capture->buffers.count + 1, sizeof(*index->lives))
    };
    int status = index->lives ? find_late_buffers(index, err) : kt_no_memory(err);
    for (size_t i = 0, buffer = 0; status == 0 && i < capture->operations.count; i++) {
        const struct kt_operation_row *row = &capture->operations.items[i];
        for (; status == 0 && buffer < row->buffers; buffer++)
            status = touch(index, &present, buffer, i, err);
        if (row->kind == KT_OPERATION_FREE)
            follow_free(index, &present, i);
    }
    free(present.items);
    return status;
}

void kt_recording_index_free(struct kt_recording_index *index)
{
    free(index->lives);
    *index = (struct kt_recording_index){ 0 };
}

bool kt_recording_is_live(const struct kt_recording_index *index, size_t buffer, size_t operation)
{
    const struct kt_buffer_life *life = &index->lives[buffer];
    return life->first <= operation && operation < kt_min(life->freed, life->replaced);
}

ptrdiff_t kt_recording_buffer_at(const struct kt_recording_index *index, size_t operation,
                                 uint64_t address)
{
    const struct kt_capture *capture = index->capture;
    for (size_t i = capture->operations.items[operation].buffers; i-- > 0;)
        if (address - capture->buffers.items[i].address < capture->buffers.items[i].size)
            return operation < index->lives[i].replaced ? (ptrdiff_t)i : -1;
    return -1;
}

size_t kt_recording_find_launch(const struct kt_capture *capture, uint64_t id)
{
    KT_EACH (row, capture->operations)
        if (row->kind == KT_OPERATION_LAUNCH && row->id == id)
            return (size_t)(row - capture->operations.items);
    return KT_NEVER;
}

bool kt_operation_is_work(const struct kt_operation_row *row)
{
    return !kt_operation_is_event(row->kind) && !row->status;
}

#define COPY_ROWS(table, from)                                                                     \
    kt_array_append(&launch->table, sizeof(*launch->table.items), (from).table.items,              \
                    (from).table.count)

static bool copy_triton_source(const struct kt_capture *recording,
                               const struct kt_operation_row *row, struct kt_capture *launch)
{
    if (!row || row->kind != KT_OPERATION_LAUNCH)
        return true;
    struct kt_blob cubin = kt_capture_listed_blob(recording, (size_t)row->blob);
    return kt_triton_source_add(launch, cubin, kt_triton_source_of_cubin(recording, cubin));
}

int kt_recording_describe_launch(const struct kt_capture *recording, size_t index,
                                 struct kt_capture *launch, struct kt_error *err)
{
    struct kt_operation operation = kt_capture_operation(recording, index);
    struct kt_capture_info *info = &launch->info;
    *info = recording->info;
    info->id = operation.id;
    info->nth = operation.nth;
    info->time = operation.time;
    info->graph_node = operation.graph_node;
    info->shared_bytes = operation.shared_bytes;
    memcpy(info->grid, operation.grid, sizeof(info->grid));
    memcpy(info->block, operation.block, sizeof(info->block));
    info->outcome = KT_OUTCOME_UNKNOWN;
    info->error = 0;
    memset(info->error_name, 0, sizeof(info->error_name));
    bool copied =
        kt_strlist_add(&launch->names, operation.kernel, KT_NAME_LIMIT) >= 0 &&
        COPY_ROWS(parameters, operation) && COPY_ROWS(arguments, operation) &&
        COPY_ROWS(launch_attributes, operation) && COPY_ROWS(function_attributes, operation) &&
        kt_array_append(&launch->where, 1, operation.stack.items, operation.stack.count) &&
        COPY_ROWS(where, operation) && COPY_ROWS(tensors, operation) &&
        COPY_ROWS(limits, *recording) && copy_triton_source(recording, operation.row, launch);
    return copied ? 0 : kt_no_memory(err);
}
