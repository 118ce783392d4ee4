#include "tracer/trace/launch.h"

#include <string.h>

#include "tracer/capture/distinct.h"
#include "tracer/capture/selector.h"
#include "tracer/context/steps.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/overlaps.h"
#include "tracer/trace/calls.h"
#include "tracer/trace/nvtx.h"
#include "tracer/trace/recorded_launches.h"
#include "tracer/trace/stacks.h"

/* The row is filled member by member, because a compound literal is cleared first, with an
 * instruction that is slow to start. */
static void fill_row(struct kt_launch_row *row, const struct kt_api_call *call,
                     const struct kt_launch *launch)
{
    const CUlaunchConfig *config = &launch->config;
    _Static_assert(sizeof(*row) == sizeof(call->row) + 72, "every member is set below");
    row->call = call->row;
    row->call.graph_node = launch->graph_node;
    row->id = launch->id;
    row->nth = launch->nth;
    kt_launch_record_set_origin(row, launch->origin);
    row->kernel = launch->kernel->index;
    row->grid[0] = config->gridDimX;
    row->grid[1] = config->gridDimY;
    row->grid[2] = config->gridDimZ;
    row->block[0] = config->blockDimX;
    row->block[1] = config->blockDimY;
    row->block[2] = config->blockDimZ;
    memset(row->cluster, 0, sizeof(row->cluster));
    row->shared_bytes = config->sharedMemBytes;
    for (unsigned i = 0; KT_UNLIKELY(i < config->numAttrs) && config->attrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            row->cluster[0] = config->attrs[i].value.clusterDim.x;
            row->cluster[1] = config->attrs[i].value.clusterDim.y;
            row->cluster[2] = config->attrs[i].value.clusterDim.z;
        }
}

/* With a selection such as --launch, every launch comes here, so its callees are inlined too. */
KT_HOT KT_APART static bool select_launch(const struct kt_launch *launch)
{
    const struct kt_options *options = &kt_tracer.options;
    if (kt_tracer.in_block)
        return kt_selector_wants_kernel(launch->kernel->name_entry) && kt_modes_wants_more();
    if (!kt_selector_wants_kernel(launch->kernel->name_entry) || kt_link_channel()->paused ||
        (options->nvtx[0] && !kt_nvtx_inside()) || (options->at.text[0] && !launch->is_at_place) ||
        (options->step.count && !kt_list_has(&options->step, launch->origin.step)))
        return false;
    bool selected = kt_selector_wants_launch(launch) && kt_modes_wants_more() &&
                    (!options->distinct || kt_distinct_is_new_launch(launch));
    if (selected)
        kt_modes_expect_launch();
    return selected;
}

KT_HOT KT_APART static bool select_in_recording(struct kt_launch *launch)
{
    launch->is_passenger =
        !kt_tracer.in_block &&
        (kt_selector_has_rejected(launch->kernel->name_entry) || !select_launch(launch));
    return true;
}

bool kt_launch_record(struct kt_api_call *call, struct kt_launch *launch)
{
    struct kt_kernel *kernel = launch->kernel;
    launch->id = kt_link_next_launch_id();
    if (KT_UNLIKELY(!kernel)) {
        kt_link_count_dropped(1);
        return false;
    }
    launch->origin.step = kt_steps_current();
    launch->nth = ++kernel->name_entry->launches;
    kt_call_announce(call);
    kt_kernel_announce(kernel);
    size_t size = sizeof(struct kt_launch_row) + kernel->argument_size;
    struct kt_launch_row *row = kt_link_reserve(KT_RECORD_LAUNCH, size);
    if (row) {
        fill_row(row, call, launch);
        kt_kernel_pack(kernel, launch->parameters, launch->extra, (unsigned char *)(row + 1));
        kt_link_commit(size);
    }
    if (KT_LIKELY(!kt_tracer.prepared))
        return false;
    kt_overlaps_add_launch(&call->row, launch);
    if (kt_tracer.is_recording)
        return select_in_recording(launch);
    return !kt_selector_has_rejected(kernel->name_entry) && select_launch(launch);
}

KT_RARE static void add_node(struct kt_api_call *call, struct kt_launch *launch)
{
    if (call->hook->finish)
        kt_recorded_launches_begin(call, launch);
}

KT_HOT static bool trace(struct kt_api_call *call, struct kt_launch *launch)
{
    kt_kernels_prefetch(launch->handle);
    launch->config.hStream = kt_call_stream(call, launch->config.hStream);
    if (!kt_call_begin_work(call, launch->config.hStream)) {
        add_node(call, launch);
        return false;
    }
    if (KT_UNLIKELY(kt_tracer.locates_launches))
        kt_stacks_locate_launch(call, launch);
    launch->kernel = kt_kernels_find(launch->handle, call->context);
    kt_link_lock();
    bool selected = kt_launch_record(call, launch);
    kt_link_unlock();
    return selected;
}

KT_HOT KT_APART static void begin_selected(struct kt_api_call *call, struct kt_launch *launch)
{
    launch->tensors = kt_tracer.wants_tensors ? kt_launch_tensors_find(launch) : NULL;
    call->state = kt_modes_begin_launch(launch);
    kt_launch_tensors_release(launch->tensors);
}

