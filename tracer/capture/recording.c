#include "tracer/capture/recording.h"

#include <stdlib.h>

#include "common/format/transfer.h"
#include "tracer/capture/buffer_digests.h"
#include "tracer/capture/capture_send.h"
#include "tracer/capture/chunk_index.h"
#include "tracer/capture/describe.h"
#include "tracer/capture/reach.h"
#include "tracer/capture/staging.h"
#include "tracer/core/clock.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/registry/events.h"
#include "tracer/registry/textures.h"

struct kt_recorded_buffer {
    uint64_t address, size, serial;
    bool is_freed;
};

static uint64_t recording_number = 1; /* of the latest; the closed gate guards it */
/* It changes whenever a recording begins or saves a buffer. */
static _Atomic uint64_t saves = 1;
/* The allocation to which this thread's latest skipped download went, while it is not saved. */
static _Thread_local struct {
    uint64_t address, size, saves, allocations;
} unread;

static struct kt_allocation_list *live_allocations(const struct kt_recording *recording)
{
    struct kt_allocation_list *list = &recording->context->scanner->allocations;
    return kt_allocations_refresh(list) ? list : NULL;
}

static bool is_saved(const struct kt_recording *recording, const struct kt_allocation *allocation)
{
    return kt_map_find(&recording->saved, allocation->serial, allocation->address) != NULL;
}

KT_RARE static bool points_to_unsettled(const struct kt_recording *recording,
                                        const struct kt_allocation_list *list,
                                        const struct kt_capture *capture)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= capture->arguments.count; at += 4) {
        uint64_t word;
        memcpy(&word, capture->arguments.items + at, sizeof(word));
        ptrdiff_t i = word ? kt_allocations_find(list, word) : -1;
        const struct kt_allocation *a = i < 0 ? NULL : &list->items[i];
        if (a &&
            (a->memory == KT_MEMORY_POOL || a->memory == KT_MEMORY_GRAPH ||
             a->memory == KT_MEMORY_IPC) &&
            a->serial >= recording->first_serial && !is_saved(recording, a))
            return true;
    }
    return false;
}

/* Stream-ordered memory may still be in use by its last owner when the call that allocates it
 * returns, and an IPC handle that is opened again gives memory that is in use. That has ended when
 * the stream reaches the first operation on it. A correct program does not read what was left
 * there, but the bytes that it never overwrites are part of the outputs. */
static int await_memory(struct kt_recording *recording, struct kt_capture_session *session,
                        struct kt_error *err)
{
    const struct kt_allocation_list *list = live_allocations(recording);
    if (!list)
        return kt_no_memory(err);
    if (!recording->operations) {
        recording->first_serial = list->version;
        return kt_capture_session_await_earlier(session, err);
    }
    if (!recording->wants_outputs || !points_to_unsettled(recording, list, &session->capture))
        return 0;
    kt_recording_note_wait("read memory that is new from a pool or from another process");
    CUresult result = kt_capture_session_await_stream(session);
    if (result == CUDA_ERROR_NOT_READY)
        return kt_fail_unavailable(err,
                                   "earlier work on its stream was still running after --wait");
    return kt_driver_check(result, "earlier work", err);
}

void kt_recording_note_wait(const char *purpose)
{
    kt_note(
        "the recording waits for a stream to %s, which can hide a race, though not from --check",
        purpose);
}

static int add_blob(const struct kt_recording *recording, struct kt_capture *capture,
                    struct kt_blob_row row, int32_t *index, struct kt_error *err)
{
    struct kt_blob_row *slot = KT_PUSH(capture->blobs);
    if (!slot)
        return kt_no_memory(err);
    *slot = row;
    *index = (int32_t)(recording->blobs + capture->blobs.count - 1);
    return 0;
}

