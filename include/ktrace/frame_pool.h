// A pool for scratch memory that lives no longer than one frame, step or request. It spares a loop
// the cudaMalloc() and cudaFree() that `ktrace summary` reports as alloc-churn.
//
//     ktrace::frame_pool pool;
//     for (;;) {
//         pool.rewind();
//         thrust::sort(thrust::cuda::par(pool).on(stream), keys, keys + count);
//     }
//
// It needs C++11 and CUDA's runtime, and nothing of ktrace. One thread at a time may use a pool, on
// the device that was current when it first allocated. Under the MIT licence, as ktrace is.
#ifndef KTRACE_FRAME_POOL_H
#define KTRACE_FRAME_POOL_H

#include <cuda_runtime_api.h>

#include <cstddef>
#include <limits>
#include <new>
#include <vector>

namespace ktrace
{

struct device_memory {
    static cudaError_t allocate(void **block, std::size_t bytes)
    {
        return cudaMalloc(block, bytes);
    }
    static cudaError_t free(void *block)
    {
        return cudaFree(block);
    }
};

struct pinned_memory {
    static cudaError_t allocate(void **block, std::size_t bytes)
    {
        return cudaMallocHost(block, bytes);
    }
    static cudaError_t free(void *block)
    {
        return cudaFreeHost(block);
    }
};

template <typename Memory> class basic_frame_pool
{
  public:
    using value_type = char;
    // That of cudaMalloc().
    static constexpr std::size_t alignment = 256;

    // With no size, the pool learns it from the first frame. Throws std::bad_alloc.
    explicit basic_frame_pool(std::size_t bytes = 0)
    {
        if (bytes)
            block_ = obtain(capacity_ = aligned(bytes));
    }

    basic_frame_pool(const basic_frame_pool &) = delete;
    basic_frame_pool &operator=(const basic_frame_pool &) = delete;

    ~basic_frame_pool()
    {
        release();
    }

    // Valid until the next rewind(). What does not fit gets an allocation of its own. Throws
    // std::bad_alloc, and is then as it was before.
    char *allocate(std::size_t bytes)
    {
        const std::size_t size = aligned(bytes ? bytes : 1);
        char *result;
        if (size <= capacity_ - offset_) {
            result = block_ + offset_;
            offset_ += size;
        } else {
            overflow_.reserve(overflow_.size() + 1); // so that push_back() cannot lose the block
            overflow_.push_back(result = obtain(size));
        }
        used_ += size;
        return result;
    }

    // Nothing is reused within a frame, so work on any stream may still be using the memory.
    void deallocate(char *, std::size_t) noexcept
    {
    }

    // Starts a frame, and hands out the same memory again, so the last frame's work on it must have
    // finished. For device memory it is enough that this frame's work is behind it in one stream;
    // for pinned memory it is not, since the host writes at once. If that frame overflowed, the
    // pool grows, which waits for the device. Without room to grow, it goes on by overflowing.
    void rewind() noexcept
    {
        if (!overflow_.empty()) {
            // A frame that is a little larger each time must not cost a new block each time.
            const std::size_t wanted = aligned(capacity_ ? used_ + used_ / 4 : used_);
            release();
            block_ = try_obtain(capacity_ = wanted);
            if (!block_)
                block_ = try_obtain(capacity_ = used_);
            if (!block_)
                capacity_ = 0;
        }
        offset_ = used_ = 0;
    }

    std::size_t capacity() const noexcept
    {
        return capacity_;
    }

    // What this frame has asked for, overflow included.
    std::size_t used() const noexcept
    {
        return used_;
    }

  private:
    static std::size_t aligned(std::size_t bytes)
    {
        if (bytes > std::numeric_limits<std::size_t>::max() - alignment)
            throw std::bad_alloc();
        return (bytes + alignment - 1) / alignment * alignment;
    }

    static char *try_obtain(std::size_t bytes) noexcept
    {
        void *block = nullptr;
        if (Memory::allocate(&block, bytes) == cudaSuccess)
            return static_cast<char *>(block);
        cudaGetLastError(); // or the next check of a launch would report this
        return nullptr;
    }

    static char *obtain(std::size_t bytes)
    {
        if (char *block = try_obtain(bytes))
            return block;
        throw std::bad_alloc();
    }

    void release() noexcept
    {
        for (char *block : overflow_)
            Memory::free(block);
        overflow_.clear();
        if (block_)
            Memory::free(block_);
    }

    char *block_ = nullptr;
    std::size_t capacity_ = 0, offset_ = 0, used_ = 0;
    std::vector<char *> overflow_;
};

using frame_pool = basic_frame_pool<device_memory>;
using pinned_frame_pool = basic_frame_pool<pinned_memory>;

} // namespace ktrace

#endif
