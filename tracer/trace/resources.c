#include "tracer/trace/resources.h"

#include "tracer/capture/distinct.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/attributes.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/kernels.h"
#include "tracer/registry/modules.h"
#include "tracer/registry/streams.h"
#include "tracer/registry/textures.h"
#include "tracer/trace/activity.h"

/* The driver may reuse the handles of unloaded code for other kernels. */
static void forget_function_handles(void)
{
    kt_kernels_forget_handles();
    kt_attributes_forget_all();
    kt_modules_forget_functions();
}

static void context_created(const CUpti_ResourceData *data)
{
    const struct kt_context *other;
    for (size_t i = 0; (other = kt_contexts_at(i)); i++)
        if (other->handle && !other->is_green)
            kt_activity_time_peer_copies();
    kt_contexts_created(data->context);
}

static void context_destroying(const CUpti_ResourceData *data)
{
    forget_function_handles();
    kt_streams_forget_handles();
    kt_allocations_remove_context(data->context);
    kt_modules_remove_context(data->context);
    kt_textures_remove_context(data->context);
    kt_contexts_destroying(data->context);
}

static void stream_destroying(const CUpti_ResourceData *data)
{
    (void)data;
    kt_streams_forget_handles();
}

static void module_loaded(const CUpti_ResourceData *data)
{
    const CUpti_ModuleResourceData *module = data->resourceDescriptor;
    kt_modules_loaded(data->context, module->moduleId, module->pCubin, module->cubinSize);
}

static void module_unloading(const CUpti_ResourceData *data)
{
    const CUpti_ModuleResourceData *module = data->resourceDescriptor;
    forget_function_handles();
    kt_modules_unloading(data->context, module->moduleId);
}

const struct kt_resource_hook kt_resource_hooks[] = {
    { .id = CUPTI_CBID_RESOURCE_CONTEXT_CREATED, .handle = context_created },
    { .id = CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, .handle = context_destroying },
    { .id = CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, .handle = stream_destroying },
    { .id = CUPTI_CBID_RESOURCE_MODULE_LOADED, .handle = module_loaded, .for_captures = true },
    { .id = CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, .handle = module_unloading },
};
const size_t kt_resource_hook_count = KT_COUNT(kt_resource_hooks);

static void exit_unload(struct kt_api_call *call)
{
    (void)call;
    forget_function_handles();
    kt_distinct_forget_handles();
}

static const struct kt_hook hooks[] = {
    KT_HOOK(cuModuleUnload, .flags = KT_HOOK_GATED, .exit = exit_unload),
    KT_HOOK(cuLibraryUnload, .flags = KT_HOOK_GATED, .exit = exit_unload),
};
KT_HOOK_TABLE(kt_unload_hooks, hooks);
