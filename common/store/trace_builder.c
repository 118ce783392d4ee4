/* A row is appended when its call begins. Its return and its GPU times come later, in records of
 * their own, and find it by the call's correlation id. */
#include "common/store/trace_builder.h"

#include <stdlib.h>
#include <string.h>

#include "common/format/scope.h"
#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_table.h"
#include "common/store/trace_snapshot.h"
#include "common/store/trace_state.h"

#define KNOWN_ARGUMENT_LIMIT (1u << 17)
#define SETTLING_PERIOD 4096 /* launches */

int kt_trace_builder_new(const char *path, struct kt_trace_builder **out, struct kt_error *err)
{
    struct kt_trace_builder *b = calloc(1, sizeof(*b));
    if (!b)
        return kt_no_memory(err);
    b->index.process.rank = -1;
    if ((b->file = kt_h5_create(path, "trace", KT_TRACE_VERSION, err)) < 0 ||
        !kt_trace_table(b, KT_LAUNCHES, err) || !kt_trace_table(b, KT_EVENTS, err) ||
        !kt_trace_table(b, KT_ARGUMENTS, err))
        return kt_trace_builder_finish(b, -1, err);
    *out = b;
    return 0;
}

void kt_trace_builder_use_blocks(struct kt_trace_builder *b, struct kt_kept_blocks *kept)
{
    b->adopted = kept;
}

static int add_row(struct kt_trace_builder *b, enum kt_trace_table table, const struct kt_call *row,
                   bool runs_on_gpu, struct kt_error *err)
{
    uint64_t index = kt_table_writer_count(b->tables[table]);
    if (row->correlation) {
        struct kt_open_call *call = kt_trace_begin_call(b, row->correlation);
        if (!call->count[KT_LAUNCHES] && !call->count[KT_EVENTS])
            call->awaited = row->call_end ? 0 : 1; /* the record of its return */
        if (!call->count[table])
            call->first[table] = index;
        if (call->first[table] + call->count[table] == index) {
            call->count[table]++;
            if (runs_on_gpu && b->index.process.timing)
                call->awaited++;
        }
    }
    return kt_table_writer_append(b->tables[table], row, 1, err);
}

/* Loops launch with the same arguments again and again, so each distinct block is stored once. */
static int store_arguments(struct kt_trace_builder *b, struct kt_launch_row *row, const void *bytes,
                           struct kt_error *err)
{
    if (b->known_arguments.count >= KNOWN_ARGUMENT_LIMIT)
        kt_map_clear(&b->known_arguments);
    struct kt_digest hash = kt_hash_wide(bytes, row->argument_size);
    struct kt_map_entry *entry = kt_map_put(&b->known_arguments, hash.low, hash.high);
    if (!entry)
        return kt_no_memory(err);
    bool known = entry->number != 0;
    if (!known)
        entry->number = kt_table_writer_count(b->tables[KT_ARGUMENTS]) + 1;
    row->argument_offset = entry->number - 1;
    return known ? 0
                 : kt_table_writer_append(b->tables[KT_ARGUMENTS], bytes, row->argument_size, err);
}

static int add_kernel(struct kt_trace_builder *b, const void *payload, size_t size,
                      struct kt_error *err)
{
    const struct kt_kernel_record *record = payload;
    size_t table_size = record->parameter_count * sizeof(struct kt_parameter);
    if (table_size > size - sizeof(*record))
        return kt_fail(err, "it is damaged: a kernel's record is too short");
    if (kt_trace_ensure_kernel(b, record->index, err) < 0)
        return -1;
    struct kt_kernel_row *kernel = &b->index.kernels.items[record->index];
    kernel->first_parameter = (uint32_t)b->index.parameters.count;
    kernel->parameter_count = record->parameter_count;
    struct kt_parameter *parameters = KT_EXTEND(b->index.parameters, record->parameter_count);
    char *name = parameters ? strndup((const char *)(record + 1) + table_size,
                                      size - sizeof(*record) - table_size)
                            : NULL;
    if (!name)
        return kt_no_memory(err);
    memcpy(parameters, record + 1, table_size);
    free(b->index.kernel_names.items[record->index]);
    b->index.kernel_names.items[record->index] = name;
    b->name_hashes.items[record->index] = kt_hash(name, strlen(name));
    return 0;
}

