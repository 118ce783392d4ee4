#include "replay/recording/examine.h"

#include <stdlib.h>

#include "common/format/transfer.h"
#include "common/read/recorded_launch.h"
#include "common/util/progress.h"
#include "replay/recording/changes.h"

#define REPEATS 2               /* of each launch, after its first run */
#define REPEATS_BEFORE_BLAME 12 /* of one at which other code differs */

struct examiner {
    struct kt_examination *result;
    struct kt_player *player;
    struct kt_swaps *swaps;
    struct kt_recording_report *report;
    struct kt_changes changes;
    /* The chunks that the operation changes: as they were before it, and as the recorded code left
     * them. */
    struct kt_stash inputs, outputs;
    struct kt_error *err;
};

static bool range_is_dependent(const struct examiner *e, size_t operation, uint64_t address,
                               uint64_t size)
{
    const struct kt_player *p = e->player;
    for (uint64_t end = address + size; address < end;) {
        ptrdiff_t index = kt_recording_buffer_at(p->index, operation, address);
        if (index < 0)
            return false;
        const struct kt_buffer *buffer = &p->capture->buffers.items[index];
        uint64_t stop = kt_min(end, buffer->address + buffer->size) - buffer->address;
        for (uint64_t i = (address - buffer->address) / KT_CHUNK_SIZE; i < kt_chunk_count(stop);
             i++)
            if (e->result->dependent_chunks[p->first_chunks[index] + i])
                return true;
        address = buffer->address + stop;
    }
    return false;
}

static bool buffer_is_dependent(const struct examiner *e, size_t buffer)
{
    const size_t *first = &e->player->first_chunks[buffer];
    return !kt_all_zero(e->result->dependent_chunks + first[0], first[1] - first[0]);
}

static bool launch_reads_dependent(const struct examiner *e, size_t operation)
{
    const struct kt_player *p = e->player;
    struct kt_operation launch = kt_capture_operation(p->capture, operation);
    for (size_t i = 0; i < launch.row->buffers; i++) {
        const struct kt_buffer *buffer = &p->capture->buffers.items[i];
        if (buffer->memory == KT_MEMORY_VARIABLE && buffer->from == (uint32_t)launch.row->blob &&
            buffer_is_dependent(e, i))
            return true;
    }
    KT_EACH (tensor, launch.tensors)
        if (range_is_dependent(e, operation, tensor->address, kt_tensor_span(tensor)))
            return true;
    for (size_t at = 0; !launch.tensors.count && at + sizeof(uint64_t) <= launch.arguments.count;
         at += 4) {
        uint64_t word;
        memcpy(&word, launch.arguments.items + at, sizeof(word));
        ptrdiff_t buffer = word ? kt_recording_buffer_at(p->index, operation, word) : -1;
        if (buffer >= 0 && buffer_is_dependent(e, (size_t)buffer))
            return true;
    }
    return false;
}

static bool reads_dependent(const struct examiner *e, size_t operation)
{
    const struct kt_operation_row *row = &e->player->capture->operations.items[operation];
    const struct kt_transfer *t = &row->transfer;
    if (!e->report->varying_count)
        return false;
    if (row->kind == KT_OPERATION_LAUNCH)
        return launch_reads_dependent(e, operation);
    return (row->kind == KT_OPERATION_COPY || row->kind == KT_OPERATION_DOWNLOAD) &&
           range_is_dependent(e, operation, t->source, kt_transfer_span(t, kt_transfer_source(t)));
}

static void mark_dependent(struct examiner *e, size_t operation, struct kt_chunk_changes chunks)
{
    e->result->dependent_operations[operation] = true;
    KT_EACH (chunk, chunks)
        e->result->dependent_chunks[e->player->first_chunks[chunk->buffer] + chunk->chunk] = true;
}

static void mark_varying(struct examiner *e, size_t operation, struct kt_chunk_changes chunks)
{
    if (e->report->varying_count < KT_VARYING_KEPT)
        e->report->varying[e->report->varying_count] = (uint32_t)operation + 1;
    e->report->varying_count++;
    mark_dependent(e, operation, chunks);
}