KT_HOT static void end_launch(struct kt_api_call *call)
{
    if (call->adds_node) {
        kt_recorded_launches_end(call);
        return;
    }
    kt_call_send_return(call);
    kt_modes_end_launch(call->state, call->result);
}

/* The parameter structs of several calls have the same member names for a launch's shape. */
#define CONFIG_OF(p)                                                                               \
    {                                                                                              \
        .gridDimX = (p)->gridDimX, .gridDimY = (p)->gridDimY, .gridDimZ = (p)->gridDimZ,           \
        .blockDimX = (p)->blockDimX, .blockDimY = (p)->blockDimY, .blockDimZ = (p)->blockDimZ,     \
        .sharedMemBytes = (p)->sharedMemBytes, .hStream = (p)->hStream                             \
    }

/* The caller has set the launch's config. Like the row, the rest is filled member by member. */
static inline void enter_launch(struct kt_api_call *call, struct kt_launch *launch,
                                CUfunction handle, void **parameters, void **extra)
{
    _Static_assert(sizeof(*launch) == sizeof(launch->config) + 80, "every member is set below");
    launch->kernel = NULL;
    launch->handle = handle;
    launch->parameters = parameters;
    launch->extra = extra;
    launch->graph_node = 0;
    launch->id = launch->nth = 0;
    launch->origin = (struct kt_launch_origin){ 0 };
    launch->is_passenger = launch->is_at_place = false;
    launch->tensors = NULL;
    if (KT_UNLIKELY(trace(call, launch)))
        begin_selected(call, launch);
}

__attribute__((hot)) static void enter_plain(struct kt_api_call *call)
{
    const cuLaunchKernel_params *p = call->parameters;
    struct kt_launch launch;
    launch.config = (CUlaunchConfig)CONFIG_OF(p);
    enter_launch(call, &launch, p->f, p->kernelParams, p->extra);
}

__attribute__((hot)) static void enter_extended(struct kt_api_call *call)
{
    const cuLaunchKernelEx_params *p = call->parameters;
    struct kt_launch launch;
    if (!p->config)
        return;
    launch.config = *p->config;
    enter_launch(call, &launch, p->f, p->kernelParams, p->extra);
}

static void enter_cooperative(struct kt_api_call *call)
{
    const cuLaunchCooperativeKernel_params *p = call->parameters;
    CUlaunchAttribute cooperative = { .id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                      .value.cooperative = 1 };
    struct kt_launch launch = { .config = CONFIG_OF(p) };
    launch.config.attrs = &cooperative;
    launch.config.numAttrs = 1;
    enter_launch(call, &launch, p->f, p->kernelParams, NULL);
}

static void trace_only(struct kt_api_call *call, struct kt_launch *launch)
{
    if (trace(call, launch))
        kt_modes_refuse_launch(launch,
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

/* Where cuLaunch(), cuLaunchGrid() and cuLaunchGridAsync() have their parameters. */
struct legacy_call {
    struct kt_call_param function, grid_width, grid_height;
};

/* Earlier calls, which ktrace does not follow, set the block's shape and the arguments of a legacy
 * launch. They are recorded as zeros. */
static void enter_legacy(struct kt_api_call *call)
{
    const struct legacy_call *details = call->hook->details;
    CUlaunchConfig config = {
        .gridDimX = (unsigned)kt_max(kt_call_number(call, details->grid_width), 1),
        .gridDimY = (unsigned)kt_max(kt_call_number(call, details->grid_height), 1),
        .gridDimZ = 1,
        .hStream = kt_call_pointer(call, call->hook->stream),
    };
    trace_only(call, &(struct kt_launch){ .handle = kt_call_pointer(call, details->function),
                                          .config = config });
}

#define LEGACY(...)                                                                                \
    .flags = KT_HOOK_GATED, .enter = enter_legacy,                                                 \
    KT_DETAILS(legacy_call, .function = KT_PARAM(cuLaunch_params, f), __VA_ARGS__)
#define GRID                                                                                       \
    .grid_width = KT_PARAM(cuLaunchGrid_params, grid_width),                                       \
    .grid_height = KT_PARAM(cuLaunchGrid_params, grid_height)

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuLaunchKernel, _ptsz, KT_HOOK_GATED, .enter = enter_plain, .finish = end_launch),
    KT_HOOKS(cuLaunchKernelEx, _ptsz, KT_HOOK_GATED, .enter = enter_extended, .finish = end_launch),
    KT_HOOKS(cuLaunchCooperativeKernel, _ptsz, KT_HOOK_GATED, .enter = enter_cooperative,
             .finish = end_launch),
    KT_HOOK(cuLaunchCooperativeKernelMultiDevice, .flags = KT_HOOK_GATED,
            .enter = enter_multi_device),
    KT_HOOK(cuLaunch, LEGACY()),
    KT_HOOK(cuLaunchGrid, LEGACY(GRID)),
    KT_HOOK(cuLaunchGridAsync, LEGACY(GRID), .stream = KT_PARAM(cuLaunchGridAsync_params, hStream)),
};
KT_HOOK_TABLE(kt_launch_hooks, hooks);