static int append(struct kt_trace_builder *b, enum kt_trace_table table, const void *row,
                  struct kt_error *err)
{
    struct kt_table_writer *writer = kt_trace_table(b, table, err);
    return writer ? kt_table_writer_append(writer, row, 1, err) : -1;
}

static int note_origin(struct kt_trace_builder *b, const struct kt_launch_row *record,
                       struct kt_error *err)
{
    struct kt_launch_origin now = kt_launch_record_origin(record), before = b->origin;
    if (!record->id)
        return 0;
    /* A full disk may have lost the record of the frame or of the scope. */
    if (now.frame > b->index.python.rows.count)
        now.frame = 0;
    if (now.scope > b->index.python.scopes.count)
        now.scope = 0;
    b->origin = now;
    struct kt_python_stack_row stack = { .launch = record->id, .frame = now.frame };
    struct kt_launch_scope_row scope = { record->id, now.scope, now.step };
    if (now.frame != before.frame && append(b, KT_PYTHON_STACKS, &stack, err) < 0)
        return -1;
    if (now.scope == before.scope && now.step == before.step)
        return 0;
    return append(b, KT_LAUNCH_SCOPES, &scope, err);
}

static int add_python_frame(struct kt_trace_builder *b, const void *payload, size_t size,
                            struct kt_error *err)
{
    return kt_python_frames_add_record(&b->index.python, payload, size, err);
}

static int add_scope(struct kt_trace_builder *b, const void *payload, size_t size,
                     struct kt_error *err)
{
    return kt_scopes_add_record(&b->index.python, payload, size, err);
}

static int settle(struct kt_trace_builder *b, struct kt_error *err)
{
    struct kt_settled_row *settled = &b->index.settled;
    for (; settled->launches < kt_table_writer_count(b->tables[KT_LAUNCHES]); settled->launches++) {
        const struct kt_call *row =
            kt_table_writer_peek(b->tables[KT_LAUNCHES], settled->launches, err);
        if (!row)
            return -1;
        if (!row->gpu_end || row->status || (row->call_start && !row->call_end))
            break;
        settled->until = kt_max(settled->until, row->gpu_end);
    }
    return 0;
}

static int add_launch(struct kt_trace_builder *b, const void *payload, size_t size,
                      struct kt_error *err)
{
    struct kt_launch_row row = *(const struct kt_launch_row *)payload;
    row.argument_size = (uint32_t)(size - sizeof(row));
    if (kt_trace_ensure_kernel(b, row.kernel, err) < 0 || note_origin(b, payload, err) < 0 ||
        store_arguments(b, &row, (const char *)payload + sizeof(row), err) < 0)
        return -1;
    uint64_t count = kt_table_writer_count(b->tables[KT_LAUNCHES]);
    if (count && count % SETTLING_PERIOD == 0 && settle(b, err) < 0)
        return -1;
    b->index.kernels.items[row.kernel].launches++;
    if (!row.call.gpu_end)
        b->untimed++;
    return add_row(b, KT_LAUNCHES, &row.call, true, err);
}

static int add_event(struct kt_trace_builder *b, const void *payload, size_t size,
                     struct kt_error *err)
{
    const struct kt_event_row *row = payload;
    (void)size;
    return add_row(b, KT_EVENTS, &row->call,
                   row->bytes && (row->kind == KT_EVENT_COPY || row->kind == KT_EVENT_MEMSET), err);
}

