#include "replay/recording/nan_source.h"

#include <math.h>
#include <stdlib.h>

#include "common/read/recorded_launch.h"

/* Addresses from `start` up to `end`. */
struct range {
    uint64_t start, end;
};

/* The part of an input that lies in one chunk, and has NaNs. */
struct block {
    const struct kt_tensor_row *tensor;
    enum kt_type type; /* that it is read as */
    bool is_dense;     /* so the tensor need not be asked what is an element */
    size_t buffer;
    struct range bytes;
    uint64_t first_nan;
};

struct probe {
    struct kt_rewinder *rewinder;
    struct kt_player *player;
    struct kt_write *write;
    struct kt_recorded_launch launch;
    KT_ARRAY(struct block) blocks; /* those of one tensor follow each other */
    /* What a trial is expected to change, as it was before the launch. */
    KT_ARRAY(struct kt_chunk_change) saved;
    struct kt_stash stash;
    struct kt_error *err;
};

static unsigned char block_bytes[KT_CHUNK_SIZE];

bool kt_is_nan(enum kt_type type, const void *bytes)
{
    return isnan(kt_value_number(type, bytes));
}

static uint64_t offset_of(const struct probe *p, const struct block *block)
{
    return block->bytes.start - p->player->capture->buffers.items[block->buffer].address;
}

static int read_block(struct probe *p, const struct block *block)
{
    return kt_player_read(p->player, block->buffer, offset_of(p, block), block_bytes,
                          block->bytes.end - block->bytes.start, p->err);
}

/* Returns the first NaN from an address on in the block that was last read, or 0. */
static uint64_t next_nan(const struct block *block, uint64_t address)
{
    enum kt_type type = block->type;
    for (uint64_t unit = kt_type_size(type); address + unit <= block->bytes.end; address += unit)
        if (kt_is_nan(type, block_bytes + (address - block->bytes.start)) &&
            (block->is_dense || kt_tensor_holding(block->tensor, 1, address)))
            return address;
    return 0;
}

/* A plain pointer's tensor is only a guess at its array. */
static bool is_plain(const struct probe *p, const struct kt_tensor_row *tensor)
{
    return (size_t)(tensor - p->launch.tensors.items) >=
           p->launch.inspector.operation.tensors.count;
}

static int add_blocks(struct probe *p, const struct kt_tensor_row *tensor, enum kt_type type,
                      struct range bytes)
{
    const struct kt_player *player = p->player;
    struct block block = { .tensor = tensor,
                           .type = type,
                           .is_dense = !tensor || is_plain(p, tensor),
                           .bytes = { .end = bytes.start } };
    while (block.bytes.end < bytes.end) {
        uint64_t start = block.bytes.end;
        ptrdiff_t index = kt_recording_buffer_at(player->index, p->write->operation, start);
        if (index < 0)
            return 0;
        const struct kt_buffer *buffer = &player->capture->buffers.items[index];
        uint64_t chunk_end = kt_round_up(start - buffer->address + 1, KT_CHUNK_SIZE);
        block.buffer = (size_t)index;
        block.bytes =
            (struct range){ start,
                            kt_min(bytes.end, buffer->address + kt_min(chunk_end, buffer->size)) };
        if (read_block(p, &block) < 0)
            return -1;
        if (!(block.first_nan = next_nan(&block, start)))
            continue;
        struct block *slot = KT_PUSH(p->blocks);
        if (!slot)
            return kt_no_memory(p->err);
        *slot = block;
    }
    return 0;
}

/* A plain pointer's array is taken to end where the next one begins, because what lies beyond may
 * be integers that only look like NaNs. */
static struct range extent_of(const struct probe *p, const struct kt_tensor_row *tensor)
{
    const struct kt_inspector *inspector = &p->launch.inspector;
    struct range range = { tensor->address, tensor->address + kt_tensor_span(tensor) };
    if (!is_plain(p, tensor))
        return range;
    KT_EACH (pointer, inspector->pointers) {
        uint64_t next = kt_argument_word(&inspector->operation, pointer->argument, pointer->at);
        if (next > range.start)
            range.end = kt_min(range.end, next);
    }
    return range;
}

