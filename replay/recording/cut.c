#include "replay/recording/cut.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/store/capture_writer.h"
#include "common/util/files.h"
#include "common/util/map.h"

/* As in a direct capture, an argument may point just past an array or a little before it. */
#define NEIGHBOUR_LIMIT (64 * KT_MIB)
#define DISTANCE_LIMIT (2 * KT_MIB)

struct cutter {
    struct kt_player *player;
    const struct kt_operation_row *row;
    const void *cubin;
    struct kt_capture capture;
    struct kt_spans live;     /* by their addresses here; `now` is the recording's buffer */
    uint32_t *taken;          /* for each buffer of the recording: its index in the cut, plus 1 */
    KT_ARRAY(size_t) origins; /* the reverse */
    /* Chunks wait in a file with no name, since the capture's description is written before them.
     */
    int spool;
    struct kt_map spooled; /* by digest: the offset there */
    KT_ARRAY(struct kt_scan_job) jobs;
    struct kt_error *err;
};

struct cause {
    enum kt_reason reason;
    uint32_t from;
    uint64_t offset;
};

static const struct kt_buffer *recorded(const struct cutter *c, const struct kt_span *span)
{
    return &c->player->capture->buffers.items[span->now];
}

static bool is_own_variable(const struct cutter *c, const struct kt_span *span)
{
    return recorded(c, span)->memory == KT_MEMORY_VARIABLE &&
           recorded(c, span)->from == (uint32_t)c->row->blob;
}

static int add_buffer(struct cutter *c, const struct kt_span *span, struct cause cause)
{
    const struct kt_buffer *origin = recorded(c, span);
    if (c->taken[span->now])
        return 0;
    struct kt_buffer *buffer = KT_PUSH(c->capture.buffers);
    size_t *slot = KT_PUSH(c->origins);
    if (!buffer || !slot)
        return kt_no_memory(c->err);
    *slot = span->now;
    c->taken[span->now] = (uint32_t)c->capture.buffers.count;
    *buffer = (struct kt_buffer){ .address = span->start,
                                  .size = origin->size,
                                  .after = KT_ABSENT,
                                  .memory = origin->memory,
                                  .name = -1,
                                  .reason = cause.reason,
                                  .from = cause.from,
                                  .from_offset = cause.offset };
    if (origin->memory == KT_MEMORY_VARIABLE && !is_own_variable(c, span))
        buffer->memory = KT_MEMORY_FOREIGN_VARIABLE;
    if (origin->name >= 0 &&
        (buffer->name = kt_strlist_add(
             &c->capture.names, c->player->capture->names.items[origin->name], KT_NAME_LIMIT)) < 0)
        return kt_no_memory(c->err);
    return 0;
}

static bool are_joined(const struct cutter *c, const struct kt_span *lower)
{
    return lower + 1 < c->live.items + c->live.count && lower[0].end == lower[1].start &&
           recorded(c, lower)->memory == KT_MEMORY_VMM &&
           recorded(c, lower + 1)->memory == KT_MEMORY_VMM;
}

/* An array may run on through the mappings beside the one that its pointer leads into. */
static int reach(struct cutter *c, const struct kt_span *span, struct cause cause)
{
    if (c->taken[span->now])
        return 0;
    int status = add_buffer(c, span, cause);
    cause = (struct cause){ KT_REASON_NEIGHBOUR, c->taken[span->now] - 1, 0 };
    for (const struct kt_span *s = span; status == 0 && s > c->live.items && are_joined(c, s - 1);)
        status = add_buffer(c, --s, cause);
    for (const struct kt_span *s = span; status == 0 && are_joined(c, s);)
        status = add_buffer(c, ++s, cause);
    return status;
}

static const struct kt_span *holder_of(const struct cutter *c, uint64_t address)
{
    const struct kt_span *span = kt_spans_below(&c->live, address);
    return span && address < span->end ? span : NULL;
}

