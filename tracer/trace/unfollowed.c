#include "tracer/trace/unfollowed.h"

#include <fnmatch.h>

#include "tracer/core/newer_calls.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/open_recording.h"
#include "tracer/registry/streams.h"

#define FABRIC_COPY "cuFabricCpyBatchAsync"
#define FIRST_WITH_FABRIC_COPY 13050

static bool reports_fabric_copy;

struct call_class {
    const char *const *patterns;
    const char *missing; /* what the user is told; NULL if nothing is */
    bool may_write;      /* to the GPU's memory, on any stream */
};

#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* No pattern may match a later version of a call that has a hook and gives the GPU work. */
/* clang-format off */
static const struct call_class classes[] = {
    /* Questions. */
    { .patterns = PATTERNS(
        "cu*Get*", "cuOccupancy*", "cu*Enumerate*", "cuFuncIsLoaded", "cuStreamIsCapturing*",
        "cuDeviceCanAccessPeer", "cuDeviceComputeCapability", "cuDeviceTotalMem*",
        "cuGraphNodeFindInClone", "cuGraphDebugDotPrint") },
    /* Settings and handles that change no result. */
    { .patterns = PATTERNS(
        "cuInit", "cuCoredump*", "cuLogs*", "cuProfiler*", "cuCheckpoint*", "cu*UserObject*",
        "cuDevice*AsyncNotification", "cuDeviceSet*", "cuDevicePrimaryCtxSetFlags*",
        "cuDev*Resource*", "cuCtx*Current*", "cuCtxSetFlags", "cu*SetSharedMemConfig",
        "cuCtxResetPersistingL2Cache", "cuCtxEnablePeerAccess", "cuCtxAttach", "cuGreenCtxDestroy",
        "cuThreadExchangeStreamCaptureMode", "cuFlushGPUDirectRDMAWrites", "cuEventCreate*",
        "cuIpcOpenEventHandle", "cuStreamDestroy*", "cuStreamCopyAttributes*") },
    /* Code, which CUPTI reports as it is loaded, and arguments, which a launch has. */
    { .patterns = PATTERNS(
        "cuLink*", "cuLibraryLoad*", "cuFuncLoad", "cuFuncSetBlockShape", "cuParamSet*",
        "cuTexRef*", "cuSurfRef*", "cuTensorMap*") },
    /* The building of a graph, which is read when it is instantiated. */
    { .patterns = PATTERNS(
        "cuGraphAdd?*Node*", "cuGraphDestroyNode", "cu*Dependencies*", "cuGraphNodeSetParams*",
        "cuGraph[!E]*NodeSet*", "cuGraphEvent*NodeSetEvent", "cuGraph*ExternalSemaphores*",
        "cuGraphKernelNodeCopyAttributes") },
    /* Memory that keeps its contents, or that has no address yet. */
    { .patterns = PATTERNS(
        "cuMemCreate", "cuMemAdvise*", "cuMemPrefetch*", "cuMemPoolCreate", "cuMemPoolDestroy",
        "cuMemPoolSetAttribute", "cuMemPoolTrimTo", "cuMemSetMemPool", "cuMem*Export*",
        "cuMem*ImportFromShareableHandle", "cuMemRetainAllocationHandle", "cuPointerSetAttribute",
        "cuMulticastUnbind", "cuImportExternal*", "cuDestroyExternal*", "cuLogicalEndpoint[!B]*") },
    /* Graphics, and first versions. A capture asks the driver for memory that came from these. */
    { .patterns = PATTERNS(
        "cuD3D*", "cuGL*", "cuEGL*", "cuVDPAU*", "cuGraphics*", "cuCtxCreate", "cuCtxDestroy",
        "cuCtxDetach", "cuEventDestroy", "cuArrayCreate", "cuArray3DCreate", "cuMemAlloc",
        "cuMemAllocHost", "cuMemAllocPitch", "cuMemFree", "cuMemHostRegister", "cuIpcOpenMemHandle") },
    /* Ids for which cuda.h has no call. */
    { .patterns = PATTERNS(
        "cuda[0-9]*", "cu64*", "cuNN*", "cuSemaphore*", "cuMultiKernel*", "cuMemPeer*", "cuMemcpy_v2",
        "cuMemHostAlloc_v2", "cuCompilePtx", "cuBinaryFree", "cuStreamSetFlags*",
        "cuStreamCreateForCaptureToCig") },

    { .patterns = PATTERNS("cu*CtxWaitEvent", "cu*ExternalSemaphoresAsync*"),
      .missing = "the order that it makes, so work that it keeps apart may seem to race" },
    { .patterns = PATTERNS("cuLogicalEndpointBind*"),
      .missing = "the memory that it binds, so captures may lack what a kernel reaches there" },
    /* The copies and memsets of CUDA's 32-bit interface. */
    { .patterns = PATTERNS(
        "cuMemcpy[23]D", "cuMemcpy[23]DAsync", "cuMemcpy2DUnaligned", "cuMemcpy?to?",
        "cuMemcpy?to?Async", "cuMemsetD8", "cuMemsetD?[26]", "cuMemsetD2D8", "cuMemsetD2D?[26]"),
      .missing = "what it writes, so the trace has no row for it", .may_write = true },
};
/* clang-format on */