static int add_return(struct kt_trace_builder *b, const void *payload, size_t size,
                      struct kt_error *err)
{
    const struct kt_return_record *record = payload;
    struct kt_open_call *call = kt_trace_find_call(b, record->correlation);
    (void)size;
    if (!call)
        return 0;
    for (enum kt_trace_table table = KT_LAUNCHES; table <= KT_EVENTS; table++)
        for (uint32_t i = 0; i < call->count[table]; i++) {
            struct kt_call *row =
                kt_table_writer_row(b->tables[table], call->first[table] + i, err);
            if (!row)
                return -1;
            /* A launch that the driver refused never runs, so it is not missing its times. */
            if (table == KT_LAUNCHES && record->status && !row->status && !row->gpu_end)
                b->untimed--;
            row->call_end = record->time;
            row->status = record->status;
        }
    if (record->status)
        call->awaited = 0;
    kt_trace_count_arrival(b, call);
    return 0;
}

static bool is_work(const struct kt_call *row, enum kt_trace_table table, uint32_t work)
{
    uint32_t kind = work == KT_WORK_COPY ? KT_EVENT_COPY : KT_EVENT_MEMSET;
    return table == KT_LAUNCHES || ((const struct kt_event_row *)row)->kind == kind;
}

static uint64_t signature_of(const struct kt_trace_builder *b, const struct kt_call *row,
                             enum kt_trace_table table)
{
    const struct kt_launch_row *launch = (const void *)row;
    if (table == KT_EVENTS)
        return ((const struct kt_event_row *)row)->bytes;
    if (launch->kernel >= b->name_hashes.count) /* in a damaged snapshot */
        return 0;
    return kt_kernel_signature(b->name_hashes.items[launch->kernel], launch->grid);
}

static void set_times(struct kt_trace_builder *b, struct kt_call *row, enum kt_trace_table table,
                      const struct kt_times_record *times)
{
    if (table == KT_EVENTS) {
        ((struct kt_event_row *)row)->memory = times->memory;
        ((struct kt_event_row *)row)->source_memory = times->source_memory;
    }
    if (table == KT_LAUNCHES && !row->gpu_end && !row->status)
        b->untimed--;
    /* The driver may carry out one copy in several pieces. */
    row->gpu_start = row->gpu_end ? kt_min(row->gpu_start, times->start) : times->start;
    row->gpu_end = kt_max(row->gpu_end, times->end);
    if (row->graph_node)
        row->stream = times->stream;
}

/* A call with one row gets the times whatever they say. A graph launch or a batch of copies has
 * many rows, and the times go to the first ones that have none yet and whose signature fits. */
static int match_times(struct kt_trace_builder *b, const struct kt_times_record *times,
                       struct kt_error *err)
{
    enum kt_trace_table table = times->work == KT_WORK_KERNEL ? KT_LAUNCHES : KT_EVENTS;
    struct kt_open_call *call = kt_trace_find_call(b, times->correlation);
    uint32_t matched = 0, wanted = (uint32_t)kt_max(times->copies, 1);
    bool only_row = call && call->count[KT_LAUNCHES] + call->count[KT_EVENTS] == 1;
    for (uint32_t i = call ? call->settled[table] : 0;
         call && i < call->count[table] && matched < wanted; i++) {
        struct kt_call *row = kt_table_writer_row(b->tables[table], call->first[table] + i, err);
        if (!row)
            return -1;
        if (is_work(row, table, times->work) &&
            (!row->gpu_end || (only_row && table == KT_EVENTS)) &&
            (only_row || wanted > 1 || signature_of(b, row, table) == times->signature)) {
            set_times(b, row, table, times);
            matched++;
        }
        bool awaits_times = !row->gpu_end && (is_work(row, table, KT_WORK_COPY) ||
                                              is_work(row, table, KT_WORK_MEMSET));
        if (!only_row && !awaits_times && i == call->settled[table])
            call->settled[table]++;
    }
    if (table == KT_LAUNCHES && !matched)
        b->unmatched++;
    if (matched) {
        call->awaited -= (uint32_t)kt_min(matched - 1, call->awaited);
        kt_trace_count_arrival(b, call);
    }
    return 0;
}

