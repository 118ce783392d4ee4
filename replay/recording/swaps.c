#include "replay/recording/swaps.h"

#include <stdlib.h>

#include "common/util/map.h"

struct kt_swap_variable {
    size_t buffer;
    CUdeviceptr address; /* in the other module */
};

struct kt_swap_module {
    const void *image;
    CUmodule module;
};

static int load_module(struct kt_swaps *swaps, const void *image, CUmodule *module,
                       struct kt_error *err)
{
    KT_EACH (loaded, swaps->modules)
        if (loaded->image == image) {
            *module = loaded->module;
            return 0;
        }
    if (KT_CU(err, cuModuleLoadData, module, image) < 0)
        return -1;
    struct kt_swap_module *loaded = KT_PUSH(swaps->modules);
    if (!loaded)
        return kt_no_memory(err);
    *loaded = (struct kt_swap_module){ image, *module };
    return 0;
}

/* A variable that keeps its initial value throughout gets the other code's, as a table may have
 * been edited. */
static int bind_variables(struct kt_swap_candidate *candidate, const struct kt_player *p,
                          const struct kt_code *code, CUmodule module, struct kt_error *err)
{
    const struct kt_replay *replay = kt_session_replay(p->session);
    for (size_t i = 0; i < replay->region_count; i++) {
        const struct kt_region *region = &replay->regions[i];
        const struct kt_buffer *buffer = &p->capture->buffers.items[i];
        struct kt_swap_variable variable = { .buffer = i }, *slot;
        size_t size = 0;
        if (!region->variable || region->module != replay->operations[code->operation].module ||
            ((region->flags & KT_REGION_AS_LOADED) && buffer->after == buffer->before))
            continue;
        if (!kt_placement_find_variable(module, code, region->variable, &variable.address, &size) ||
            size != region->size)
            candidate->lost_variable = region->variable;
        else if ((slot = KT_PUSH(candidate->variables)))
            *slot = variable;
        else
            return kt_no_memory(err);
    }
    return 0;
}

struct loader {
    struct kt_swaps *swaps;
    struct kt_player *player;
    const struct kt_recording_code *recorded;
    struct kt_code_file *build;
    enum kt_cause *cause;
};

static int find_candidates(const struct loader *l, struct kt_swap *swap, size_t operation,
                           const struct kt_name *name, struct kt_error *err)
{
    const struct kt_replay *replay = kt_session_replay(l->player->session);
    struct kt_kernel_query query = {
        .recorded = name,
        .recorded_cubin = &l->recorded->symbols[replay->operations[operation].module]
    };
    bool has_misfit = false;
    for (; query.index < KT_SWAP_CANDIDATES; query.index++) {
        struct kt_swap_candidate *candidate = &swap->candidates[swap->count];
        struct kt_code code = kt_replay_recorded_code(replay, operation);
        struct kt_error why;
        const char *found;
        CUmodule module;
        void *function;
        enum kt_lookup lookup = kt_code_file_find(l->build, &query, &code, &found, &why);
        if (lookup == KT_LOOKUP_FAILED || (lookup == KT_LOOKUP_OTHER_SIGNATURE && !query.index))
            *err = why;
        if (lookup == KT_LOOKUP_FAILED)
            return -1;
        has_misfit |= lookup == KT_LOOKUP_OTHER_SIGNATURE && !query.index;
        if (lookup != KT_LOOKUP_FOUND)
            break;
        if (load_module(l->swaps, code.image, &module, err) < 0)
            return -1;
        if (kt_session_find_kernel(l->player->session, &code, module, &function, err) < 0) {
            kt_error_prefix(err, "%.200s", name->label);
            has_misfit = true;
            continue;
        }
        candidate->function = function;
        swap->count++;
        if (bind_variables(candidate, l->player, &code, module, err) < 0)
            return -1;
    }
    if (swap->count || !has_misfit)
        return 0;
    *l->cause = KT_CAUSE_SIGNATURE;
    return -1;
}

static int add_kernel(const struct loader *l, size_t operation, void **swap, struct kt_error *err)
{
    struct kt_swap **slot = KT_PUSH(l->swaps->all);
    struct kt_name name = { 0 };
    if (!slot || !(*swap = *slot = calloc(1, sizeof(**slot))))
        return kt_no_memory(err);
    int status =
        kt_name_parse(&name, kt_capture_operation(l->player->capture, operation).kernel) < 0
            ? kt_no_memory(err)
            : find_candidates(l, *swap, operation, &name, err);
    kt_name_free(&name);
    l->swaps->kernels += (*slot)->count > 0;
    return status;
}

int kt_swaps_load(struct kt_swaps *swaps, struct kt_player *player,
                  const struct kt_recording_code *recorded, struct kt_code_file *build,
                  enum kt_cause *cause, struct kt_error *err)
{
    const struct loader loader = { swaps, player, recorded, build, cause };
    const struct kt_capture *capture = player->capture;
    struct kt_map known = { 0 };
    swaps->of_operation = calloc(capture->operations.count, sizeof(struct kt_swap *));
    int status = swaps->of_operation ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < capture->operations.count; i++) {
        const struct kt_operation_row *row = &capture->operations.items[i];
        if (row->kind != KT_OPERATION_LAUNCH || row->status)
            continue;
        struct kt_map_entry *entry = kt_map_put(&known, (uint64_t)row->name, (uint64_t)row->blob);
        if (!entry)
            status = kt_no_memory(err);
        else if (!entry->pointer)
            status = add_kernel(&loader, i, &entry->pointer, err);
        if (status == 0 && ((struct kt_swap *)entry->pointer)->count) {
            swaps->of_operation[i] = entry->pointer;
            swaps->launches++;
        }
    }
    kt_map_clear(&known);
    if (status < 0 || swaps->launches)
        return status;
    *cause = KT_CAUSE_NOT_IN_BUILD;
    return kt_fail(err, "'%s' has none of the recording's kernels", build->name);
}

