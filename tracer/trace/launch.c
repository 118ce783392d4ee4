/* The hot path: no allocation, no synchronisation, and no driver call for a kernel seen before. */
#include "tracer/trace/launch.h"

#include <string.h>

#include "common/config/selection.h"
#include "tracer/capture/capture_session.h"
#include "tracer/capture/distinct.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/trace/nvtx.h"

/* Member by member: a compound literal is cleared first, with an instruction that is slow to start.
 */
static void fill_row(struct kt_launch_row *row, const struct kt_call *call,
                     const struct kt_launch *launch)
{
    const CUlaunchConfig *config = &launch->config;
    _Static_assert(sizeof(*row) == sizeof(*call) + 72, "every member is set below");
    row->call = *call;
    row->call.graph_node = launch->graph_node;
    row->id = launch->id;
    row->nth = launch->nth;
    row->argument_offset = row->argument_size = 0;
    row->kernel = launch->kernel->index;
    row->grid[0] = config->gridDimX;
    row->grid[1] = config->gridDimY;
    row->grid[2] = config->gridDimZ;
    row->block[0] = config->blockDimX;
    row->block[1] = config->blockDimY;
    row->block[2] = config->blockDimZ;
    memset(row->cluster, 0, sizeof(row->cluster));
    row->shared_bytes = config->sharedMemBytes;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            row->cluster[0] = config->attrs[i].value.clusterDim.x;
            row->cluster[1] = config->attrs[i].value.clusterDim.y;
            row->cluster[2] = config->attrs[i].value.clusterDim.z;
        }
}

KT_RARE static bool select_launch(const struct kt_launch *launch)
{
    struct kt_kernel_name_entry *name_entry = launch->kernel->name_entry;
    if (kt_link_channel()->paused || (kt_tracer.options.nvtx[0] && !kt_nvtx_inside()))
        return false;
    bool first = !name_entry->seen_in_range;
    name_entry->seen_in_range = true;
    bool selected = kt_selection_wants_launch(&kt_tracer.options, launch->id, launch->nth, first) &&
                    kt_capture_session_wanted() &&
                    (!kt_tracer.options.distinct || kt_distinct_is_new_launch(launch));
    if (selected)
        kt_capture_session_expect();
    return selected;
}

bool kt_launch_record(struct kt_api_call *call, struct kt_launch *launch)
{
    struct kt_kernel *kernel = launch->kernel;
    launch->id = kt_link_next_launch_id();
    if (!kernel) {
        kt_link_count_dropped(1);
        return false;
    }
    launch->nth = ++kernel->name_entry->launches;
    kt_call_announce(call);
    kt_kernel_announce(kernel);
    size_t size = sizeof(struct kt_launch_row) + kernel->argument_size;
    struct kt_launch_row *row = kt_link_reserve(KT_RECORD_LAUNCH, size);
    if (row) {
        fill_row(row, &call->row, launch);
        kt_kernel_pack(kernel, launch->parameters, launch->extra, (unsigned char *)(row + 1));
        kt_link_commit(size);
    }
    return kernel->name_entry->wanted && select_launch(launch);
}

KT_HOT static bool trace(struct kt_api_call *call, struct kt_launch *launch)
{
    launch->config.hStream = kt_call_stream(call, launch->config.hStream);
    if (!kt_call_begin_work(call, launch->config.hStream))
        return false;
    launch->kernel = kt_kernels_find(launch->handle, call->context);
    kt_link_lock();
    bool selected = kt_launch_record(call, launch);
    kt_link_unlock();
    return selected;
}

static void launching(struct kt_api_call *call, struct kt_launch *launch)
{
    if (trace(call, launch))
        call->state = kt_capture_session_begin(launch);
}

__attribute__((hot)) static void exit_launch(struct kt_api_call *call)
{
    if (!call->state)
        return;
    kt_call_send_return(call);
    kt_capture_session_end(call->state, call->result);
}