/* Returns what lies between a plain pointer and the one before it, or its buffer's start. */
static struct range range_below(const struct probe *p, const struct kt_tensor_row *tensor,
                                uint64_t unit)
{
    const struct kt_inspector *inspector = &p->launch.inspector;
    uint64_t start = tensor->storage;
    KT_EACH (pointer, inspector->pointers) {
        uint64_t other = kt_argument_word(&inspector->operation, pointer->argument, pointer->at);
        if (other >= start && other < tensor->address)
            start = tensor->address; /* that one's array covers it */
    }
    return (struct range){ tensor->address - kt_round_down(tensor->address - start, unit),
                           tensor->address };
}

/* A launch that writes the element under another type, as a vectorised copy does, is taken to read
 * such floats from its other memory of that type. With `looks_below`, the search also takes in what
 * lies below a plain pointer. */
static int list_inputs(struct probe *p, bool looks_below)
{
    struct kt_element element = p->write->element;
    const struct kt_tensor_row *output =
        kt_recorded_launch_tensor_at(&p->launch, element.address, false);
    p->blocks.count = 0;
    KT_EACH (tensor, p->launch.tensors) {
        enum kt_type type = kt_tensor_element_form(tensor).type;
        if (output && type == kt_tensor_element_form(output).type)
            type = element.type;
        if (tensor->role == KT_ROLE_OUT || !kt_type_is_float(type))
            continue;
        if (add_blocks(p, tensor, type, extent_of(p, tensor)) < 0 ||
            (looks_below && is_plain(p, tensor) &&
             add_blocks(p, tensor, type, range_below(p, tensor, kt_type_size(type))) < 0))
            return -1;
    }
    return 0;
}

static int save_range(struct probe *p, struct range range)
{
    const struct kt_player *player = p->player;
    while (range.start < range.end) {
        ptrdiff_t index = kt_recording_buffer_at(player->index, p->write->operation, range.start);
        if (index < 0)
            return 0;
        const struct kt_buffer *buffer = &player->capture->buffers.items[index];
        uint64_t chunk = (range.start - buffer->address) / KT_CHUNK_SIZE;
        struct kt_chunk_change *slot = KT_PUSH(p->saved);
        if (!slot)
            return kt_no_memory(p->err);
        *slot = (struct kt_chunk_change){ .buffer = (uint32_t)index, .chunk = (uint32_t)chunk };
        range.start = buffer->address + kt_min((chunk + 1) * KT_CHUNK_SIZE, buffer->size);
    }
    return 0;
}

static struct range element_range(struct kt_element element)
{
    return (struct range){ element.address, element.address + kt_type_size(element.type) };
}

static struct kt_chunk_changes saved_chunks(const struct probe *p)
{
    return (struct kt_chunk_changes){ p->saved.items, p->saved.count };
}

static int scan(struct probe *p, bool *has_changed)
{
    struct kt_chunk_changes changed = { 0 };
    int status =
        kt_changes_scan(&p->rewinder->changes, p->player, p->write->operation, &changed, p->err);
    *has_changed = changed.count > 0;
    return status;
}

static int prepare_trials(struct probe *p)
{
    struct kt_chunk_changes changes = kt_changes_of(&p->rewinder->changes, p->write->operation);
    p->saved.count = 0;
    if (changes.count && !KT_EXTEND(p->saved, changes.count))
        return kt_no_memory(p->err);
    for (size_t i = 0; i < changes.count; i++)
        p->saved.items[i] = changes.items[i];
    KT_EACH (block, p->blocks)
        if (save_range(p, block->bytes) < 0)
            return -1;
    KT_EACH (tensor, p->launch.tensors)
        if (tensor->role == KT_ROLE_OUT && save_range(p, extent_of(p, tensor)) < 0)
            return -1;
    if (save_range(p, element_range(p->write->element)) < 0 ||
        kt_stash_reserve(&p->stash, kt_stash_size(p->player, saved_chunks(p)), p->err) < 0 ||
        kt_stash_save(&p->stash, 0, p->player, saved_chunks(p), p->err) < 0)
        return -1;
    return scan(p, &(bool){ false });
}

