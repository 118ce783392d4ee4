#include "replay/recording/player.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/transfer.h"
#include "replay/engine/launch.h"
#include "replay/engine/slabs.h"

#define HEARTBEAT_PERIOD (100 * KT_MILLISECOND)

static int load_code(struct kt_player *p, struct kt_error *err)
{
    struct kt_code recorded = kt_replay_recorded_code(kt_session_replay(p->session), 0);
    return kt_session_load_code(p->session, &recorded, err);
}

int kt_player_open(struct kt_player *p, struct kt_error *err)
{
    const struct kt_capture *capture = p->capture = p->inspector->capture;
    bool reuses_addresses = false;
    if (!(p->first_chunks = calloc(capture->buffers.count + 1, sizeof(*p->first_chunks))) ||
        !(p->download_differs = calloc(capture->operations.count, sizeof(bool))))
        return kt_no_memory(err);
    for (size_t i = 0; i < capture->buffers.count; i++) {
        p->first_chunks[i + 1] =
            p->first_chunks[i] + kt_chunk_count(capture->buffers.items[i].size);
        reuses_addresses |= p->index->lives[i].is_late;
    }
    if (reuses_addresses && p->session->mounted.placement.moved_allocations)
        return kt_fail_unavailable(err, "the recording's buffers cannot be moved, because it uses "
                                        "some addresses for several of them");
    return load_code(p, err);
}

void kt_player_close(struct kt_player *p)
{
    free(p->first_chunks);
    free(p->download_differs);
}

int kt_player_rewind(struct kt_player *p, struct kt_error *err)
{
    p->placed = 0;
    return load_code(p, err) < 0 ? -1 : kt_session_restore(p->session, err);
}

static int place(struct kt_session *s, size_t region, struct kt_error *err)
{
    uint64_t size = s->mounted.replay->regions[region].size;
    for (uint64_t at = 0; at < size; at += s->slab_size)
        if (kt_slabs_upload(s, (struct kt_slice){ region, at, kt_min(s->slab_size, size - at) },
                            err) < 0)
            return -1;
    return 0;
}

int kt_player_enter(struct kt_player *p, size_t operation, struct kt_error *err)
{
    for (; p->placed < p->capture->operations.items[operation].buffers; p->placed++)
        if (p->index->lives[p->placed].is_late && place(p->session, p->placed, err) < 0)
            return -1;
    return 0;
}

bool kt_player_places_buffers(const struct kt_player *p, size_t operation)
{
    for (size_t i = p->placed; i < p->capture->operations.items[operation].buffers; i++)
        if (p->index->lives[i].is_late)
            return true;
    return false;
}

int kt_player_queue_launch(struct kt_player *p, size_t operation, CUfunction other,
                           struct kt_error *err)
{
    CUfunction function = other ? other : p->session->mounted.functions[operation];
    if (kt_launch_prepare_one(p->session, operation, function, err) < 0)
        return -1;
    CUresult result = kt_launch_queue_one(p->session, operation, function);
    /* Under CUDA_LAUNCH_BLOCKING the launch itself returns a fault, which the wait then reports. */
    if (result == CUDA_SUCCESS || kt_launch_await(p->session, p->timeout) != CUDA_SUCCESS)
        return 0;
    return kt_fail_unavailable(err, "this GPU refuses launch %" PRIu64 ": %s",
                               p->capture->operations.items[operation].id,
                               kt_driver_error_name(result));
}

/* A damaged file must not make the replay write to memory that is not the recording's. */
static int locate(const struct kt_player *p, size_t operation, struct kt_transfer_end *end,
                  struct kt_error *err)
{
    const struct kt_transfer *t = &p->capture->operations.items[operation].transfer;
    ptrdiff_t buffer = kt_recording_buffer_at(p->index, operation, end->address);
    if (buffer < 0 || kt_recording_buffer_at(p->index, operation,
                                             end->address + kt_transfer_span(t, *end) - 1) < 0)
        return kt_fail(err, "operation %zu of the recording lies outside its memory", operation);
    end->address = kt_player_translate(p, (size_t)buffer, end->address);
    return 0;
}

