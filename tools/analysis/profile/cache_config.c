#include "tools/analysis/profile/cache_config.h"

#include <stdlib.h>

#include "tools/analysis/profile/ledger.h"

struct kt_cache_config {
    bool any;
    struct kt_map by_name; /* a hash of a mangled name -> one of `kernels` */
    struct device {
        bool launched;
        uint64_t value;              /* the configuration of the latest launch */
        struct kt_event_row *source; /* the event that set that configuration */
        struct kt_event_row context;
    } devices[KT_DEVICE_LIMIT];
    struct kernel {
        struct kt_event_row event, *named; /* kernels of one name share an event */
    } kernels[];
};

struct kt_cache_config *kt_cache_config_new(const struct kt_trace_index *index)
{
    struct kt_cache_config *s =
        calloc(1, sizeof(*s) + index->kernels.count * sizeof(struct kernel));
    for (size_t i = 0; s && i < index->kernels.count; i++) {
        const char *name = index->kernel_names.items[i];
        struct kt_map_entry *entry = kt_map_put(&s->by_name, kt_hash(name, strlen(name)), 0);
        if (!entry) {
            kt_cache_config_free(s);
            return NULL;
        }
        s->kernels[i].named = entry->pointer =
            entry->pointer ? entry->pointer : &s->kernels[i].event;
    }
    return s;
}

void kt_cache_config_free(struct kt_cache_config *config)
{
    kt_map_clear(&config->by_name);
    free(config);
}

void kt_cache_config_set(struct kt_cache_config *config, const struct kt_event_row *event)
{
    config->any = true;
    struct kt_event_row *slot = event->address ? kt_map_get(&config->by_name, event->source, 0)
                                               : &config->devices[event->call.device].context;
    if (slot)
        *slot = *event;
}

bool kt_cache_config_launch(struct kt_cache_config *config, const struct kt_launch_row *launch,
                            struct kt_event_row *cause)
{
    struct device *device = &config->devices[launch->call.device];
    bool first = !device->launched;
    device->launched = true;
    if (!config->any)
        return false;
    struct kt_event_row *own = config->kernels[launch->kernel].named;
    struct kt_event_row *source = own->value ? own : &device->context;
    /* A return to "no preference" is blamed on the call that set the previous preference. */
    struct kt_event_row *blamed = source->value ? source : device->source;
    bool changed = !first && source->value != device->value && blamed;
    if (changed) {
        *cause = *blamed;
        cause->call.device = launch->call.device;
        if (!cause->call.call_end)
            cause->call.call_start = cause->call.call_end = launch->call.call_start;
    }
    source->call.call_end = 0; /* the call's duration is charged only once */
    if (blamed)
        blamed->call.call_end = 0;
    device->value = source->value;
    device->source = source;
    return changed;
}