static int find_cubin(struct kt_recording *recording, struct kt_capture *capture,
                      const struct kt_module *module, int32_t *blob, struct kt_error *err)
{
    struct kt_map_entry *entry = kt_map_put(&recording->cubins, (uintptr_t)module, 0);
    struct kt_blob_row row = { .size = module->size, .first = capture->digests.count };
    if (!entry)
        return kt_no_memory(err);
    if (entry->number) {
        *blob = (int32_t)entry->number - 1;
        return 0;
    }
    if (kt_describe_cubin(capture, recording->context, (struct kt_module *)module, err) < 0 ||
        add_blob(recording, capture, row, blob, err) < 0)
        return -1;
    entry->number = (uint64_t)*blob + 1;
    return 0;
}

static bool overlaps_earlier(const struct kt_recording *recording, const struct kt_buffer *buffer)
{
    KT_EACH (earlier, recording->buffers)
        if (earlier->address < buffer->address + buffer->size &&
            buffer->address < earlier->address + earlier->size)
            return true;
    return false;
}

/* A variable gets its module's cubin as its `from`. */
static int describe_buffer(struct kt_recording *recording, struct kt_capture *capture, size_t index,
                           struct kt_error *err)
{
    struct kt_buffer *buffer = &capture->buffers.items[index];
    int32_t cubin = 0;
    if (buffer->memory == KT_MEMORY_VARIABLE) {
        const struct kt_module *module = kt_reach_allocation(recording->context, buffer)->module;
        if (find_cubin(recording, capture, module, &cubin, err) < 0)
            return -1;
        if (overlaps_earlier(recording, buffer))
            kt_capture_add_gap(capture, KT_GAP_STATE,
                               "a module's variables took the addresses of an unloaded module's");
    }
    buffer->from = (uint32_t)cubin;
    buffer->from_offset = 0;
    return 0;
}

KT_RARE static int save_buffers(struct kt_recording *recording, struct kt_capture_session *session,
                                struct kt_error *err)
{
    if (kt_capture_session_store(session, KT_BEFORE, err) < 0)
        return -1;
    for (size_t i = 0; i < session->capture.buffers.count; i++)
        if (describe_buffer(recording, &session->capture, i, err) < 0)
            return -1;
    return 0;
}

/* Adds the memory that is not saved yet, and that the words of the capture's arguments lead to or
 * that is a variable of `module`, which may be NULL. */
KT_HOT KT_APART static int save_first_touches(struct kt_recording *recording,
                                              struct kt_capture_session *session,
                                              const struct kt_module *module, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    if (kt_scanner_claim(recording->context->scanner, err) < 0 ||
        await_memory(recording, session, err) < 0 ||
        kt_reach_first_touches(recording->context, module, &recording->saved, capture, err) < 0)
        return -1;
    return capture->buffers.count ? save_buffers(recording, session, err) : 0;
}

/* Sends the capture's tables and the record that completes them. Only then do its buffers and blobs
 * count as the recording's. */
static int commit(struct kt_recording *recording, const struct kt_capture *capture,
                  enum kt_record_type type, const void *record, size_t size, struct kt_error *err)
{
    const struct kt_capture_info *machine = &recording->context->info;
    bool is_first = type == KT_RECORD_OPERATION && !recording->operations;
    if (kt_staging_send_tables(capture, err) < 0 ||
        kt_capture_send(type, record, size, machine, is_first ? sizeof(*machine) : 0, err) < 0)
        return -1;
    recording->blobs += (uint32_t)capture->blobs.count;
    KT_EACH (buffer, capture->buffers) {
        uint64_t serial = kt_reach_allocation(recording->context, buffer)->serial;
        struct kt_recorded_buffer *own = KT_PUSH(recording->buffers);
        saves++;
        if (!own || !kt_map_put(&recording->saved, serial, buffer->address))
            return kt_no_memory(err);
        *own = (struct kt_recorded_buffer){ buffer->address, buffer->size, serial, false };
    }
    return 0;
}