static int add_times(struct kt_trace_builder *b, const void *payload, size_t size,
                     struct kt_error *err)
{
    const struct kt_times_record *times = payload;
    for (size_t i = 0; i < size / sizeof(*times); i++)
        if (times[i].end && match_times(b, &times[i], err) < 0)
            return -1;
    return 0;
}

static int add_process(struct kt_trace_builder *b, const void *payload, size_t size,
                       struct kt_error *err)
{
    (void)size;
    memcpy(&b->index.process, payload, sizeof(b->index.process));
    if (kt_layout_check(&kt_process_layout, &b->index.process, 1))
        return kt_fail(err, "it is damaged: the process ended in an unknown way");
    return 0;
}

static int add_call_name(struct kt_trace_builder *b, const void *payload, size_t size,
                         struct kt_error *err)
{
    struct kt_call_name *name = KT_PUSH(b->index.calls);
    (void)size;
    if (!name)
        return kt_no_memory(err);
    memcpy(name, payload, sizeof(*name));
    return 0;
}

static int add_note(struct kt_trace_builder *b, const void *payload, size_t size,
                    struct kt_error *err)
{
    return kt_strlist_add(&b->index.notes, payload, size) < 0 ? kt_no_memory(err) : 0;
}

static int add_remark(struct kt_trace_builder *b, const void *payload, size_t size,
                      struct kt_error *err)
{
    return kt_strlist_add(&b->index.remarks, payload, size) < 0 ? kt_no_memory(err) : 0;
}

/* Returns the row that a new count of unwatched launches replaces, or else a new row. */
static struct kt_finding_row *place_finding(struct kt_trace_builder *b,
                                            const struct kt_finding_row *finding)
{
    if (finding->kind == KT_FINDING_UNWATCHED)
        KT_EACH (row, b->index.findings)
            if (row->kind == finding->kind && strcmp(row->text, finding->text) == 0)
                return row;
    return KT_PUSH(b->index.findings);
}

static void withdraw_finding(struct kt_trace_builder *b, const struct kt_finding_row *finding)
{
    size_t kept = 0;
    KT_EACH (row, b->index.findings)
        if (row->kind != finding->kind || row->launch != finding->launch)
            b->index.findings.items[kept++] = *row;
    b->index.findings.count = kept;
}

/* A row with no text withdraws the earlier row of its kind and launch. */
static int add_finding(struct kt_trace_builder *b, const void *payload, size_t size,
                       struct kt_error *err)
{
    struct kt_finding_row finding = { 0 };
    memcpy(&finding, payload, kt_min(size, sizeof(finding)));
    const struct kt_field *bad = kt_layout_check(&kt_finding_layout, &finding, 1);
    if (bad)
        return kt_fail(err, "it is damaged: a finding has an unknown %s", bad->name);
    if (!finding.text[0]) {
        withdraw_finding(b, &finding);
        return 0;
    }
    struct kt_finding_row *row = place_finding(b, &finding);
    if (!row)
        return kt_no_memory(err);
    *row = finding;
    return 0;
}

static int add_watch(struct kt_trace_builder *b, const void *payload, size_t size,
                     struct kt_error *err)
{
    b->index.watch = (struct kt_watch_row){ 0 };
    memcpy(&b->index.watch, payload, kt_min(size, sizeof(b->index.watch)));
    if (kt_layout_check(&kt_watch_layout, &b->index.watch, 1))
        return kt_fail(err, "it is damaged: the process was watched in an unknown mode");
    return 0;
}