static const struct call_class unknown = {
    .missing = "what it does, since it is newer than this ktrace, so the trace has no row for it",
    .may_write = true,
};

static const struct call_class *class_of(const char *name)
{
    for (const struct call_class *c = classes; c < classes + KT_COUNT(classes); c++)
        for (const char *const *pattern = c->patterns; *pattern; pattern++)
            if (fnmatch(*pattern, name, 0) == 0)
                return c;
    return &unknown;
}

static void enter_unfollowed(struct kt_api_call *call)
{
    const struct call_class *class = call->hook->details;
    kt_note("the program calls %s; ktrace does not see %s", call->hook->name, class->missing);
    if (!class->may_write)
        return;
    /* A capture then waits for all streams, and so for this work too. */
    kt_streams_note_several();
    if (kt_tracer.is_recording)
        kt_record_refuse(call->hook->name, "ktrace cannot follow that call");
}

const struct kt_hook *kt_unfollowed_hook(uint32_t id, const char *name)
{
    static struct kt_hook hooks[KT_CALL_LIMIT];
    const struct call_class *class = class_of(name);
    reports_fabric_copy |= kt_starts_with(name, FABRIC_COPY);
    if (!class->missing)
        return NULL;
    hooks[id] = (struct kt_hook){ .id = id,
                                  .name = name,
                                  .flags = class->may_write ? KT_HOOK_GATED : 0,
                                  .enter = enter_unfollowed,
                                  .details = class };
    return &hooks[id];
}

static bool has_attribute(CUdevice device, int attribute)
{
    int value = 0;
    kt_cu.cuDeviceGetAttribute(&value, (CUdevice_attribute)attribute, device);
    return value;
}

/* The call is refused on a GPU that has no logical endpoints. */
static bool can_copy_over_fabric(void)
{
    int version = 0, count = 0;
    kt_cu.cuDriverGetVersion(&version);
    if (version >= FIRST_WITH_FABRIC_COPY)
        kt_cu.cuDeviceGetCount(&count);
    for (int i = 0; i < count; i++) {
        CUdevice device;
        if (kt_cu.cuDeviceGet(&device, i) == CUDA_SUCCESS &&
            (has_attribute(device, KT_HAS_UNICAST_ENDPOINTS) ||
             has_attribute(device, KT_HAS_MULTICAST_ENDPOINTS)))
            return true;
    }
    return false;
}

void kt_unfollowed_note_unreported(void)
{
    if (reports_fabric_copy || !can_copy_over_fabric())
        return;
    kt_note("a GPU here has " FABRIC_COPY ", which this CUPTI does not report; if the program "
            "calls it, the trace and recordings lack its copies");
    kt_streams_note_several();
}