static int commit_operation(struct kt_recording *recording,
                            const struct kt_capture_session *session,
                            struct kt_operation_record *record, uint64_t *number,
                            struct kt_error *err)
{
    if (recording->operations == KT_RECORDED_WORK_LIMIT)
        return kt_fail_unavailable(err, "a recording holds at most %d launches, copies and memsets",
                                   KT_RECORDED_WORK_LIMIT);
    if ((recording->argument_bytes += session->capture.arguments.count) >
        KT_RECORDED_ARGUMENT_LIMIT)
        return kt_fail_unavailable(err, "a recording holds at most %s of arguments",
                                   kt_size_text(KT_RECORDED_ARGUMENT_LIMIT).text);
    record->row.time = kt_quick_clock();
    record->row.stream = kt_this_thread()->call.row.stream;
    record->row.branch = kt_this_thread()->node.branch;
    record->row.graph_node = session->launch.graph_node;
    if (commit(recording, &session->capture, KT_RECORD_OPERATION, record, sizeof(*record), err) < 0)
        return -1;
    *number = recording->operations++;
    return 0;
}

static int note_textures(const struct kt_recording *recording, struct kt_capture *capture,
                         struct kt_error *err)
{
    if (kt_textures_list(recording->context->handle, capture, err) < 0)
        return -1;
    if (capture->textures.count)
        kt_capture_add_gap(capture, KT_GAP_STATE, KT_GAP_TEXT_TEXTURES);
    capture->textures.count = 0;
    return 0;
}