static int add_overlap(struct kt_trace_builder *b, const void *payload, size_t size,
                       struct kt_error *err)
{
    struct kt_overlap_row *overlap = KT_PUSH(b->index.overlaps);
    (void)size;
    if (!overlap)
        return kt_no_memory(err);
    memcpy(overlap, payload, sizeof(*overlap));
    if (kt_layout_check(&kt_overlap_layout, overlap, 1))
        return kt_fail(err, "it is damaged: an overlap has an unknown kind");
    return 0;
}

static int add_module(struct kt_trace_builder *b, const void *payload, size_t size,
                      struct kt_error *err)
{
    struct kt_module_row *module = KT_PUSH(b->index.modules);
    (void)size;
    if (!module)
        return kt_no_memory(err);
    memcpy(module, payload, sizeof(*module));
    return 0;
}

static int add_stack(struct kt_trace_builder *b, const void *payload, size_t size,
                     struct kt_error *err)
{
    struct kt_frame *frames = KT_EXTEND(b->index.frames, size / sizeof(*frames));
    if (!frames)
        return kt_no_memory(err);
    memcpy(frames, payload, kt_round_down(size, sizeof(*frames)));
    return 0;
}

static int add_python_site(struct kt_trace_builder *b, const void *payload, size_t size,
                           struct kt_error *err)
{
    struct kt_python_site_row *row = KT_PUSH(b->index.python_sites);
    (void)size;
    if (!row)
        return kt_no_memory(err);
    memcpy(row, payload, sizeof(*row));
    return 0;
}

static int add_site(struct kt_trace_builder *b, const void *payload, size_t size,
                    struct kt_error *err)
{
    const struct kt_site_record *record = payload;
    const struct kt_open_call *call = kt_trace_find_call(b, record->correlation);
    (void)size;
    for (uint32_t i = 0; call && i < call->count[KT_EVENTS]; i++) {
        struct kt_event_row *row =
            kt_table_writer_row(b->tables[KT_EVENTS], call->first[KT_EVENTS] + i, err);
        if (!row)
            return -1;
        row->stack = record->stack;
    }
    return 0;
}

static int add_mark(struct kt_trace_builder *b, const void *payload, size_t size,
                    struct kt_error *err)
{
    (void)size;
    return append(b, KT_MARKS, payload, err);
}

static const struct record_type {
    size_t min_size;
    int (*add)(struct kt_trace_builder *, const void *, size_t, struct kt_error *);
} record_types[] = {
    [KT_RECORD_PROCESS] = { sizeof(struct kt_process), add_process },
    [KT_RECORD_CALL_NAME] = { sizeof(struct kt_call_name), add_call_name },
    [KT_RECORD_KERNEL] = { sizeof(struct kt_kernel_record), add_kernel },
    [KT_RECORD_LAUNCH] = { sizeof(struct kt_launch_row), add_launch },
    [KT_RECORD_EVENT] = { sizeof(struct kt_event_row), add_event },
    [KT_RECORD_RETURN] = { sizeof(struct kt_return_record), add_return },
    [KT_RECORD_TIMES] = { 0, add_times },
    [KT_RECORD_NOTE] = { 0, add_note },
    [KT_RECORD_MODULE] = { sizeof(struct kt_module_row), add_module },
    [KT_RECORD_STACK] = { sizeof(struct kt_frame), add_stack },
    [KT_RECORD_SITE] = { sizeof(struct kt_site_record), add_site },
    [KT_RECORD_MARK] = { sizeof(struct kt_mark), add_mark },
    [KT_RECORD_FINDING] = { offsetof(struct kt_finding_row, count), add_finding },
    [KT_RECORD_REMARK] = { 0, add_remark },
    [KT_RECORD_WATCH] = { offsetof(struct kt_watch_row, finished_until), add_watch },
    [KT_RECORD_OVERLAP] = { sizeof(struct kt_overlap_row), add_overlap },
    [KT_RECORD_PYTHON_FRAME] = { sizeof(struct kt_python_frame_record), add_python_frame },
    [KT_RECORD_PYTHON_SITE] = { sizeof(struct kt_python_site_row), add_python_site },
    [KT_RECORD_SCOPE] = { sizeof(struct kt_scope_record), add_scope },
    [KT_RECORD_SNAPSHOT] = { 0, kt_trace_snapshot_apply },
};