/* Runs the recorded code again from its inputs, until it writes something else than `hash`. */
static int repeat(struct examiner *e, size_t operation, struct kt_chunk_changes chunks,
                  uint64_t hash, int times, bool *varies)
{
    struct kt_player *p = e->player;
    for (uint64_t again; times > 0 && !*varies; times--) {
        if (kt_stash_restore(&e->inputs, 0, p, chunks, e->err) < 0 ||
            kt_player_run(p, operation, e->err) < 0)
            return -1;
        if (p->error)
            return 0;
        if (kt_changes_hash_now(&e->changes, p, chunks, &again, e->err) < 0)
            return -1;
        *varies = again != hash;
    }
    return 0;
}

bool kt_examine_place(const struct kt_player *p, size_t operation, size_t buffer, uint64_t offset,
                      enum kt_type *type, struct kt_tensor_place *place)
{
    const struct kt_buffer *row = &p->capture->buffers.items[buffer];
    uint64_t address = row->address + offset;
    struct kt_recorded_launch launch;
    const struct kt_tensor_row *tensor = NULL;
    if (kt_recorded_launch_open(&launch, p->inspector->file, p->index, operation,
                                &(struct kt_error){ 0 }) == 0)
        tensor = kt_tensor_place(launch.tensors.items, launch.tensors.count, address, address + 1,
                                 row->address, row->address + row->size, place);
    bool is_element = tensor && place->relation == KT_RELATION_ELEMENT;
    *type = is_element ? kt_tensor_element_form(tensor).type : KT_U8;
    kt_recorded_launch_close(&launch);
    return is_element;
}

/* Gives where a chunk lies in a stash of `chunks`, if it is among them. */
static bool find_in_stash(const struct kt_player *p, struct kt_chunk_changes chunks,
                          const struct kt_chunk_change *wanted, uint64_t *position)
{
    for (size_t i = 0; i < chunks.count; i++)
        if (chunks.items[i].buffer == wanted->buffer && chunks.items[i].chunk == wanted->chunk) {
            *position = kt_stash_size(p, (struct kt_chunk_changes){ chunks.items, i });
            return true;
        }
    return false;
}

static void note_first_element(struct examiner *e, size_t operation, size_t buffer, uint64_t start,
                               const unsigned char *expected, const unsigned char *got, size_t size)
{
    struct kt_difference *d = &e->report->difference;
    size_t at = 0;
    while (at < size - 1 && expected[at] == got[at])
        at++;
    d->offset = start + at;
    kt_examine_place(e->player, operation, buffer, d->offset, &d->type, &e->report->place);
    at = kt_round_down(at, kt_type_size(d->type));
    memcpy(d->expected, expected + at, kt_min(kt_type_size(d->type), size - at));
    memcpy(d->got, got + at, kt_min(kt_type_size(d->type), size - at));
}

/* Only the chunks that the recorded code changes are stashed, so only there are its values known.
 */
static int describe_difference(struct examiner *e, size_t operation, struct kt_chunk_changes chunks,
                               struct kt_chunk_changes differing)
{
    static unsigned char expected[KT_CHUNK_SIZE], got[KT_CHUNK_SIZE];
    struct kt_player *p = e->player;
    struct kt_difference *d = &e->report->difference;
    *d = (struct kt_difference){ .region = differing.items[0].buffer,
                                 .offset = differing.items[0].chunk * KT_CHUNK_SIZE };
    e->report->place = (struct kt_tensor_place){ 0 };
    KT_EACH (chunk, differing) {
        uint64_t position, start = chunk->chunk * KT_CHUNK_SIZE;
        size_t size = kt_stash_size(p, (struct kt_chunk_changes){ chunk, 1 });
        if (!find_in_stash(p, chunks, chunk, &position))
            continue;
        if (KT_CU(e->err, cuMemcpyDtoHAsync, expected, e->outputs.memory + position, size,
                  p->session->stream) < 0 ||
            kt_player_read(p, chunk->buffer, start, got, size, e->err) < 0)
            return -1;
        if (!d->bytes) {
            d->region = chunk->buffer;
            note_first_element(e, operation, chunk->buffer, start, expected, got, size);
        }
        for (size_t i = 0; i < size; i++)
            d->bytes += expected[i] != got[i];
    }
    return 0;
}