static void note_events(const CUlaunchConfig *config)
{
    for (const CUlaunchAttribute *a = config->attrs; a < config->attrs + config->numAttrs; a++)
        if (a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            kt_events_record_unseen(a->value.programmaticEvent.event);
        else if (a->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            kt_events_record_unseen(a->value.launchCompletionEvent.event);
}

/* Returns whether the kernel's latest launch in this recording had the same code and attributes.
 * Unloading code makes all attributes stale, so a handle that was reused does not count. */
static bool repeats_kernel(const struct kt_launch *launch)
{
    const struct kt_recorded_kernel *latest = &launch->kernel->recorded;
    return latest->recording == recording_number && latest->handle == launch->handle &&
           kt_attributes_are_current(&latest->attributes, launch->config.sharedMemBytes);
}

/* Describes a launch that repeats no other. A name can have thousands of letters, and a module
 * thousands of variables, so only a kernel's first launch deals with them. That launch leaves its
 * module in the session. */
KT_RARE static int describe_anew(struct kt_recording *recording, struct kt_capture_session *session,
                                 struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    const struct kt_launch *launch = &session->launch;
    struct kt_recorded_kernel latest = { .handle = launch->handle, .recording = recording_number };
    struct kt_module *module = kt_modules_of_function(launch->handle);
    if (!module)
        return kt_fail_unavailable(err, "CUPTI did not report the kernel's cubin");
    struct kt_map_entry *known =
        kt_map_put(&recording->kernels, launch->kernel->index, (uintptr_t)module);
    if (!known)
        return kt_no_memory(err);
    session->module = known->number ? NULL : module;
    if ((session->module && kt_describe_kernel(capture, launch->kernel, err) < 0) ||
        kt_describe_launch(capture, recording->context, launch, &latest.attributes, err) < 0 ||
        find_cubin(recording, capture, module, &latest.cubin, err) < 0)
        return -1;
    known->number = 1;
    launch->kernel->recorded = latest;
    return 0;
}

int kt_recording_add_launch(struct kt_recording *recording, struct kt_capture_session *session,
                            bool is_wanted, uint64_t *number, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    const struct kt_launch *launch = &session->launch;
    const CUlaunchConfig *c = &launch->config;
    const struct kt_running_node *node = &kt_this_thread()->node;
    bool repeats = repeats_kernel(launch);
    if (kt_scanner_claim(recording->context->scanner, err) < 0 ||
        (repeats ? kt_describe_call(capture, launch, err)
                 : describe_anew(recording, session, err)) < 0 ||
        note_textures(recording, capture, err) < 0 ||
        save_first_touches(recording, session, session->module, err) < 0)
        return -1;
    if (!session->module)
        capture->parameters.count = 0;
    note_events(c);
    struct kt_operation_record record = {
        .row = { .kind = KT_OPERATION_LAUNCH,
                 .id = launch->id,
                 .nth = launch->nth,
                 .blob = launch->kernel->recorded.cubin,
                 .grid = { c->gridDimX, c->gridDimY, c->gridDimZ },
                 .block = { c->blockDimX, c->blockDimY, c->blockDimZ },
                 .shared_bytes = c->sharedMemBytes,
                 .transfer.value = node->since },
        .kernel = launch->kernel->index,
        .repeats_kernel = repeats,
        .is_wanted = is_wanted,
    };
    if (node->starts_early || kt_launch_is_dependent(launch))
        record.row.order = KT_ORDER_STARTS_EARLY;
    return commit_operation(recording, session, &record, number, err);
}

/* Gives the search a word to start from, as if it were an argument. */
static int add_word(struct kt_capture *capture, uint64_t word, struct kt_error *err)
{
    struct kt_parameter *parameter = KT_PUSH(capture->parameters);
    void *bytes = parameter ? KT_EXTEND(capture->arguments, sizeof(word)) : NULL;
    if (!bytes)
        return kt_no_memory(err);
    *parameter =
        (struct kt_parameter){ (uint32_t)(capture->arguments.count - sizeof(word)), sizeof(word) };
    memcpy(bytes, &word, sizeof(word));
    return 0;
}

static int save_from_words(struct kt_recording *recording, struct kt_capture_session *session,
                           struct kt_error *err)
{
    int status = save_first_touches(recording, session, NULL, err);
    session->capture.parameters.count = session->capture.arguments.count = 0;
    return status;
}

static bool is_held(const struct kt_recording *recording, const struct kt_capture *capture,
                    uint64_t address)
{
    const struct kt_allocation_list *list = &recording->context->scanner->allocations;
    ptrdiff_t i = kt_allocations_find(list, address);
    return i >= 0 &&
           (is_saved(recording, &list->items[i]) || kt_capture_buffer_at(capture, address) >= 0);
}

int kt_recording_add_transfer(struct kt_recording *recording, struct kt_capture_session *session,
                              const struct kt_operation_row *row, uint64_t *number,
                              struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    struct kt_operation_record record = { .row = *row };
    uint64_t ends[2] = { row->kind == KT_OPERATION_DOWNLOAD ? 0 : row->transfer.address,
                         row->kind == KT_OPERATION_UPLOAD ? 0 : row->transfer.source };
    record.row.blob = -1;
    kt_describe_where(&session->launch);
    if (add_word(capture, ends[0], err) < 0 || add_word(capture, ends[1], err) < 0 ||
        save_from_words(recording, session, err) < 0)
        return -1;
    if ((ends[0] && !is_held(recording, capture, ends[0])) ||
        (ends[1] && !is_held(recording, capture, ends[1])))
        return kt_fail_unavailable(err, "it uses memory that ktrace cannot read");
    return commit_operation(recording, session, &record, number, err);
}

/* Adds one word for each allocation that the bytes point into. */
static int add_pointers(const struct kt_recording *recording, struct kt_capture *capture,
                        const unsigned char *bytes, uint64_t size, struct kt_error *err)
{
    const struct kt_allocation_list *list = live_allocations(recording);
    bool *seen = list ? calloc(list->count + 1, sizeof(*seen)) : NULL;
    int status = seen ? 0 : kt_no_memory(err);
    if (status == 0 && list->count) {
        const struct kt_allocation *last = &list->items[list->count - 1];
        uint64_t lowest = list->items[0].address, span = last->address + last->size - lowest;
        for (uint64_t at = 0, word; status == 0 && at + sizeof(word) <= size; at += sizeof(word)) {
            memcpy(&word, bytes + at, sizeof(word));
            ptrdiff_t i = word - lowest < span ? kt_allocations_find(list, word) : -1;
            if (i >= 0 && !seen[i]) {
                seen[i] = true;
                status = add_word(capture, word, err);
            }
        }
    }
    free(seen);
    return status;
}

/* Returns the rows of the host's end one after another. The caller frees *copy. */
static const unsigned char *host_bytes(const struct kt_operation_row *row, unsigned char **copy)
{
    const struct kt_transfer *t = &row->transfer;
    struct kt_transfer_end end =
        row->kind == KT_OPERATION_UPLOAD ? kt_transfer_source(t) : kt_transfer_destination(t);
    uint64_t size = kt_transfer_size(t);
    if (kt_transfer_span(t, end) == size)
        return (const unsigned char *)(uintptr_t)end.address;
    *copy = malloc(size);
    for (uint64_t at = 0; *copy && at < size; at += t->width)
        memcpy(*copy + at, (const void *)(uintptr_t)kt_transfer_address_of(t, end, at), t->width);
    return *copy;
}

static int store_blob(const struct kt_recording *recording, struct kt_capture *capture,
                      const unsigned char *bytes, uint64_t size, int32_t *blob,
                      struct kt_error *err)
{
    struct kt_source source = { .host = bytes,
                                .size = size,
                                .first_digest = capture->digests.count };
    struct kt_digest *digests = KT_EXTEND(capture->digests, kt_chunk_count(size));
    if (!digests)
        return kt_no_memory(err);
    kt_digest_chunks(bytes, size, digests);
    if (kt_scanner_claim(recording->context->scanner, err) < 0 ||
        kt_staging_store(recording->context->scanner, capture, &source, 1, err) < 0)
        return -1;
    return add_blob(recording, capture, (struct kt_blob_row){ size, source.first_digest }, blob,
                    err);
}

int kt_recording_add_host_bytes(struct kt_recording *recording, struct kt_capture_session *session,
                                const struct kt_operation_row *row, uint64_t number,
                                bool follows_pointers, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    struct kt_result_record record = { .operation = number };
    uint64_t size = kt_transfer_size(&row->transfer);
    unsigned char *copy = NULL;
    const unsigned char *bytes = host_bytes(row, &copy);
    int status = bytes ? 0 : kt_no_memory(err);
    uint64_t skew = kt_min(-row->transfer.address % sizeof(uint64_t), size);
    if (status == 0 && follows_pointers)
        status = add_pointers(recording, capture, bytes + skew, size - skew, err);
    if (status == 0 && capture->parameters.count)
        status = save_from_words(recording, session, err);
    if (status == 0)
        status = store_blob(recording, capture, bytes, size, &record.blob, err);
    free(copy);
    return status < 0 ? -1
                      : commit(recording, capture, KT_RECORD_RESULT, &record, sizeof(record), err);
}

void kt_recording_reject(uint64_t number, CUresult status)
{
    struct kt_result_record record = { .operation = number, .status = (int32_t)status, .blob = -1 };
    kt_capture_send_record(KT_RECORD_RESULT, &record, sizeof(record));
}

bool kt_recording_has_buffer_in(const struct kt_recording *recording, uint64_t address,
                                uint64_t size)
{
    KT_EACH (buffer, recording->buffers)
        if (!buffer->is_freed && buffer->address - address < size)
            return true;
    return false;
}

/* Pinned memory that ktrace has not seen allocated counts as one allocation. */
static struct kt_allocation allocation_at(const struct kt_recording *recording, uint64_t address)
{
    const struct kt_allocation_list *list = live_allocations(recording);
    ptrdiff_t i = list ? kt_allocations_find(list, address) : -1;
    return i < 0 ? (struct kt_allocation){ 0 } : list->items[i];
}

bool kt_recording_skip_download(struct kt_recording *recording, uint64_t address)
{
    struct kt_allocation allocation = allocation_at(recording, address);
    if (!kt_map_put(&recording->skipped_downloads, allocation.serial, allocation.address))
        return false;
    unread.address = allocation.address;
    unread.size = is_saved(recording, &allocation) ? 0 : allocation.size;
    unread.saves = saves;
    unread.allocations = recording->context->scanner->allocations.version;
    return true;
}

bool kt_recording_needs_no_copy_to(uint64_t address)
{
    return address - unread.address < unread.size && unread.saves == saves &&
           unread.allocations == kt_allocations_version();
}

bool kt_recording_may_write(const struct kt_recording *recording, uint64_t address)
{
    struct kt_allocation allocation = allocation_at(recording, address);
    return is_saved(recording, &allocation) ||
           kt_map_find(&recording->skipped_downloads, allocation.serial, allocation.address);
}

/* Lists the live buffers that start in a range, as buffers of zeros. `from` is each one's index in
 * the recording. */
static int list_live(struct kt_recording *recording, struct kt_capture *capture, uint64_t address,
                     uint64_t size, struct kt_error *err)
{
    const struct kt_allocation_list *list = live_allocations(recording);
    if (!list)
        return kt_no_memory(err);
    KT_EACH (own, recording->buffers) {
        ptrdiff_t i = kt_allocations_find(list, own->address);
        own->is_freed |= i < 0 || list->items[i].serial != own->serial;
        if (own->is_freed || own->address - address >= size ||
            !kt_reach_can_read(recording->context, &list->items[i]))
            continue;
        struct kt_buffer *buffer = KT_PUSH(capture->buffers);
        if (!buffer)
            return kt_no_memory(err);
        *buffer = (struct kt_buffer){ .address = own->address,
                                      .size = own->size,
                                      .before = capture->digests.count,
                                      .from = (uint32_t)(own - recording->buffers.items) };
        if (!KT_EXTEND(capture->digests, kt_chunk_count(own->size)))
            return kt_no_memory(err);
    }
    return 0;
}

static int send_output(const struct kt_capture *capture, const struct kt_buffer *buffer,
                       bool is_freed, struct kt_error *err)
{
    struct kt_capture digests = { .digests = { .items = capture->digests.items + buffer->after,
                                               .count = kt_chunk_count(buffer->size) } };
    struct kt_output_record record = { .buffer = buffer->from,
                                       .is_freed = is_freed,
                                       .points_to_variables = buffer->points_to_variables };
    if (kt_staging_send_tables(&digests, err) < 0)
        return -1;
    return kt_capture_send(KT_RECORD_OUTPUT, &record, sizeof(record), NULL, 0, err);
}

static int digest_live(struct kt_recording *recording, struct kt_capture *capture, uint64_t address,
                       uint64_t size, struct kt_error *err)
{
    struct kt_scanner *scanner = recording->context->scanner;
    if (kt_scanner_claim(scanner, err) < 0 || list_live(recording, capture, address, size, err) < 0)
        return -1;
    return kt_buffer_digests_after(scanner, capture, err);
}

void kt_recording_review_files(struct kt_recording *recording, struct kt_capture_session *session)
{
    struct kt_capture *capture = &session->capture;
    if (digest_live(recording, capture, 0, UINT64_MAX, &(struct kt_error){ 0 }) < 0)
        return;
    KT_EACH (buffer, capture->buffers)
        kt_chunk_index_confirm(capture->digests.items + buffer->after,
                               kt_chunk_count(buffer->size));
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&recording->cubins, e));) {
        const struct kt_module *module = (const void *)(uintptr_t)e->a;
        kt_chunk_index_confirm(module->digests, e->number ? kt_chunk_count(module->size) : 0);
    }
    kt_chunk_index_review();
}

