#include "tools/analysis/profile/remedies.h"

#include <inttypes.h>

#define SAY(member, ...) snprintf(text->member, sizeof(text->member), __VA_ARGS__)

typedef void say_function(const struct kt_advice *advice, struct kt_advice_text *text);

static void alloc_churn(const struct kt_advice *advice, struct kt_advice_text *text)
{
    SAY(finding, "%s memory is allocated and freed %" PRIu64 " times.",
        advice->memory == KT_MEMORY_MANAGED ? "Managed" : "Device", advice->count);
    const char *through = advice->site && advice->site->through ? advice->site->through : "";
    struct kt_size_text size = kt_size_text(advice->pool_bytes);
    if (advice->memory == KT_MEMORY_MANAGED)
        SAY(remedy, "Allocate %s once, before the loop, and reuse it.", size.text);
    else if (kt_starts_with(through, "thrust::") && !strstr(through, "vector"))
        SAY(remedy,
            "A pool of %s would absorb it. Pass one to the execution policy, as in "
            "thrust::cuda::par(pool) with a ktrace::frame_pool from <ktrace/frame_pool.h>, or an "
            "allocator that calls cudaMallocAsync and cudaFreeAsync.",
            size.text);
    else
        SAY(remedy,
            "A pool of %s would absorb it. Allocate once, before the loop; or take it from a "
            "ktrace::frame_pool (<ktrace/frame_pool.h>); or use cudaMallocAsync and cudaFreeAsync.",
            size.text);
}

static void use_frameworks_pool(const struct kt_advice *advice, struct kt_advice_text *text)
{
    SAY(remedy,
        "Allocate %s once, before the loop, and reuse it. If a framework allocates it, leave "
        "its memory pool on, and do not empty its cache in the loop.",
        kt_size_text(advice->pool_bytes).text);
}

static void pinned_churn(const struct kt_advice *advice, struct kt_advice_text *text)
{
    SAY(finding, "Page-locked memory is %s %" PRIu64 " times.",
        advice->memory == KT_MEMORY_REGISTERED ? "registered and unregistered"
                                               : "allocated and freed",
        advice->count);
    SAY(remedy,
        "A pool of %s would absorb it. %s once, before the loop, and reuse it; or take it from a "
        "ktrace::pinned_frame_pool (<ktrace/frame_pool.h>). Freeing it waited for copies "
        "that use it, so wait for those, on an event, before you write to it again.",
        kt_size_text(advice->pool_bytes).text,
        advice->memory == KT_MEMORY_REGISTERED ? "Register it" : "Allocate it");
}

static bool is_asynchronous(const struct kt_advice *advice)
{
    return strstr(advice->call.name, "Async") != NULL;
}

static void blocking_copy(const struct kt_advice *advice, struct kt_advice_text *text)
{
    if (advice->direction == KT_DIRECTION_MEMSET)
        SAY(finding, "A synchronous memset waits for other work %" PRIu64 " times.", advice->count);
    else
        SAY(finding, "%s copy (%s) waits for other work %" PRIu64 " times.",
            is_asynchronous(advice) ? "An asynchronous" : "A synchronous",
            kt_direction_name(advice->direction), advice->count);
    const char *remedy = "Use cudaMemcpyAsync, on the stream that needs the data.";
    if (advice->direction == KT_DIRECTION_MEMSET)
        remedy = "Use cudaMemsetAsync, on the stream that needs the memory.";
    else if (is_asynchronous(advice))
        remedy = "A copy is asynchronous only with page-locked memory: use cudaMallocHost.";
    else if (advice->direction == KT_PAGEABLE_TO_DEVICE ||
             advice->direction == KT_DEVICE_TO_PAGEABLE)
        remedy = "Use cudaMemcpyAsync, with page-locked memory from cudaMallocHost.";
    SAY(remedy, "%s%s", remedy,
        kt_is_from_device(advice->direction)
            ? " Queue the next work before you wait for the result, or fetch it less often."
            : "");
}

static void copy_less_in_python(const struct kt_advice *advice, struct kt_advice_text *text)
{
    if (kt_is_from_device(advice->direction))
        SAY(remedy,
            "In PyTorch, .item(), .tolist(), .cpu(), .nonzero(), a boolean mask and a tensor "
            "in an `if` all do that. Keep the value on the GPU, or read it less often.");
    else if (kt_is_to_device(advice->direction))
        SAY(remedy, "In PyTorch, copy from pinned memory with non_blocking=True. Data that is the "
                    "same each time needs only one copy.");
}

