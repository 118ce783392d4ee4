#include "tracer/recorder/growing_recording.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "tracer/recorder/capture_where.h"

#define LIFETIME_LIMIT 16000000

struct output {
    struct kt_digest *digests; /* or NULL */
    bool is_freed;
};

struct kernel {
    bool is_known;
    int32_t name;
    struct kt_rows parameters, function_attributes;
};

static struct growing {
    struct kt_capture capture;       /* its buffers have no outputs */
    KT_ARRAY(struct output) outputs; /* for each buffer */
    KT_ARRAY(uint32_t) indexes;      /* for each operation that the tracer has sent */
    struct kt_map shared_rows;       /* by a hash of a table and some rows: their first */
    struct kt_map names;             /* by a hash: the index */
    struct kt_map stacks;            /* by its innermost frame: a stack's rows in `where` */
    KT_ARRAY(struct kernel) kernels; /* by the tracer's index */
    uint64_t last_launch;
    bool is_open, out_of_memory;
    bool has_news; /* a selected launch came after the latest publication */

    /* The latest publication, as long as no operation has changed memory since. */
    struct publication {
        bool is_current, is_stale;
        size_t operations;
        struct kt_recording_record record;
        KT_ARRAY(struct kt_gap) gaps;
    } published;
} growing;

static struct kt_map streams; /* by id: the order of its operations */
static void (*on_begin)(void);

/* A stream that was never announced is taken to wait for as much as it can. */
static uint32_t order_of_stream(const struct kt_operation_row *row)
{
    const struct kt_map_entry *known = kt_map_find(&streams, row->stream, 0);
    if (!row->stream || row->branch)
        return KT_ORDER_KNOWN;
    return KT_ORDER_KNOWN | (known ? (uint32_t)known->number : KT_ORDER_BLOCKING_STREAM);
}

static bool append(void *array, size_t size, const void *rows, size_t count)
{
    bool fits = kt_array_append(array, size, rows, count);
    growing.out_of_memory |= !fits;
    return fits;
}
#define APPEND(array, rows, count) append(&(array), sizeof(*(array).items), (rows), (count))

static struct kt_rows share(void *array, size_t size, const void *rows, size_t count)
{
    struct kt_any_array table;
    if (!count)
        return (struct kt_rows){ 0 };
    struct kt_digest key = kt_hash_wide(rows, count * size);
    struct kt_map_entry *entry =
        kt_map_put(&growing.shared_rows, key.low ^ (uintptr_t)array, key.high);
    memcpy(&table, array, sizeof(table));
    if (entry && !entry->number && table.count + count < UINT32_MAX &&
        append(array, size, rows, count))
        entry->number = table.count + 1;
    growing.out_of_memory |= !entry || !entry->number;
    return growing.out_of_memory ? (struct kt_rows){ 0 }
                                 : (struct kt_rows){ (uint32_t)entry->number - 1, (uint32_t)count };
}
#define SHARE(table, rows, count)                                                                  \
    share(&growing.capture.table, sizeof(*growing.capture.table.items), (rows), (count))
#define SHARE_ALL(table) SHARE(table, tables->table.items, tables->table.count)

/* The rest of a launch's place changes with each step, so its stack is shared apart from that. */
static struct kt_rows stack_rows(uint32_t frame)
{
    struct kt_map_entry *entry = frame ? kt_map_put(&growing.stacks, frame, 0) : NULL;
    if (entry && !entry->number) {
        size_t size;
        char *text = kt_capture_where_stack(frame, &size);
        struct kt_rows rows = SHARE(where, text, size);
        entry->number = (uint64_t)rows.first << 32 | rows.count;
        free(text);
    }
    uint64_t packed = entry ? entry->number : 0;
    growing.out_of_memory |= frame && !packed;
    return (struct kt_rows){ (uint32_t)(packed >> 32), (uint32_t)packed };
}

/* A variable never has the first name, even if the first kernel is spelled alike. */
static int32_t name_index(const char *name, bool is_variable)
{
    struct kt_digest key = kt_hash_wide(name, strlen(name));
    struct kt_map_entry *entry = kt_map_put(&growing.names, key.low + is_variable, key.high);
    if (entry && !entry->number)
        entry->number = (uint64_t)kt_strlist_add(&growing.capture.names, name, KT_NAME_LIMIT) + 1;
    growing.out_of_memory |= !entry || !entry->number;
    return entry ? (int32_t)entry->number - 1 : -1;
}