static int save_contents(struct kt_recording *recording, struct kt_capture_session *session,
                         uint64_t address, uint64_t size, bool are_freed, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    if (digest_live(recording, capture, address, size, err) < 0 ||
        kt_capture_session_store(session, KT_AFTER, err) < 0)
        return -1;
    KT_EACH (buffer, capture->buffers) {
        if (send_output(capture, buffer, are_freed, err) < 0)
            return -1;
        recording->buffers.items[buffer->from].is_freed = are_freed;
    }
    return 0;
}

int kt_recording_save_freed(struct kt_recording *recording, struct kt_capture_session *session,
                            uint64_t address, uint64_t size, struct kt_error *err)
{
    return save_contents(recording, session, address, size, true, err);
}

int kt_recording_save_outputs(struct kt_recording *recording, struct kt_capture_session *session,
                              struct kt_error *err)
{
    return save_contents(recording, session, 0, UINT64_MAX, false, err);
}

void kt_recording_clear(struct kt_recording *recording)
{
    free(recording->buffers.items);
    kt_map_clear(&recording->saved);
    kt_map_clear(&recording->cubins);
    kt_map_clear(&recording->kernels);
    kt_map_clear(&recording->skipped_downloads);
    *recording = (struct kt_recording){ 0 };
    recording_number++;
    saves++;
}
