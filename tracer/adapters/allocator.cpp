// Reports each block of PyTorch's caching allocator to the tracer. Unlike operators.cpp, it needs
// CUDA's headers too.
#include <c10/cuda/CUDACachingAllocator.h>

#include "adapter_api.h"

namespace allocator = c10::cuda::CUDACachingAllocator;

// Returns false if the allocator has not started, and so cannot be followed yet.
extern "C" __attribute__((visibility("default"))) bool
ktrace_follow_blocks(const kt_adapter_api *api)
{
    if (!allocator::get()->initialized())
        return false;
    allocator::attachAllocatorTraceTracker([api](const auto &entry) {
        bool is_private = entry.mempool_.first || entry.mempool_.second;
        if (entry.action_ == entry.ALLOC)
            api->change_block(entry.addr_, entry.size_,
                              is_private ? KT_BLOCK_MADE_FOR_GRAPH : KT_BLOCK_MADE);
        else if (entry.action_ == entry.FREE_REQUESTED)
            api->change_block(entry.addr_, entry.size_, KT_BLOCK_FREED);
    });
    return true;
}