/* With other inputs the launch may have written where it did not before. */
static int undo_trial(struct probe *p)
{
    bool has_changed;
    if (kt_stash_restore(&p->stash, 0, p->player, saved_chunks(p), p->err) < 0 ||
        scan(p, &has_changed) < 0)
        return -1;
    if (!has_changed)
        return 0;
    kt_rewinder_forget(p->rewinder);
    return kt_rewinder_reach_start_of(p->rewinder, p->write->operation, p->err) < 0
               ? -1
               : prepare_trials(p);
}

/* The numbers vary, since equal ones often divide 0 by 0. Every float type has them exactly. */
static int replace_nans(struct probe *p, const struct block *block, struct range kept, double scale)
{
    static const double numbers[] = { 0.25, 0.3125, 0.375, 0.4375, 0.5, 0.625, 0.75, 0.875 };
    uint64_t unit = kt_type_size(block->type);
    if (read_block(p, block) < 0)
        return -1;
    for (uint64_t at = block->first_nan; (at = next_nan(block, at)); at += unit)
        if (at < kept.start || at >= kept.end)
            kt_value_of_number(block->type,
                               scale * numbers[kt_hash(&at, sizeof(at)) % KT_COUNT(numbers)],
                               block_bytes + (at - block->bytes.start));
    return kt_player_write(p->player, block->buffer, offset_of(p, block), block_bytes,
                           block->bytes.end - block->bytes.start, p->err);
}

static int run_trial(struct probe *p, struct range kept, double scale, bool *gives_nan)
{
    const struct kt_write *write = p->write;
    unsigned char bytes[8];
    KT_EACH (block, p->blocks)
        if (replace_nans(p, block, kept, scale) < 0)
            return -1;
    if (kt_player_run(p->player, write->operation, p->err) < 0)
        return -1;
    if (kt_player_check(p->player, p->err) < 0)
        return kt_error_wrap(p->err, "with numbers in place of the NaNs in its inputs");
    if (kt_history_read(p->player, write->operation, write->element, bytes, p->err) < 0)
        return -1;
    *gives_nan = kt_is_nan(write->element.type, bytes);
    return undo_trial(p);
}

/* Tells whether the element is a NaN when only the NaNs in `kept` are left. Numbers below 1 and
 * above it must agree, because either may be outside the kernel's domain. */
static int suffices(struct probe *p, struct range kept, bool *gives_nan)
{
    if (run_trial(p, kept, 1, gives_nan) < 0)
        return -1;
    return *gives_nan ? run_trial(p, kept, 8, gives_nan) : 0;
}

static int try_source(struct probe *p, const struct block *block, uint64_t address)
{
    struct kt_element element = { address, block->type };
    if (p->write->is_source_proven)
        return 0;
    p->write->source = element;
    return suffices(p, element_range(element), &p->write->is_source_proven);
}

/* An elementwise kernel reads the element that has the written one's index. */
static int try_same_index(struct probe *p, const struct block *block)
{
    uint64_t written = p->write->element.address, index[KT_RANK_LIMIT];
    const struct kt_tensor_row *input = block->tensor;
    const struct kt_tensor_row *output = kt_recorded_launch_tensor_at(&p->launch, written, false);
    uint64_t address = input->address;
    if (!output || output->rank != input->rank || !kt_tensor_index_of(output, written, index))
        return 0;
    if (input->element_size == output->element_size) /* the float may be a part of an element */
        address += (written - output->address) % output->element_size;
    for (uint32_t i = 0; i < input->rank; i++)
        address +=
            (index[i] < input->shape[i] ? index[i] : 0) * input->strides[i] * input->element_size;
    if (address < block->bytes.start || address >= block->bytes.end)
        return 0;
    if (read_block(p, block) < 0)
        return -1;
    return next_nan(block, address) == address ? try_source(p, block, address) : 0;
}

/* Finds the lowest NaN of all inputs at or above an address. Its address is 0 if there is none. */
static int lowest_nan(struct probe *p, uint64_t address, struct kt_element *nan)
{
    *nan = (struct kt_element){ 0 };
    KT_EACH (block, p->blocks) {
        uint64_t found = block->first_nan, unit = kt_type_size(block->type);
        if (address >= block->bytes.end)
            continue;
        if (address > found) {
            if (read_block(p, block) < 0)
                return -1;
            found = next_nan(block, found + kt_round_up(address - found, unit));
        }
        if (found && (!nan->address || found < nan->address))
            *nan = (struct kt_element){ found, block->type };
    }
    return 0;
}