static void add_memory(const struct kt_capture *tables)
{
    struct kt_capture *capture = &growing.capture;
    uint64_t first_digest = capture->digests.count, first_buffer = capture->buffers.count;
    APPEND(capture->digests, tables->digests.items, tables->digests.count);
    APPEND(capture->triton, tables->triton.items, tables->triton.count);
    KT_EACH (given, tables->buffers) {
        struct kt_buffer buffer = *given;
        buffer.before += first_digest;
        if (buffer.name >= 0)
            buffer.name = name_index(tables->names.items[buffer.name], true);
        APPEND(capture->buffers, &buffer, 1);
        APPEND(growing.outputs, &(struct output){ 0 }, 1);
    }
    KT_EACH (given, tables->code_pointers) {
        struct kt_code_pointer pointer = *given;
        pointer.buffer += first_buffer;
        APPEND(capture->code_pointers, &pointer, 1);
    }
    KT_EACH (given, tables->blobs) {
        struct kt_blob_row blob = { given->size, given->first + first_digest };
        APPEND(capture->blobs, &blob, 1);
    }
    kt_capture_add_gaps(capture, tables->gaps.items, tables->gaps.count);
}

static void add_output(struct kt_capture *copy, size_t index)
{
    struct kt_buffer *buffer = &copy->buffers.items[index];
    const struct kt_digest *digests = growing.outputs.items[index].digests;
    size_t count = kt_chunk_count(buffer->size), first = copy->digests.count;
    if (!digests)
        return;
    if (memcmp(digests, copy->digests.items + buffer->before, count * sizeof(*digests)) == 0)
        buffer->after = buffer->before;
    else if (APPEND(copy->digests, digests, count))
        buffer->after = first;
}

/* An upload lacks its bytes if the recording ended during its call. No later work can have relied
 * on it, because the call had not returned. */
static void drop_unfinished_uploads(struct kt_capture *copy)
{
    size_t kept = 0;
    KT_EACH (row, copy->operations)
        if (row->kind != KT_OPERATION_UPLOAD || row->blob >= 0 || row->status)
            copy->operations.items[kept++] = *row;
    if (kept < copy->operations.count)
        kt_capture_add_gap(
            copy, copy->info.outcome == KT_OUTCOME_FINISHED ? KT_GAP_OUTPUTS : KT_GAP_STATE,
            "an upload that was under way at its end is missing");
    copy->operations.count = kept;
}

static void publish_again(kt_recording_publisher *publish)
{
    struct publication *p = &growing.published;
    struct kt_capture copy = { .info = growing.capture.info };
    KT_EACH (name, growing.capture.names)
        growing.out_of_memory |= kt_strlist_add(&copy.names, *name, KT_NAME_LIMIT) < 0;
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++) {
        struct kt_any_array rows = kt_section_rows(&growing.capture, s);
        append((char *)&copy + s->offset, s->layout->size, rows.items, rows.count);
    }
    copy.info.outcome = p->record.outcome;
    copy.info.error = p->record.error;
    memcpy(copy.info.error_name, p->record.error_name, sizeof(copy.info.error_name));
    kt_capture_add_gaps(&copy, p->gaps.items, p->gaps.count);
    if (!growing.out_of_memory) {
        copy.operations.count = p->operations;
        drop_unfinished_uploads(&copy);
        bool has_outputs =
            copy.info.outcome == KT_OUTCOME_FINISHED && !kt_capture_gap(&copy, KT_GAP_OUTPUTS);
        for (size_t i = 0; has_outputs && i < copy.buffers.count; i++)
            add_output(&copy, i);
    }
    p->is_stale = false;
    publish(&copy, !growing.out_of_memory);
}

static void publish_anew(const struct kt_recording_record *record, const struct kt_capture *tables,
                         kt_recording_publisher *publish)
{
    struct publication *p = &growing.published;
    p->is_current = true;
    p->operations = growing.capture.operations.count;
    p->record = *record;
    p->gaps.count = 0;
    APPEND(p->gaps, tables->gaps.items, tables->gaps.count);
    growing.has_news = false;
    publish_again(publish);
}

static void outdate_publication(kt_recording_publisher *publish)
{
    if (!growing.published.is_current)
        return;
    if (growing.published.is_stale)
        publish_again(publish);
    growing.published.is_current = false;
    KT_EACH (output, growing.outputs)
        if (!output->is_freed) {
            free(output->digests);
            output->digests = NULL;
        }
}

