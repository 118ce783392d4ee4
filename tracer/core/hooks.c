#include "tracer/core/hooks.h"

#include <string.h>

__attribute__((noinline)) static uint64_t narrow_number(const void *place, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, place, size);
    return value;
}

uint64_t kt_call_number(const struct kt_api_call *call, struct kt_call_param param)
{
    if (!param.size)
        return 0;
    const char *place = (const char *)call->parameters + param.offset;
    uint64_t value;
    /* Most parameters have this size, whose copy needs no call. */
    if (KT_UNLIKELY(param.size != sizeof(value)))
        return narrow_number(place, param.size);
    memcpy(&value, place, sizeof(value));
    return value;
}

void *kt_call_pointer(const struct kt_api_call *call, struct kt_call_param param)
{
    return (void *)(uintptr_t)kt_call_number(call, param);
}

uint64_t kt_call_output(const struct kt_api_call *call, struct kt_call_param param)
{
    uint64_t value = 0;
    const void *pointer = kt_call_pointer(call, param);
    if (pointer && call->result == CUDA_SUCCESS)
        memcpy(&value, pointer, sizeof(value));
    return value;
}

CUstream kt_call_stream(const struct kt_api_call *call, CUstream stream)
{
    if (stream)
        return stream;
    return call->hook->flags & KT_HOOK_PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

CUstream kt_call_own_stream(const struct kt_api_call *call)
{
    return kt_call_stream(call, kt_call_pointer(call, call->hook->stream));
}