/* Runs the chosen candidate from the inputs, and then puts the recorded code's outputs back. */
static int try_candidate(struct examiner *e, size_t operation, struct kt_chunk_changes chunks,
                         bool describes, bool *differs)
{
    struct kt_player *p = e->player;
    struct kt_chunk_changes differing;
    if (kt_stash_restore(&e->inputs, 0, p, chunks, e->err) < 0 ||
        kt_swaps_run(e->swaps, p, operation, e->err) < 0)
        return -1;
    if ((*differs = e->result->other_code_failed = p->error != 0))
        return 0;
    if (kt_changes_scan(&e->changes, p, operation, &differing, e->err) < 0)
        return -1;
    if (!(*differs = differing.count > 0))
        return 0;
    if (describes && describe_difference(e, operation, chunks, differing) < 0)
        return -1;
    if (kt_stash_restore(&e->outputs, 0, p, chunks, e->err) < 0)
        return -1;
    return kt_changes_scan(&e->changes, p, operation, &differing, e->err);
}

/* Takes the first candidate that is right, or else the first of all. */
static int try_other_code(struct examiner *e, size_t operation, struct kt_chunk_changes chunks,
                          bool *differs)
{
    struct kt_swap *swap = kt_swaps_of(e->swaps, operation);
    if (kt_stash_reserve(&e->outputs, e->inputs.size, e->err) < 0 ||
        kt_stash_save(&e->outputs, 0, e->player, chunks, e->err) < 0 ||
        try_candidate(e, operation, chunks, true, differs) < 0)
        return -1;
    while (*differs && !e->player->error && !swap->is_settled && ++swap->chosen < swap->count)
        if (try_candidate(e, operation, chunks, false, differs) < 0)
            return -1;
    if (*differs && !swap->is_settled)
        swap->chosen = 0;
    swap->is_settled |= !*differs;
    return 0;
}

static int judge_other_code(struct examiner *e, size_t operation, struct kt_chunk_changes chunks,
                            uint64_t hash, bool *varies)
{
    const struct kt_swap *swap = kt_swaps_of(e->swaps, operation);
    bool differs;
    if (try_other_code(e, operation, chunks, &differs) < 0 ||
        (differs && !e->player->error &&
         repeat(e, operation, chunks, hash, REPEATS_BEFORE_BLAME, varies) < 0))
        return -1;
    if (differs && !*varies) {
        e->report->first_difference = (uint32_t)operation + 1;
        e->result->lost_variable = swap->candidates[swap->chosen].lost_variable;
    }
    if (e->player->error || !e->report->first_difference)
        e->report->difference.bytes = 0;
    return 0;
}

/* Scans for what the launch has changed, and tells whether some of that is not in the stash. It
 * then cannot be undone, and so counts as dependent. */
static int find_stray_writes(struct examiner *e, size_t operation, struct kt_chunk_changes stashed,
                             bool *strays)
{
    struct kt_chunk_changes changed;
    size_t i = 0;
    if (kt_changes_scan(&e->changes, e->player, operation, &changed, e->err) < 0)
        return -1;
    KT_EACH (chunk, changed) {
        size_t number = e->player->first_chunks[chunk->buffer] + chunk->chunk;
        while (i < stashed.count &&
               e->player->first_chunks[stashed.items[i].buffer] + stashed.items[i].chunk < number)
            i++;
        *strays |= i == stashed.count || stashed.items[i].buffer != chunk->buffer ||
                   stashed.items[i].chunk != chunk->chunk;
    }
    if (*strays)
        mark_dependent(e, operation, changed);
    return 0;
}

static int examine_launch(struct examiner *e, size_t operation, struct kt_chunk_changes chunks)
{
    struct kt_player *p = e->player;
    bool is_dependent = reads_dependent(e, operation), varies = false;
    uint64_t hash;
    if (kt_stash_reserve(&e->inputs, kt_stash_size(p, chunks), e->err) < 0 ||
        kt_stash_save(&e->inputs, 0, p, chunks, e->err) < 0 ||
        kt_player_run(p, operation, e->err) < 0)
        return -1;
    if (p->error)
        return 0;
    if (kt_changes_hash_now(&e->changes, p, chunks, &hash, e->err) < 0)
        return -1;
    /* Until a launch has varied, each has had the same inputs as when its changes were traced. That
     * ends with the first difference too, because other code may have written anywhere. */
    bool had_same_inputs = !e->report->varying_count && !e->report->first_difference;
    bool is_unsteady = hash != kt_changes_hash(chunks) && !e->report->first_difference;
    bool strays = false,
         is_swapped = kt_swaps_of(e->swaps, operation) && !e->report->first_difference;
    varies = is_unsteady && had_same_inputs;
    if ((chunks.count && repeat(e, operation, chunks, hash, REPEATS, &varies) < 0) ||
        (!p->error && find_stray_writes(e, operation, chunks, &strays) < 0))
        return -1;
    if (strays)
        varies = had_same_inputs;
    if (is_swapped && !varies && !strays && !p->error &&
        (judge_other_code(e, operation, chunks, hash, &varies) < 0 ||
         (varies && !p->error && find_stray_writes(e, operation, chunks, &strays) < 0)))
        return -1;
    e->result->unjudged_launches += is_swapped && (varies || strays);
    if (varies)
        mark_varying(e, operation, chunks);
    else if (is_dependent || is_unsteady || strays)
        mark_dependent(e, operation, chunks);
    return 0;
}