/* Narrows down the addresses whose NaNs are enough. If it takes several together, as a maximum
 * does, the lowest of those that are left is given, unproven. */
static int bisect(struct probe *p)
{
    struct range range = { 0 };
    KT_EACH (block, p->blocks)
        range.end = kt_max(range.end, block->bytes.end);
    for (;;) {
        struct kt_element *source = &p->write->source;
        bool lower = false, upper = false;
        if (lowest_nan(p, range.start, source) < 0)
            return -1;
        if (!source->address)
            return kt_fail_unavailable(p->err,
                                       "a launch gives other results each time that it runs");
        range.start = source->address;
        if ((p->write->is_source_proven = range.end - range.start <= kt_type_size(source->type)))
            return 0;
        uint64_t middle = range.start + (range.end - range.start) / 2;
        if (suffices(p, (struct range){ range.start, middle }, &lower) < 0 ||
            (!lower && suffices(p, (struct range){ middle, range.end }, &upper) < 0))
            return -1;
        if (!lower && !upper)
            return 0;
        *(lower ? &range.end : &range.start) = middle;
    }
}

static int find_source(struct probe *p, struct kt_history_summary *summary)
{
    bool needs_none = true;
    for (size_t round = 0, searched = 0; needs_none && round < 2; round++) {
        if (list_inputs(p, round) < 0 ||
            (p->blocks.count > searched &&
             (prepare_trials(p) < 0 || suffices(p, (struct range){ 0 }, &needs_none) < 0)))
            return -1;
        searched = p->blocks.count;
    }
    summary->untyped_inputs = p->launch.untyped_pointers;
    summary->inputs_had_nans = p->blocks.count > 0;
    if (needs_none)
        return 0;
    KT_EACH (block, p->blocks)
        if (try_same_index(p, block) < 0)
            return -1;
    KT_EACH (block, p->blocks)
        if ((block == p->blocks.items || block[-1].tensor != block->tensor) &&
            try_source(p, block, block->first_nan) < 0)
            return -1;
    return p->write->is_source_proven ? 0 : bisect(p);
}

static bool may_write(const struct probe *p, uint64_t address)
{
    const struct kt_tensor_row *tensor = kt_recorded_launch_tensor_at(&p->launch, address, false);
    if (tensor && tensor->role != KT_ROLE_IN)
        return true;
    ptrdiff_t buffer = kt_capture_buffer_at(&p->launch.capture, address);
    KT_EACH (pointer, p->launch.inspector.pointers)
        if (p->launch.untyped_pointers && (ptrdiff_t)pointer->buffer == buffer)
            return true;
    return false;
}

/* A launch may write a NaN over an equal one, which only a number in its place reveals. */
static int find_if_written(struct probe *p, bool *wrote)
{
    struct kt_element element = p->write->element;
    if (!may_write(p, element.address))
        return 0;
    if (add_blocks(p, NULL, element.type, element_range(element)) < 0 || prepare_trials(p) < 0)
        return -1;
    return suffices(p, (struct range){ 0 }, wrote);
}

int kt_nan_source_find(struct kt_rewinder *rewinder, struct kt_write *write,
                       struct kt_history_summary *summary, bool *wrote, struct kt_error *err)
{
    struct kt_player *player = rewinder->player;
    struct probe p = { .rewinder = rewinder, .player = player, .write = write, .err = err };
    int status = kt_recorded_launch_open(&p.launch, player->inspector->file, player->index,
                                         write->operation, err);
    *wrote = memcmp(write->before, write->after, sizeof(write->after)) != 0;
    if (status == 0 && !*wrote)
        status = find_if_written(&p, wrote);
    if (status == 0 && *wrote)
        status = find_source(&p, summary);
    kt_recorded_launch_close(&p.launch);
    kt_stash_free(&p.stash, player);
    free(p.blocks.items);
    free(p.saved.items);
    return status;
}