static int reach_beside(struct cutter *c, uint64_t word, bool is_whole_argument, struct cause cause)
{
    const struct kt_span *ending = holder_of(c, word - 1), *below = kt_spans_below(&c->live, word);
    const struct kt_span *next = below ? below + 1 : c->live.items;
    if (ending && ending->end == word &&
        (!holder_of(c, word) || ending->end - ending->start <= NEIGHBOUR_LIMIT)) {
        cause.reason = KT_REASON_ARGUMENT_END;
        return reach(c, ending, cause);
    }
    if (ending || !is_whole_argument || !next || next == c->live.items + c->live.count ||
        holder_of(c, word) || next->start - word > kt_min(next->end - next->start, DISTANCE_LIMIT))
        return 0;
    cause.reason = KT_REASON_ARGUMENT_BEFORE;
    return reach(c, next, cause);
}

static int reach_arguments(struct cutter *c, bool beside)
{
    const struct kt_capture *capture = &c->capture;
    for (uint32_t i = 0; i < capture->parameters.count; i++) {
        struct kt_parameter parameter = capture->parameters.items[i];
        for (uint64_t at = 0, word; at + sizeof(word) <= parameter.size; at += 4) {
            memcpy(&word, capture->arguments.items + parameter.offset + at, sizeof(word));
            struct cause cause = { KT_REASON_ARGUMENT, i, at };
            const struct kt_span *holder = holder_of(c, word);
            if (beside ? reach_beside(c, word, parameter.size == sizeof(word), cause) < 0
                       : holder && reach(c, holder, cause) < 0)
                return -1;
        }
    }
    return 0;
}

static int scan_chunk(struct cutter *c, size_t buffer, uint64_t start, const unsigned char *bytes,
                      size_t size, enum kt_phase phase)
{
    uint64_t lowest = c->live.items[0].start, span = c->live.items[c->live.count - 1].end - lowest;
    for (uint64_t at = 0, word; at + sizeof(word) <= size; at += sizeof(word)) {
        memcpy(&word, bytes + at, sizeof(word));
        const struct kt_span *target =
            word - lowest <= span ? kt_spans_below(&c->live, word) : NULL;
        if (!target || word > target->end)
            continue;
        c->capture.buffers.items[buffer].points_to_variables |= is_own_variable(c, target);
        if (phase == KT_BEFORE &&
            reach(c, target, (struct cause){ KT_REASON_POINTER, (uint32_t)buffer, start + at }) < 0)
            return -1;
    }
    return 0;
}

/* Chunks of slightly different lengths can have one digest, so each is kept with its padding. */
static int spool_chunk(struct cutter *c, struct kt_digest digest, unsigned char *bytes, size_t size)
{
    if (kt_map_find(&c->spooled, digest.low, digest.high))
        return 0;
    uint64_t offset = c->spooled.count * KT_CHUNK_SIZE, padded = kt_round_up(size, KT_DIGEST_BLOCK);
    struct kt_map_entry *entry = kt_map_put(&c->spooled, digest.low, digest.high);
    if (!entry)
        return kt_no_memory(c->err);
    entry->number = offset;
    memset(bytes + size, 0, padded - size);
    if (kt_write_at(c->spool, bytes, padded, offset) < 0)
        return kt_fail_unavailable(c->err, "cannot write the launch's memory: %s", strerror(errno));
    return 0;
}

/* Appends the digests of what a buffer holds now. */
static int digest_buffer(struct cutter *c, const struct kt_buffer *buffer)
{
    size_t count = kt_chunk_count(buffer->size);
    c->jobs.count = 0;
    struct kt_digest *digests = KT_EXTEND(c->capture.digests, count);
    if (!digests || !KT_EXTEND(c->jobs, count))
        return kt_no_memory(c->err);
    for (size_t i = 0; i < count; i++)
        c->jobs.items[i] = (struct kt_scan_job){ buffer->address + i * KT_CHUNK_SIZE,
                                                 kt_chunk_length(buffer->size, i), 0 };
    return kt_gpu_digest(c->player->digester, c->jobs.items, count, digests,
                         c->player->session->stream, c->err);
}