static void config_sync(const struct kt_advice *advice, struct kt_advice_text *text)
{
    SAY(finding, "The cache configuration changes between launches %" PRIu64 " times.",
        advice->count);
    SAY(remedy, "A change can make the GPU drain first. Leave the choice to the driver, or set one "
                "configuration at the start, or launch kernels with the same one together.");
}

static void device_sync(const struct kt_advice *advice, struct kt_advice_text *text)
{
    SAY(finding, "The thread waits for the whole device %" PRIu64 " times.", advice->count);
    SAY(remedy, "A stream keeps its work in order without that. Wait only where the host needs a "
                "result, on its event or stream, and queue the next work first.");
}

static void stream_sync(const struct kt_advice *advice, struct kt_advice_text *text)
{
    const char *action = "waits for its stream";
    if (kt_is_from_device(advice->direction))
        action = "reads data back from the GPU, and waits for it,";
    else if (kt_is_to_device(advice->direction))
        action = "copies data to the GPU, and waits for its stream,";
    SAY(finding, "The script %s %" PRIu64 " times.", action, advice->count);
    SAY(remedy, "A stream keeps its work in order without that. Wait only where the script "
                "needs a result.");
}

static bool has_long_pauses(const struct kt_loop_totals *loops)
{
    return loops->pauses.total > loops->starved / 4;
}

static void launch_bound(const struct kt_advice *advice, struct kt_advice_text *text)
{
    const struct kt_loop_totals *loops = &advice->loops;
    const struct kt_pauses *pauses = &loops->pauses;
    uint64_t pace = loops->span - kt_min(loops->idle - loops->starved, loops->span),
             steady = kt_max(loops->span - kt_min(loops->left_out, loops->span), loops->starved);
    double microseconds = 1e3 * (double)loops->launches;
    char left_out[320] = "";
    if (has_long_pauses(loops))
        snprintf(left_out, sizeof(left_out),
                 " That leaves out %.1f s of warm-up and pauses. The host pauses %" PRIu64
                 " times, for %.1f ms on average, just before it launches %s (as in launch %" PRIu64
                 ").",
                 (double)loops->left_out / KT_SECOND, pauses->count,
                 (double)pauses->total / (double)pauses->count / KT_MILLISECOND,
                 advice->paused_kernel, pauses->launch);
    SAY(finding,
        "GPU %u waits for the next launch %.0f%% of the time, in loops of %" PRIu64
        " launches in all. One is made every %.1f us, and its kernel takes %.1f us, on average.%s",
        advice->device, 100 * (double)loops->starved / (double)steady, loops->launches,
        (double)pace / microseconds, (double)loops->kernels / microseconds, left_out);
    SAY(remedy,
        "Faster kernels will not help. %sLaunch a step as one CUDA graph (in PyTorch, "
        "torch.compile with mode=\"reduce-overhead\"), fuse kernels, or use a larger batch. "
        "A graph cannot hold a wait of the host.",
        has_long_pauses(&advice->loops)
            ? "Find out what the host does in the pauses: a library may plan or compile again for "
              "each new shape, which fixed shapes avoid. "
            : "");
}

struct kt_advice_text kt_advice_text(const struct kt_advice *advice)
{
    static const struct {
        const char *name;
        say_function *explain; /* gives the finding and the remedy */
        say_function
            *python_remedy; /* replaces that remedy where it has a better one, or is NULL */
    } kinds[] = {
        [KT_ALLOC_CHURN] = { "alloc-churn", alloc_churn, use_frameworks_pool },
        [KT_PINNED_CHURN] = { "pinned-churn", pinned_churn, use_frameworks_pool },
        [KT_BLOCKING_COPY] = { "blocking-copy", blocking_copy, copy_less_in_python },
        [KT_CONFIG_SYNC] = { "config-sync", config_sync, NULL },
        [KT_DEVICE_SYNC] = { "device-sync", device_sync, NULL },
        [KT_STREAM_SYNC] = { "stream-sync", stream_sync, copy_less_in_python },
        [KT_LAUNCH_BOUND] = { "launch-bound", launch_bound, NULL },
    };
    struct kt_advice_text text = { .kind = kinds[advice->kind].name };
    kinds[advice->kind].explain(advice, &text);
    if (advice->site && advice->site->is_python && kinds[advice->kind].python_remedy)
        kinds[advice->kind].python_remedy(advice, &text);
    return text;
}