static int queue_copy(const struct kt_transfer *t, struct kt_transfer_end to,
                      struct kt_transfer_end from, CUstream stream, struct kt_error *err)
{
    uint64_t size = kt_transfer_size(t);
    if (kt_transfer_span(t, to) == size && kt_transfer_span(t, from) == size)
        return KT_CU(err, cuMemcpyAsync, to.address, from.address, size, stream);
    for (uint64_t z = 0; z < t->depth; z++) {
        CUDA_MEMCPY3D slice = { .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .srcDevice = from.address + z * from.slice_pitch,
                                .srcPitch = kt_max(from.pitch, t->width),
                                .srcHeight = t->height,
                                .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .dstDevice = to.address + z * to.slice_pitch,
                                .dstPitch = kt_max(to.pitch, t->width),
                                .dstHeight = t->height,
                                .WidthInBytes = t->width,
                                .Height = t->height,
                                .Depth = 1 };
        if (KT_CU(err, cuMemcpy3DAsync, &slice, stream) < 0)
            return -1;
    }
    return 0;
}

int kt_player_queue_transfer(struct kt_player *p, size_t operation, void *host,
                             struct kt_error *err)
{
    const struct kt_operation_row *row = &p->capture->operations.items[operation];
    const struct kt_transfer *t = &row->transfer;
    struct kt_transfer_end to = kt_transfer_destination(t), from = kt_transfer_source(t);
    struct kt_transfer_end dense = kt_transfer_dense(t, (uintptr_t)host);
    CUstream stream = p->session->stream;
    if (row->kind == KT_OPERATION_MEMSET)
        return locate(p, operation, &to, err) < 0
                   ? -1
                   : kt_transfer_queue_memset(t, to.address, stream, err);
    if (row->kind == KT_OPERATION_UPLOAD)
        from = dense;
    else if (locate(p, operation, &from, err) < 0)
        return -1;
    if (row->kind == KT_OPERATION_DOWNLOAD) {
        if (queue_copy(t, dense, from, stream, err) < 0)
            return -1;
        /* If kernels reach the pinned memory that it went to, they must see the bytes too. */
        ptrdiff_t buffer = kt_recording_buffer_at(p->index, operation, to.address);
        if (buffer < 0 || !kt_recording_is_live(p->index, (size_t)buffer, operation))
            return 0;
    }
    return locate(p, operation, &to, err) < 0 ? -1 : queue_copy(t, to, from, stream, err);
}

void kt_player_keep_alive(struct kt_player *p)
{
    const struct kt_session_hooks *hooks = &p->session->hooks;
    if (hooks->heartbeat && kt_steady_clock() - p->last_heartbeat > HEARTBEAT_PERIOD) {
        hooks->heartbeat(hooks->context);
        p->last_heartbeat = kt_steady_clock();
    }
}

void kt_player_await(struct kt_player *p, size_t operation)
{
    kt_player_keep_alive(p);
    if (!(p->error = (int32_t)p->session->error))
        p->error = (int32_t)kt_launch_await(p->session, p->timeout);
    p->failed = operation;
}

int kt_player_read_host_bytes(struct kt_player *p, size_t operation, void *bytes,
                              struct kt_error *err)
{
    struct kt_blob blob =
        kt_capture_listed_blob(p->capture, (size_t)p->capture->operations.items[operation].blob);
    if (kt_capture_file_read(p->inspector->file, &blob, 0, bytes, blob.size, err) < 0)
        return -1;
    const struct kt_operation_row *row = &p->capture->operations.items[operation];
    uint64_t on_gpu =
        row->kind == KT_OPERATION_UPLOAD ? row->transfer.address : row->transfer.source;
    uint64_t skew = kt_min(-on_gpu % sizeof(uint64_t), blob.size);
    kt_placement_patch(&p->session->mounted.placement, (char *)bytes + skew, blob.size - skew,
                       sizeof(uint64_t));
    return 0;
}

static int run_host_transfer(struct kt_player *p, size_t operation, struct kt_error *err)
{
    const struct kt_operation_row *row = &p->capture->operations.items[operation];
    bool is_upload = row->kind == KT_OPERATION_UPLOAD;
    uint64_t size = kt_transfer_size(&row->transfer);
    unsigned char *recorded = malloc(is_upload ? size : 2 * size);
    if (!recorded)
        return kt_no_memory(err);
    unsigned char *host = is_upload ? recorded : recorded + size;
    int status = row->blob < 0 ? 0 : kt_player_read_host_bytes(p, operation, recorded, err);
    if (status == 0 && (status = kt_player_queue_transfer(p, operation, host, err)) == 0) {
        kt_player_await(p, operation);
        p->download_differs[operation] =
            !is_upload && !p->error && row->blob >= 0 && memcmp(recorded, host, size) != 0;
        if (!is_upload && !p->error && p->on_download)
            p->on_download(p->download_context, operation, host, size);
    }
    free(recorded);
    return status;
}