void kt_swaps_free(struct kt_swaps *swaps, const struct kt_player *player)
{
    KT_EACH (swap, swaps->all) {
        for (size_t i = 0; *swap && i < KT_SWAP_CANDIDATES; i++)
            free((*swap)->candidates[i].variables.items);
        free(*swap);
    }
    KT_EACH (loaded, swaps->modules)
        if (!kt_session_is_lost(player->session))
            kt_cu.cuModuleUnload(loaded->module);
    free(swaps->all.items);
    free(swaps->modules.items);
    free(swaps->of_operation);
}

/* A failure here is a fault of the launch, which the wait reports. */
static void copy_variables(const struct kt_swap_candidate *candidate, struct kt_player *p,
                           enum kt_phase phase)
{
    KT_EACH (variable, candidate->variables) {
        CUdeviceptr own = kt_player_address(p, variable->buffer), other = variable->address;
        if (own != other)
            kt_cu.cuMemcpyAsync(phase == KT_BEFORE ? other : own, phase == KT_BEFORE ? own : other,
                                p->capture->buffers.items[variable->buffer].size,
                                p->session->stream);
    }
}

/* Makes arguments lead to the other module's variables before the launch, and to the recorded
 * module's after it. The launch may use a variable both by its name and through a pointer. */
static void redirect_arguments(const struct kt_swap_candidate *candidate, struct kt_player *p,
                               enum kt_phase phase)
{
    KT_EACH (variable, candidate->variables)
        KT_EACH (move, p->session->mounted.placement.moves)
            if (move->start == p->capture->buffers.items[variable->buffer].address)
                move->now =
                    phase == KT_BEFORE ? variable->address : kt_player_address(p, variable->buffer);
}

static int patch_buffer(struct kt_player *p, size_t buffer, const struct kt_placement *placement,
                        struct kt_error *err)
{
    static unsigned char chunk[KT_CHUNK_SIZE];
    uint64_t size = p->capture->buffers.items[buffer].size;
    for (uint64_t i = 0; i < kt_chunk_count(size); i++) {
        uint64_t offset = i * KT_CHUNK_SIZE, length = kt_chunk_length(size, i);
        if (kt_player_read(p, buffer, offset, chunk, length, err) < 0 ||
            (kt_placement_patch(placement, chunk, length, sizeof(uint64_t)) &&
             KT_CU(err, cuMemcpyHtoDAsync, kt_player_address(p, buffer) + offset, chunk, length,
                   p->session->stream) < 0))
            return -1;
    }
    return 0;
}

/* Does the same for the pointers in memory. */
static int redirect_pointers(const struct kt_swap_candidate *candidate, struct kt_player *p,
                             size_t operation, enum kt_phase phase, struct kt_error *err)
{
    struct kt_placement placement = { 0 };
    int status = 0;
    KT_EACH (variable, candidate->variables) {
        CUdeviceptr own = kt_player_address(p, variable->buffer), other = variable->address;
        struct kt_span move = { .start = phase == KT_BEFORE ? own : other,
                                .now = phase == KT_BEFORE ? other : own };
        move.end = move.start + p->capture->buffers.items[variable->buffer].size;
        if (own != other && !kt_spans_add(&placement.moves, move))
            status = kt_no_memory(err);
    }
    kt_spans_sort(&placement.moves);
    for (size_t i = 0; status == 0 && placement.moves.count && i < p->capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &p->capture->buffers.items[i];
        if (buffer->points_to_variables &&
            kt_recording_buffer_at(p->index, operation, buffer->address) == (ptrdiff_t)i)
            status = patch_buffer(p, i, &placement, err);
    }
    kt_placement_clear(&placement);
    return status;
}

int kt_swaps_queue(const struct kt_swaps *swaps, struct kt_player *p, size_t operation,
                   struct kt_error *err)
{
    const struct kt_swap *swap = kt_swaps_of(swaps, operation);
    if (!swap)
        return kt_player_queue_launch(p, operation, NULL, err);
    const struct kt_swap_candidate *candidate = &swap->candidates[swap->chosen];
    copy_variables(candidate, p, KT_BEFORE);
    redirect_arguments(candidate, p, KT_BEFORE);
    int status = kt_player_queue_launch(p, operation, candidate->function, err);
    redirect_arguments(candidate, p, KT_AFTER);
    copy_variables(candidate, p, KT_AFTER);
    return status;
}

int kt_swaps_run(const struct kt_swaps *swaps, struct kt_player *p, size_t operation,
                 struct kt_error *err)
{
    const struct kt_swap *swap = kt_swaps_of(swaps, operation);
    if (!swap)
        return kt_player_run(p, operation, err);
    const struct kt_swap_candidate *candidate = &swap->candidates[swap->chosen];
    if (redirect_pointers(candidate, p, operation, KT_BEFORE, err) < 0 ||
        kt_swaps_queue(swaps, p, operation, err) < 0)
        return -1;
    kt_player_await(p, operation);
    return p->error ? 0 : redirect_pointers(candidate, p, operation, KT_AFTER, err);
}