static void begin(const struct kt_operation_record *record, size_t size)
{
    growing.is_open = true;
    if (size > sizeof(*record))
        growing.capture.info = record->machine[0];
    growing.capture.info.time = record->row.time;
    growing.out_of_memory |= kt_strlist_add(&growing.capture.names, "", 0) < 0;
    if (on_begin)
        on_begin();
}

/* A recording is named after its first launch, for whose kernel begin() has kept the first name. */
static void take_name(const struct kt_operation_row *launch, const struct kt_capture *tables)
{
    char *name = tables->names.count ? strdup(tables->names.items[0]) : NULL;
    struct kt_digest key = kt_hash_wide(name ? name : "", name ? strlen(name) : 0);
    struct kt_map_entry *entry = kt_map_put(&growing.names, key.low, key.high);
    growing.capture.info.id = launch->id;
    growing.capture.info.nth = launch->nth;
    APPEND(growing.capture.limits, tables->limits.items, tables->limits.count);
    if ((growing.out_of_memory |= !name || !entry)) {
        free(name);
        return;
    }
    free(growing.capture.names.items[0]);
    growing.capture.names.items[0] = name;
    entry->number = 1;
}

static void set_kernel(struct kt_operation_row *row, const struct kt_operation_record *record,
                       const struct kt_capture *tables)
{
    size_t index = record->kernel, count = growing.kernels.count;
    if (index >= count && !KT_EXTEND(growing.kernels, index + 1 - count)) {
        growing.out_of_memory = true;
        return;
    }
    struct kernel *kernel = &growing.kernels.items[index];
    if (!kernel->is_known && tables->names.count)
        *kernel = (struct kernel){ .is_known = true,
                                   .name = name_index(tables->names.items[0], false),
                                   .parameters = SHARE_ALL(parameters) };
    if (!record->repeats_kernel)
        kernel->function_attributes = SHARE_ALL(function_attributes);
    row->name = kernel->name;
    row->parameters = kernel->parameters;
    row->function_attributes = kernel->function_attributes;
}

static void add_operation(const struct kt_operation_record *record, const struct kt_capture *tables,
                          kt_recording_publisher *publish)
{
    struct kt_operation_row row = record->row;
    size_t where_size;
    uint32_t frame;
    const char *where = kt_capture_where_latest(&where_size, &frame);
    outdate_publication(publish);
    if (row.kind == KT_OPERATION_LAUNCH && !growing.last_launch)
        take_name(&row, tables);
    if (row.kind == KT_OPERATION_LAUNCH)
        growing.last_launch = row.id;
    row.order |= order_of_stream(&row);
    row.id = growing.last_launch;
    row.name = -1;
    if (row.kind == KT_OPERATION_LAUNCH)
        set_kernel(&row, record, tables);
    add_memory(tables);
    row.buffers = (uint32_t)growing.capture.buffers.count;
    row.arguments = SHARE_ALL(arguments);
    row.launch_attributes = SHARE_ALL(launch_attributes);
    row.tensors = SHARE_ALL(tensors);
    row.stack = stack_rows(frame);
    row.where = SHARE(where, where, where_size);
    APPEND(growing.indexes, &(uint32_t){ (uint32_t)growing.capture.operations.count }, 1);
    APPEND(growing.capture.operations, &row, 1);
    growing.has_news |= record->is_wanted;
}

static void add_result(const struct kt_result_record *record, const struct kt_capture *tables)
{
    if (growing.out_of_memory || record->operation >= growing.indexes.count)
        return;
    uint32_t index = growing.indexes.items[record->operation];
    add_memory(tables);
    growing.capture.operations.items[index].status = record->status;
    growing.capture.operations.items[index].blob =
        record->status ? growing.capture.operations.items[index].blob : record->blob;
    growing.published.is_stale = true;
}

static void set_output(const struct kt_output_record *record, const struct kt_capture *tables)
{
    size_t size = tables->digests.count * sizeof(*tables->digests.items);
    if (growing.out_of_memory || record->buffer >= growing.outputs.count ||
        tables->digests.count != kt_chunk_count(growing.capture.buffers.items[record->buffer].size))
        return;
    struct output *output = &growing.outputs.items[record->buffer];
    free(output->digests);
    *output = (struct output){ .digests = malloc(size), .is_freed = record->is_freed };
    if (output->digests)
        memcpy(output->digests, tables->digests.items, size);
    growing.out_of_memory |= !output->digests;
    growing.capture.buffers.items[record->buffer].points_to_variables |=
        record->points_to_variables;
}

