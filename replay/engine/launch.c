#include "replay/engine/launch.h"

#include <inttypes.h>
#include <string.h>

#include "replay/engine/conditions.h"

#define LAUNCH_ATTRIBUTE_LIMIT 64

static const struct kt_shape *shape_of(const struct kt_mounted_case *m, size_t operation)
{
    return operation == m->code.operation ? &m->code.shape
                                          : &m->replay->operations[operation].shape;
}

static bool is_as_recorded(const struct kt_mounted_case *m, size_t index, CUfunction function)
{
    const struct kt_replay_operation *operation = &m->replay->operations[index];
    return !kt_mounted_runs_other_code(m) && function == m->functions[index] &&
           shape_of(m, index)->shared_bytes == operation->shape.shared_bytes &&
           (index != m->code.operation || strcmp(m->code.kernel, operation->kernel) == 0);
}

int kt_launch_prepare_one(const struct kt_session *s, size_t index, CUfunction function,
                          struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->mounted;
    const struct kt_replay_operation *operation = &m->replay->operations[index];
    for (size_t i = 0; i < operation->function_attribute_count; i++) {
        struct kt_function_attribute attribute = operation->function_attributes[i];
        int now;
        if (!kt_is_function_setting(attribute.id) ||
            kt_cu.cuFuncGetAttribute(&now, attribute.id, function) != CUDA_SUCCESS)
            continue;
        /* Other code may have more static shared memory, and so no room for the recorded limit. It
         * gets what the launch needs. */
        if (attribute.id == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            !is_as_recorded(m, index, function))
            attribute.value = (int32_t)kt_max((uint64_t)now, shape_of(m, index)->shared_bytes);
        if (now != attribute.value &&
            KT_CU(err, cuFuncSetAttribute, function, attribute.id, attribute.value) < 0)
            return kt_error_wrap(err, "this GPU refuses %d for function attribute %u",
                                 attribute.value, attribute.id);
    }
    return 0;
}

int kt_launch_prepare(struct kt_session *s, struct kt_error *err)
{
    for (size_t i = 0; i < s->mounted.replay->operation_count; i++)
        if (kt_launch_prepare_one(s, i, s->mounted.functions[i], err) < 0)
            return -1;
    return 0;
}

/* Copies the arguments into the session, and translates their pointers. The driver reads as many
 * arguments as the cubin has, which in a damaged capture may be more. Every spare entry of the
 * table therefore points to zeros. */
static void **patch_arguments(struct kt_session *s, const struct kt_replay_operation *operation)
{
    struct kt_argument_table *table = s->arguments;
    unsigned char *zeros = table->bytes + KT_ARGUMENT_LIMIT, *next = table->bytes;
    size_t stale = table->entries[0] ? table->used : KT_COUNT(table->entries);
    for (size_t i = 0; i < operation->argument_count; i++) {
        const struct kt_argument *argument = &operation->arguments[i];
        table->entries[i] = argument->size ? memcpy(next, argument->value, argument->size) : zeros;
        s->mounted.patches += kt_placement_patch(&s->mounted.placement, next, argument->size, 4);
        next += argument->size;
    }
    for (size_t i = operation->argument_count; i < stale; i++)
        table->entries[i] = zeros;
    table->used = operation->argument_count;
    return table->entries;
}

CUresult kt_launch_queue_one(struct kt_session *s, size_t index, CUfunction function)
{
    const struct kt_mounted_case *m = &s->mounted;
    const struct kt_replay_operation *operation = &m->replay->operations[index];
    const struct kt_shape *shape = shape_of(m, index);
    void **arguments = patch_arguments(s, operation);
    s->mounted.module_is_fresh = false;
    if (m->replay->uses_heap)
        s->heap_is_used = true;
    if (index == m->code.operation && m->code.launch)
        return (CUresult)m->code.launch(m->code.context, arguments, s->stream);
    CUlaunchAttribute attributes[LAUNCH_ATTRIBUTE_LIMIT] = { 0 };
    CUlaunchConfig config = { .gridDimX = shape->grid[0],
                              .gridDimY = shape->grid[1],
                              .gridDimZ = shape->grid[2],
                              .blockDimX = shape->block[0],
                              .blockDimY = shape->block[1],
                              .blockDimZ = shape->block[2],
                              .sharedMemBytes = shape->shared_bytes,
                              .hStream = s->stream,
                              .attrs = attributes };
    for (size_t i = 0; i < kt_min(operation->launch_attribute_count, KT_COUNT(attributes)); i++) {
        const struct kt_launch_attribute *recorded = &operation->launch_attributes[i];
        size_t size = kt_launch_attribute_size(recorded->id);
        if (!size)
            continue;
        attributes[config.numAttrs].id = recorded->id;
        memcpy(&attributes[config.numAttrs++].value, recorded->value, size);
    }
    return kt_cu.cuLaunchKernelEx(&config, function, arguments, NULL);
}

CUresult kt_launch_queue(struct kt_session *s)
{
    const struct kt_replay *replay = s->mounted.replay;
    CUresult result = replay->sets_conditions
                          ? kt_cu.cuStreamBeginCapture(s->stream, CU_STREAM_CAPTURE_MODE_RELAXED)
                          : CUDA_SUCCESS;
    for (size_t i = 0; result == CUDA_SUCCESS && i < replay->operation_count; i++)
        result = kt_launch_queue_one(s, i, s->mounted.functions[i]);
    return replay->sets_conditions ? kt_conditions_launch_captured(s, result) : result;
}

int kt_launch_refusal(const struct kt_session *s, CUresult result, struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->mounted;
    const struct kt_shape *shape = shape_of(m, 0);
    uint64_t threads = (uint64_t)shape->block[0] * shape->block[1] * shape->block[2];
    int most = 0;
    if (m->replay->operation_count == 1 && m->functions[0])
        kt_cu.cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, m->functions[0]);
    if (most > 0 && threads > (uint64_t)most)
        return kt_fail_unavailable(err,
                                   "this GPU refuses the launch: %s; a block has %" PRIu64
                                   " threads, and this build of the kernel allows %d",
                                   kt_driver_error_name(result), threads, most);
    return kt_fail_unavailable(err, "this GPU refuses the launch: %s",
                               kt_driver_error_name(result));
}

CUresult kt_launch_await(struct kt_session *s, uint64_t timeout)
{
    CUresult result = kt_cu.cuEventRecord(s->finished, s->stream);
    if (result == CUDA_SUCCESS)
        result = kt_driver_await(s->finished, timeout);
    if (result != CUDA_ERROR_NOT_READY)
        kt_cu.cuStreamSynchronize(s->stream); /* brings out what printf() and assert() wrote */
    if (result != CUDA_SUCCESS)
        s->error = result;
    return result;
}