/* Several structs name a launch's shape alike. */
#define CONFIG_OF(p)                                                                               \
    {                                                                                              \
        .gridDimX = (p)->gridDimX, .gridDimY = (p)->gridDimY, .gridDimZ = (p)->gridDimZ,           \
        .blockDimX = (p)->blockDimX, .blockDimY = (p)->blockDimY, .blockDimZ = (p)->blockDimZ,     \
        .sharedMemBytes = (p)->sharedMemBytes, .hStream = (p)->hStream                             \
    }

__attribute__((hot)) static void enter_plain(struct kt_api_call *call)
{
    const cuLaunchKernel_params *p = call->parameters;
    launching(call, &(struct kt_launch){ .handle = p->f,
                                         .config = CONFIG_OF(p),
                                         .parameters = p->kernelParams,
                                         .extra = p->extra });
}

__attribute__((hot)) static void enter_extended(struct kt_api_call *call)
{
    const cuLaunchKernelEx_params *p = call->parameters;
    if (p->config)
        launching(call, &(struct kt_launch){ .handle = p->f,
                                             .config = *p->config,
                                             .parameters = p->kernelParams,
                                             .extra = p->extra });
}

static void enter_cooperative(struct kt_api_call *call)
{
    const cuLaunchCooperativeKernel_params *p = call->parameters;
    CUlaunchAttribute cooperative = { .id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                      .value.cooperative = 1 };
    struct kt_launch launch = { .handle = p->f,
                                .config = CONFIG_OF(p),
                                .parameters = p->kernelParams };
    launch.config.attrs = &cooperative;
    launch.config.numAttrs = 1;
    launching(call, &launch);
}

static void trace_only(struct kt_api_call *call, struct kt_launch *launch)
{
    if (trace(call, launch))
        kt_capture_session_refuse(launch,
                                  "it was made with a deprecated call, which ktrace only traces");
}

static void enter_multi_device(struct kt_api_call *call)
{
    const cuLaunchCooperativeKernelMultiDevice_params *p = call->parameters;
    for (unsigned i = 0; p->launchParamsList && i < p->numDevices; i++) {
        const CUDA_LAUNCH_PARAMS *one = &p->launchParamsList[i];
        trace_only(call, &(struct kt_launch){ .handle = one->function,
                                              .config = CONFIG_OF(one),
                                              .parameters = one->kernelParams });
    }
}

/* The block's shape and the arguments were set by earlier calls, and are recorded as zeros. */
static void enter_legacy(struct kt_api_call *call)
{
    const struct kt_hook *hook = call->hook;
    trace_only(call,
               &(struct kt_launch){
                   .handle = kt_call_pointer(call, hook->object),
                   .config = { .gridDimX = (unsigned)kt_max(kt_call_number(call, hook->count), 1),
                               .gridDimY = (unsigned)kt_max(kt_call_number(call, hook->height), 1),
                               .gridDimZ = 1,
                               .hStream = kt_call_pointer(call, hook->stream) } });
}

#define LEGACY .flags = KT_HOOK_GATED, .enter = enter_legacy, .object = KT_PARAM(cuLaunch_params, f)
#define GRID                                                                                       \
    .count = KT_PARAM(cuLaunchGrid_params, grid_width),                                            \
    .height = KT_PARAM(cuLaunchGrid_params, grid_height)

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuLaunchKernel, _ptsz, KT_HOOK_GATED, .enter = enter_plain, .exit = exit_launch),
    KT_HOOKS(cuLaunchKernelEx, _ptsz, KT_HOOK_GATED, .enter = enter_extended, .exit = exit_launch),
    KT_HOOKS(cuLaunchCooperativeKernel, _ptsz, KT_HOOK_GATED, .enter = enter_cooperative,
             .exit = exit_launch),
    KT_HOOK(cuLaunchCooperativeKernelMultiDevice, .flags = KT_HOOK_GATED,
            .enter = enter_multi_device),
    KT_HOOK(cuLaunch, LEGACY),
    KT_HOOK(cuLaunchGrid, LEGACY, GRID),
    KT_HOOK(cuLaunchGridAsync, LEGACY, GRID, .stream = KT_PARAM(cuLaunchGridAsync_params, hStream)),
};
KT_HOOK_TABLE(kt_launch_hooks, hooks);
