/* Tells the registries when contexts, streams and modules come and go. CUPTI makes its resource
 * callbacks from inside the driver, so their handlers may not call the driver. */
#ifndef KT_RESOURCES_H
#define KT_RESOURCES_H

#include "tracer/core/hooks.h"

struct kt_resource_hook {
    CUpti_CallbackId id;
    void (*handle)(const CUpti_ResourceData *data);
    bool for_captures; /* it is enabled only in a prepared process */
};

extern const struct kt_resource_hook kt_resource_hooks[];
extern const size_t kt_resource_hook_count;

/* The hooks of the driver calls that unload code. */
extern const struct kt_hook_table kt_unload_hooks;

#endif