static int save_buffer(struct cutter *c, size_t index, enum kt_phase phase)
{
    static unsigned char bytes[KT_CHUNK_SIZE];
    struct kt_capture *capture = &c->capture;
    const struct kt_buffer buffer = capture->buffers.items[index];
    uint64_t first = capture->digests.count;
    bool changed = phase == KT_BEFORE;
    if (digest_buffer(c, &buffer) < 0)
        return -1;
    for (uint64_t i = 0; i < kt_chunk_count(buffer.size); i++) {
        struct kt_digest digest = capture->digests.items[first + i];
        size_t size = kt_chunk_length(buffer.size, i);
        if (phase == KT_AFTER && kt_digest_equal(digest, capture->digests.items[buffer.before + i]))
            continue;
        changed = true;
        if (!kt_digest_is_zero(digest) &&
            (kt_player_read(c->player, c->origins.items[index], i * KT_CHUNK_SIZE, bytes, size,
                            c->err) < 0 ||
             scan_chunk(c, index, i * KT_CHUNK_SIZE, bytes, size, phase) < 0 ||
             spool_chunk(c, digest, bytes, size) < 0))
            return -1;
    }
    if (!changed)
        capture->digests.count = first;
    if (phase == KT_BEFORE)
        capture->buffers.items[index].before = first;
    else
        capture->buffers.items[index].after = changed ? first : buffer.before;
    return 0;
}

static void translate(const struct cutter *c, void *words, size_t size, size_t step)
{
    kt_placement_patch(&c->player->session->mounted.placement, words, size, step);
}

static int describe(struct cutter *c, size_t operation)
{
    const struct kt_capture *recording = c->player->capture;
    struct kt_capture *capture = &c->capture;
    struct kt_blob cubin = kt_capture_listed_blob(recording, (size_t)c->row->blob);
    if (kt_recording_describe_launch(recording, operation, capture, c->err) < 0)
        return -1;
    if (!KT_EXTEND(capture->digests, kt_chunk_count(cubin.size)))
        return kt_no_memory(c->err);
    memcpy(capture->digests.items, cubin.digests, capture->digests.count * sizeof(*cubin.digests));
    capture->info.cubin_size = cubin.size;
    KT_EACH (parameter, capture->parameters)
        translate(c, capture->arguments.items + parameter->offset, parameter->size, 4);
    KT_EACH (tensor, capture->tensors) {
        uint64_t offset = tensor->address - tensor->storage;
        translate(c, &tensor->address, sizeof(tensor->address), sizeof(uint64_t));
        tensor->storage = tensor->address - offset;
    }
    KT_EACH (gap, recording->gaps)
        if ((gap->kind == KT_GAP_STATE || gap->kind == KT_GAP_OVERLAP) &&
            !kt_starts_with(gap->text, KT_GAP_TEXT_PARTIAL))
            kt_capture_add_gap(capture, gap->kind, "%s", gap->text);
    for (size_t i = 0; i < c->row->buffers; i++) {
        uint64_t address = kt_player_address(c->player, i);
        struct kt_span span = { address, address + recording->buffers.items[i].size, i };
        if (kt_recording_is_live(c->player->index, i, operation) && !kt_spans_add(&c->live, span))
            return kt_no_memory(c->err);
    }
    kt_spans_sort(&c->live);
    return 0;
}

static int save_inputs(struct cutter *c)
{
    bool takes_all = false; /* as the recording did, under --memory all */
    if (reach_arguments(c, false) < 0 || reach_arguments(c, true) < 0)
        return -1;
    KT_EACH (buffer, c->player->capture->buffers)
        takes_all |= buffer->reason == KT_REASON_ALL;
    KT_EACH (span, c->live) {
        struct cause cause = { is_own_variable(c, span) ? KT_REASON_MODULE : KT_REASON_ALL, 0, 0 };
        bool is_taken = is_own_variable(c, span) ||
                        (takes_all && recorded(c, span)->memory != KT_MEMORY_VARIABLE);
        if (is_taken && add_buffer(c, span, cause) < 0)
            return -1;
    }
    for (size_t i = 0; i < c->capture.buffers.count; i++)
        if (save_buffer(c, i, KT_BEFORE) < 0)
            return -1;
    KT_EACH (given, c->player->capture->code_pointers) {
        uint32_t taken = c->taken[given->buffer];
        if (!taken || c->capture.buffers.items[taken - 1].memory != KT_MEMORY_VARIABLE)
            continue;
        struct kt_code_pointer *pointer = KT_PUSH(c->capture.code_pointers);
        if (!pointer)
            return kt_no_memory(c->err);
        *pointer = (struct kt_code_pointer){ taken - 1, given->offset, given->loaded };
        translate(c, &pointer->loaded, sizeof(pointer->loaded), sizeof(uint64_t));
    }
    return 0;
}