int kt_player_queue(struct kt_player *p, size_t operation, struct kt_error *err)
{
    return p->capture->operations.items[operation].kind == KT_OPERATION_LAUNCH
               ? kt_player_queue_launch(p, operation, NULL, err)
               : kt_player_queue_transfer(p, operation, NULL, err);
}

int kt_player_run(struct kt_player *p, size_t operation, struct kt_error *err)
{
    const struct kt_operation_row *row = &p->capture->operations.items[operation];
    if (!kt_operation_is_work(row))
        return 0;
    if (row->kind == KT_OPERATION_UPLOAD || row->kind == KT_OPERATION_DOWNLOAD)
        return run_host_transfer(p, operation, err);
    if (kt_player_queue(p, operation, err) < 0)
        return -1;
    kt_player_await(p, operation);
    return 0;
}

int kt_player_play(struct kt_player *p, size_t first, size_t end, struct kt_error *err)
{
    for (size_t i = first; i < end && !p->error; i++)
        if (kt_player_enter(p, i, err) < 0 || kt_player_run(p, i, err) < 0)
            return -1;
    return 0;
}

int kt_player_read(struct kt_player *p, size_t buffer, uint64_t offset, void *data, size_t size,
                   struct kt_error *err)
{
    CUstream stream = p->session->stream;
    if (KT_CU(err, cuMemcpyDtoHAsync, data, kt_player_address(p, buffer) + offset, size, stream) <
        0)
        return -1;
    return KT_CU(err, cuStreamSynchronize, stream);
}

int kt_player_write(struct kt_player *p, size_t buffer, uint64_t offset, const void *data,
                    size_t size, struct kt_error *err)
{
    CUstream stream = p->session->stream;
    if (KT_CU(err, cuMemcpyHtoDAsync, kt_player_address(p, buffer) + offset, data, size, stream) <
        0)
        return -1;
    return KT_CU(err, cuStreamSynchronize, stream);
}

static void mark(const struct kt_player *p, size_t buffer, bool *chunks)
{
    for (size_t i = p->first_chunks[buffer]; i < p->first_chunks[buffer + 1]; i++)
        chunks[i] = true;
}

void kt_player_mark_unknown(const struct kt_player *p, bool *chunks)
{
    for (size_t i = 0; i < p->capture->buffers.count; i++) {
        const struct kt_buffer_life *life = &p->index->lives[i];
        if (p->capture->buffers.items[i].after == KT_ABSENT || life->first == KT_NEVER ||
            life->replaced != KT_NEVER)
            mark(p, i, chunks);
    }
}

int kt_player_verify(struct kt_player *p, size_t first, bool *matches, struct kt_error *err)
{
    const struct kt_capture *capture = p->capture;
    struct kt_comparison comparison = { 0 };
    *matches = false;
    if (p->inspector->no_output[0])
        return 0;
    if (kt_player_play(p, first, capture->operations.count, err) < 0)
        return -1;
    if (p->error || !kt_all_zero(p->download_differs, capture->operations.count))
        return 0;
    bool *left_out = calloc(p->first_chunks[capture->buffers.count] + 1, sizeof(bool));
    if (!left_out)
        return kt_no_memory(err);
    kt_player_mark_unknown(p, left_out);
    for (size_t i = 0; i < capture->buffers.count; i++)
        if (kt_memory_is_shared(capture->buffers.items[i].memory))
            mark(p, i, left_out);
    int status = kt_session_compare(
        p->session, &(struct kt_compare_options){ .left_out = left_out, .first_only = true },
        &comparison, err);
    free(left_out);
    *matches = status == 0 && !comparison.differing_bytes;
    return status;
}

int kt_player_check(const struct kt_player *p, struct kt_error *err)
{
    if (!p->error)
        return 0;
    const struct kt_operation_row *row = &p->capture->operations.items[p->failed];
    kt_error_set(err, KT_EXIT_UNAVAILABLE,
                 "the replay gets no further than %slaunch %" PRIu64 ": %s",
                 row->kind == KT_OPERATION_LAUNCH ? "" : "a copy or memset after ", row->id,
                 p->error == CUDA_ERROR_NOT_READY ? "it had not ended when the wait ran out"
                                                  : kt_driver_error_name((CUresult)p->error));
    return -1;
}
