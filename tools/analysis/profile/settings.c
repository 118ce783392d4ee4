#include "tools/analysis/profile/settings.h"

#include <stdlib.h>

#include "tools/analysis/profile/ledger.h"

struct kt_settings {
    bool any;
    struct kt_map by_name; /* a hash of a mangled name -> one of `kernels` */
    struct device {
        bool launched;
        uint64_t value;              /* of the latest launch */
        struct kt_event_row *source; /* of that value */
        struct kt_event_row context;
    } devices[KT_DEVICE_LIMIT];
    struct kernel {
        struct kt_event_row event, *named; /* kernels of one name share an event */
    } kernels[];
};

struct kt_settings *kt_settings_new(const struct kt_trace_index *index)
{
    struct kt_settings *s = calloc(1, sizeof(*s) + index->kernels.count * sizeof(struct kernel));
    for (size_t i = 0; s && i < index->kernels.count; i++) {
        const char *name = index->kernel_names.items[i];
        struct kt_map_entry *entry = kt_map_put(&s->by_name, kt_hash(name, strlen(name)), 0);
        if (!entry) {
            kt_settings_free(s);
            return NULL;
        }
        s->kernels[i].named = entry->pointer =
            entry->pointer ? entry->pointer : &s->kernels[i].event;
    }
    return s;
}

void kt_settings_free(struct kt_settings *settings)
{
    kt_map_clear(&settings->by_name);
    free(settings);
}

void kt_settings_set(struct kt_settings *settings, const struct kt_event_row *event)
{
    settings->any = true;
    struct kt_event_row *slot = event->address ? kt_map_get(&settings->by_name, event->source, 0)
                                               : &settings->devices[event->call.device].context;
    if (slot)
        *slot = *event;
}

bool kt_settings_launch(struct kt_settings *settings, const struct kt_launch_row *launch,
                        struct kt_event_row *cause)
{
    struct device *device = &settings->devices[launch->call.device];
    bool first = !device->launched;
    device->launched = true;
    if (!settings->any)
        return false;
    struct kt_event_row *own = settings->kernels[launch->kernel].named,
                        *source = own->value ? own : &device->context,
                        /* Going back to no preference is the doing of the one that is left. */
                            *blamed = source->value ? source : device->source;
    bool changed = !first && source->value != device->value && blamed;
    if (changed) {
        *cause = *blamed;
        cause->call.device = launch->call.device;
        if (!cause->call.call_end)
            cause->call.call_start = cause->call.call_end = launch->call.call_start;
    }
    source->call.call_end = 0; /* its time is spent once */
    if (blamed)
        blamed->call.call_end = 0;
    device->value = source->value;
    device->source = source;
    return changed;
}