static int save_outcome(struct cutter *c)
{
    struct kt_capture_info *info = &c->capture.info;
    int32_t error = c->row->status ? c->row->status : c->player->error;
    if (error == CUDA_ERROR_NOT_READY) {
        info->outcome = KT_OUTCOME_TIMED_OUT;
        kt_capture_add_gap(&c->capture, KT_GAP_OUTPUTS,
                           "the kernel was still running in the replay that cut it out");
        return 0;
    }
    if (error) {
        info->outcome = c->row->status ? KT_OUTCOME_REJECTED : KT_OUTCOME_FAULTED;
        info->error = error;
        snprintf(info->error_name, sizeof(info->error_name), "%s",
                 kt_driver_error_name((CUresult)error));
        return 0;
    }
    info->outcome = KT_OUTCOME_FINISHED;
    for (size_t i = 0; i < c->capture.buffers.count; i++)
        if (save_buffer(c, i, KT_AFTER) < 0)
            return -1;
    return 0;
}

static int read_chunk(void *context, const struct kt_blob *blob, uint64_t index, void *data,
                      struct kt_error *err)
{
    const struct cutter *c = context;
    uint64_t size = kt_chunk_length(blob->size, index);
    if (blob->digests == c->capture.digests.items) {
        memcpy(data, (const char *)c->cubin + index * KT_CHUNK_SIZE, size);
        return 0;
    }
    struct kt_digest digest = blob->digests[index];
    uint64_t offset = kt_map_find(&c->spooled, digest.low, digest.high)->number;
    if (kt_read_at(c->spool, data, size, offset) < 0)
        return kt_fail_unavailable(err, "cannot read the launch's memory back: %s",
                                   strerror(errno));
    return 0;
}

static int open_spool(struct cutter *c, const char *path)
{
    char name[PATH_MAX];
    if (kt_path(name, c->err, "%s.XXXXXX", path) < 0)
        return -1;
    if ((c->spool = mkostemp(name, O_CLOEXEC)) < 0)
        return kt_fail_to_write(path, c->err);
    unlink(name);
    return 0;
}

static int cut(struct cutter *c, size_t operation, const char *path)
{
    struct kt_player *p = c->player;
    bool matches;
    if (open_spool(c, path) < 0 || kt_player_rewind(p, c->err) < 0 ||
        kt_player_play(p, 0, operation, c->err) < 0 || kt_player_check(p, c->err) < 0 ||
        kt_player_enter(p, operation, c->err) < 0 || describe(c, operation) < 0 ||
        save_inputs(c) < 0 || kt_player_run(p, operation, c->err) < 0 || save_outcome(c) < 0)
        return -1;
    bool has_same_fault = p->error && p->error == p->capture->info.error &&
                          kt_all_zero(p->download_differs, p->capture->operations.count);
    if (kt_player_verify(p, operation + 1, &matches, c->err) < 0)
        return -1;
    if (!matches && !has_same_fault)
        kt_capture_add_gap(
            &c->capture, KT_GAP_STATE, "its memory is from the replay of a recording, which %s",
            p->inspector->no_output[0] && !p->error ? "has no outputs to check that against"
                                                    : "did not end exactly as the application did");
    return kt_capture_write_from(path, &c->capture, (struct kt_chunk_source){ read_chunk, c },
                                 false, NULL, c->err);
}

int kt_cut_launch(struct kt_player *player, const struct kt_recording_code *code, size_t operation,
                  const char *path, struct kt_error *err)
{
    const struct kt_operation_row *row = &player->capture->operations.items[operation];
    struct cutter c = { .player = player,
                        .row = row,
                        .cubin = code->images[row->blob],
                        .taken = calloc(player->capture->buffers.count + 1, sizeof(*c.taken)),
                        .spool = -1,
                        .err = err };
    int status = c.taken ? cut(&c, operation, path) : kt_no_memory(err);
    if (c.spool >= 0)
        close(c.spool);
    kt_capture_clear(&c.capture);
    kt_map_clear(&c.spooled);
    free(c.live.items);
    free(c.taken);
    free(c.origins.items);
    free(c.jobs.items);
    return status;
}