/* What a steady transfer overwrites in whole chunks depends on nothing any more. */
static void clear_dependent(struct examiner *e, size_t operation)
{
    const struct kt_player *p = e->player;
    const struct kt_transfer *t = &p->capture->operations.items[operation].transfer;
    ptrdiff_t index = kt_recording_buffer_at(p->index, operation, t->address);
    if (index < 0 || kt_transfer_span(t, kt_transfer_destination(t)) != kt_transfer_size(t))
        return;
    const struct kt_buffer *buffer = &p->capture->buffers.items[index];
    uint64_t start = t->address - buffer->address, end = start + kt_transfer_size(t);
    for (uint64_t i = kt_chunk_count(start); i < kt_chunk_count(buffer->size); i++)
        if (i * KT_CHUNK_SIZE + kt_chunk_length(buffer->size, i) <= end)
            e->result->dependent_chunks[p->first_chunks[index] + i] = false;
}

static int examine_transfer(struct examiner *e, size_t operation)
{
    struct kt_chunk_changes changed;
    bool is_dependent = reads_dependent(e, operation);
    if (kt_player_run(e->player, operation, e->err) < 0)
        return -1;
    if (e->player->error)
        return 0;
    if (kt_changes_scan(&e->changes, e->player, operation, &changed, e->err) < 0)
        return -1;
    if (is_dependent) {
        mark_dependent(e, operation, changed);
        mark_dependent(e, operation, kt_changes_of(&e->changes, operation));
    } else {
        clear_dependent(e, operation);
    }
    return 0;
}

static int examine_operation(struct examiner *e, size_t operation)
{
    const struct kt_operation_row *row = &e->player->capture->operations.items[operation];
    if (kt_changes_enter(&e->changes, e->player, operation, e->err) < 0)
        return -1;
    if (!kt_operation_is_work(row))
        return 0;
    return row->kind == KT_OPERATION_LAUNCH
               ? examine_launch(e, operation, kt_changes_of(&e->changes, operation))
               : examine_transfer(e, operation);
}

int kt_examine(struct kt_examination *result, struct kt_player *p, struct kt_swaps *swaps,
               struct kt_recording_report *report, struct kt_error *err)
{
    struct examiner e = {
        .result = result, .player = p, .swaps = swaps, .report = report, .err = err
    };
    size_t count = p->capture->operations.count;
    *result = (struct kt_examination){
        .dependent_chunks = calloc(p->first_chunks[p->capture->buffers.count] + 1, sizeof(bool)),
        .dependent_operations = calloc(count, sizeof(bool)),
    };
    int status = result->dependent_chunks && result->dependent_operations
                     ? kt_changes_trace(&e.changes, p, count, err)
                     : kt_no_memory(err);
    if (status == 0 && !p->error)
        status = kt_player_rewind(p, err);
    struct kt_progress progress = kt_progress_begin("examining launches", count);
    progress.counts = true;
    for (size_t i = 0; status == 0 && !p->error && i < count; i++) {
        status = examine_operation(&e, i);
        kt_progress_add(&progress, 1);
    }
    kt_progress_end(&progress);
    kt_stash_free(&e.inputs, p);
    kt_stash_free(&e.outputs, p);
    kt_changes_free(&e.changes);
    return status;
}

void kt_examination_free(struct kt_examination *examination)
{
    free(examination->dependent_chunks);
    free(examination->dependent_operations);
}