int kt_trace_builder_add(void *opaque, const struct kt_record *record, struct kt_error *err)
{
    if (record->type >= KT_COUNT(record_types) ||
        record->size < record_types[record->type].min_size)
        return kt_fail(err, "it is damaged: a record has type %u and %u bytes", record->type,
                       record->size);
    return record_types[record->type].add(opaque, record + 1, record->size, err);
}

static int write_index(hid_t file, const struct kt_trace_index *index, struct kt_error *err)
{
    if (kt_h5_write_attributes(file, &kt_process_layout, &index->process, err) < 0 ||
        kt_h5_write_strings(file, "kernel_names", &index->kernel_names, err) < 0 ||
        kt_h5_write_strings(file, "notes", &index->notes, err) < 0 ||
        kt_h5_write_strings(file, "remarks", &index->remarks, err) < 0 ||
        kt_h5_write_table(file, "kernels", &kt_kernel_layout, index->kernels.items,
                          index->kernels.count, err) < 0 ||
        kt_h5_write_table(file, "parameters", &kt_parameter_layout, index->parameters.items,
                          index->parameters.count, err) < 0 ||
        kt_h5_write_table(file, "frames", &kt_frame_layout, index->frames.items,
                          index->frames.count, err) < 0 ||
        kt_h5_write_table(file, "modules", &kt_module_layout, index->modules.items,
                          index->modules.count, err) < 0 ||
        kt_h5_write_table(file, "python_frames", &kt_python_frame_layout, index->python.rows.items,
                          index->python.rows.count, err) < 0 ||
        kt_h5_write_table(file, "python_names", &kt_byte_layout, index->python.names.items,
                          index->python.names.count, err) < 0 ||
        kt_h5_write_table(file, "python_sites", &kt_python_site_layout, index->python_sites.items,
                          index->python_sites.count, err) < 0 ||
        kt_h5_write_table(file, "scopes", &kt_scope_layout, index->python.scopes.items,
                          index->python.scopes.count, err) < 0 ||
        kt_h5_write_table(file, "watch", &kt_watch_layout, &index->watch,
                          index->watch.mode == KT_WATCH_NOTHING ? 0 : 1, err) < 0 ||
        kt_h5_write_table(file, "settled", &kt_settled_layout, &index->settled,
                          index->settled.launches ? 1 : 0, err) < 0 ||
        kt_h5_write_table(file, "overlaps", &kt_overlap_layout, index->overlaps.items,
                          index->overlaps.count, err) < 0 ||
        kt_h5_write_table(file, "findings", &kt_finding_layout, index->findings.items,
                          index->findings.count, err) < 0)
        return -1;
    return kt_h5_write_table(file, "calls", &kt_call_name_layout, index->calls.items,
                             index->calls.count, err);
}

int kt_trace_builder_finish(struct kt_trace_builder *b, int status, struct kt_error *err)
{
    for (enum kt_trace_table table = KT_LAUNCHES; table < KT_TRACE_TABLE_COUNT; table++) {
        status = kt_table_writer_finish(b->tables[table], status, err);
        free(b->kept[table].items);
    }
    b->index.process.untimed = b->index.process.timing ? b->untimed : 0;
    b->index.process.unmatched = b->unmatched;
    if (status == 0)
        status = write_index(b->file, &b->index, err);
    status = kt_h5_finish(b->file, status, err);
    kt_trace_forget_late_calls(b);
    kt_map_clear(&b->known_arguments);
    free(b->name_hashes.items);
    kt_trace_index_clear(&b->index);
    free(b);
    return status;
}