static bool is_published_gap(const struct kt_gap *gap)
{
    KT_EACH (known, growing.published.gaps)
        if (strcmp(known->text, gap->text) == 0)
            return true;
    return false;
}

void kt_growing_recording_add(const struct kt_record *record, const struct kt_capture *tables,
                              kt_recording_publisher *publish)
{
    static const struct kt_capture none;
    const void *payload = record + 1;
    const struct kt_recording_record *ending = payload;
    bool are_lost = !tables;
    tables = tables ? tables : &none;
    if (record->type == KT_RECORD_OPERATION) {
        if (!growing.is_open) {
            kt_growing_recording_finish(publish);
            begin(payload, record->size);
        }
        add_operation(payload, tables, publish);
    } else if (record->type == KT_RECORD_RESULT) {
        add_result(payload, tables);
    } else if (record->type == KT_RECORD_OUTPUT) {
        set_output(payload, tables);
    }
    growing.out_of_memory |= are_lost;
    if (record->type != KT_RECORD_RECORDING || !growing.is_open)
        return;
    if (ending->publishes) {
        if (growing.last_launch)
            publish_anew(ending, tables, publish);
        return;
    }
    size_t known = growing.published.gaps.count;
    KT_EACH (gap, tables->gaps)
        if (!is_published_gap(gap))
            APPEND(growing.published.gaps, gap, 1);
    growing.published.is_stale |= growing.published.gaps.count > known;
    growing.is_open = false;
}

bool kt_growing_recording_is_open(void)
{
    return growing.is_open;
}

void kt_growing_recording_add_event(struct kt_operation_row row)
{
    if (growing.capture.operations.count - growing.indexes.count >= KT_EVENT_LIMIT) {
        kt_capture_add_gap(&growing.capture, KT_GAP_STATE,
                           "it lists only the first %d allocations, frees, events and waits",
                           KT_EVENT_LIMIT);
        return;
    }
    row.id = growing.last_launch;
    row.name = row.blob = -1;
    row.buffers = (uint32_t)growing.capture.buffers.count;
    row.order |= order_of_stream(&row);
    APPEND(growing.capture.operations, &row, 1);
}

void kt_growing_recording_add_lifetime(const struct kt_lifetime_record *record)
{
    struct kt_lifetime_row row = record->row;
    size_t size;
    uint32_t frame;
    if (growing.capture.lifetimes.count > LIFETIME_LIMIT)
        return;
    if (growing.capture.lifetimes.count == LIFETIME_LIMIT)
        row.kind = KT_LIFETIME_END;
    char *where = kt_capture_where_text(&record->where, &size, &frame);
    row.operation = (uint32_t)growing.capture.operations.count;
    row.stack = stack_rows(frame);
    row.where = SHARE(where, where, size);
    free(where);
    APPEND(growing.capture.lifetimes, &row, 1);
}

void kt_growing_recording_add_stream(const struct kt_stream_record *record)
{
    struct kt_map_entry *entry = kt_map_put(&streams, record->stream, 0);
    if (entry)
        entry->number = record->order;
}

void kt_growing_recording_on_begin(void (*observer)(void))
{
    on_begin = observer;
}

void kt_growing_recording_set_tensors(uint64_t launch, const void *tensors, size_t count)
{
    for (size_t i = growing.capture.operations.count; i-- > 0;) {
        struct kt_operation_row *row = &growing.capture.operations.items[i];
        if (row->kind != KT_OPERATION_LAUNCH || row->id != launch)
            continue;
        row->tensors = SHARE(tensors, tensors, count);
        growing.published.is_stale = true;
        return;
    }
}

void kt_growing_recording_finish(kt_recording_publisher *publish)
{
    struct kt_gap gap = { KT_GAP_OUTPUTS,
                          "the program ended abruptly while it was being recorded" };
    if (growing.is_open && growing.has_news)
        publish_anew(&(struct kt_recording_record){ .outcome = KT_OUTCOME_UNKNOWN },
                     &(struct kt_capture){ .gaps = { &gap, 1, 0 } }, publish);
    outdate_publication(publish);
    kt_capture_clear(&growing.capture);
    KT_EACH (output, growing.outputs)
        free(output->digests);
    free(growing.outputs.items);
    free(growing.indexes.items);
    free(growing.kernels.items);
    free(growing.published.gaps.items);
    kt_map_clear(&growing.shared_rows);
    kt_map_clear(&growing.names);
    kt_map_clear(&growing.stacks);
    growing = (struct growing){ 0 };
}
