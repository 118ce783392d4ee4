/* Changes are counted by the kernel's name, because a launch may use another handle for the kernel
 * than the call that changed it. Some libraries set an attribute before each of their launches, and
 * that must not slow the launches of all other kernels. */
#include "tracer/registry/attributes.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/registry/functions.h"

struct entry {
    struct kt_attributes_version version;
    CUfunction function; /* which its handle stands for */
    size_t count;
    struct kt_function_attribute attributes[KT_FUNCTION_ATTRIBUTE_COUNT];
};

static atomic_uint changes_by_name[1024], generation;
static atomic_uint unknown_setting; /* the id of the latest that the program has made, or 0 */
/* Whether a cache configuration has been set: for a context, and for a name's counter. */
static atomic_bool has_context_config, has_config[KT_COUNT(changes_by_name)];
/* The closed gate guards these. */
static struct kt_map entries;
static unsigned generation_of_entries;

static atomic_uint *changes_of(const char *name)
{
    return &changes_by_name[kt_hash(name, strnlen(name, KT_NAME_LIMIT)) %
                            KT_COUNT(changes_by_name)];
}

/* Returns NULL when memory runs out. */
static struct entry *entry_of(const struct kt_context *context, CUfunction handle)
{
    unsigned now = generation;
    if (generation_of_entries != now) {
        for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&entries, e));)
            free(e->pointer);
        kt_map_clear(&entries);
        generation_of_entries = now;
    }
    struct kt_map_entry *slot = kt_map_put(&entries, (uintptr_t)handle, (uintptr_t)context);
    if (slot && !slot->pointer)
        slot->pointer = calloc(1, sizeof(struct entry));
    return slot ? slot->pointer : NULL;
}

/* The attributes are read from the CUfunction. A value set on it overrides the CUkernel's, and the
 * CUkernel does not report that. */
static int read_entry(struct entry *entry, CUfunction handle, const char *name,
                      struct kt_error *err)
{
    CUfunction function = entry->function;
    if (!function &&
        kt_driver_check(kt_function_resolve(handle, &function), "loading the kernel", err) < 0)
        return -1;
    /* The counter is read first, so that a change during the calls below is noticed later. */
    const atomic_uint *changes = entry->version.changes ? entry->version.changes : changes_of(name);
    *entry = (struct entry){ .version = { .changes = changes,
                                          .changes_seen = *changes,
                                          .generation = generation_of_entries },
                             .function = function };
    for (uint32_t id = 0; id < KT_FUNCTION_ATTRIBUTE_COUNT; id++) {
        int value;
        if (kt_cu.cuFuncGetAttribute(&value, id, function) != CUDA_SUCCESS)
            continue;
        entry->attributes[entry->count++] = (struct kt_function_attribute){ id, value };
        if (id == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
            entry->version.shared_limit = (unsigned)value;
    }
    return 0;
}

/* NVIDIA's libraries have ways into the driver that CUPTI does not report. A launch that asks for
 * more shared memory than its entry allows shows that the limit may have been raised in one. */
bool kt_attributes_are_current(const struct kt_attributes_version *version, uint64_t shared_bytes)
{
    return version->generation == generation && version->changes &&
           *version->changes == version->changes_seen && shared_bytes <= version->shared_limit;
}

int kt_attributes_list(const struct kt_context *context, CUfunction handle, const char *name,
                       struct kt_capture *capture, struct kt_attributes_version *version,
                       struct kt_error *err)
{
    struct entry *entry = entry_of(context, handle);
    if (!entry)
        return kt_no_memory(err);
    if (!kt_attributes_are_current(&entry->version, capture->info.shared_bytes) &&
        read_entry(entry, handle, name, err) < 0)
        return -1;
    *version = entry->version;
    if (has_context_config || has_config[version->changes - changes_by_name])
        kt_note("captures do not keep the program's cache configuration, so a replay may take "
                "another time than the program's launch");
    if (unknown_setting)
        kt_capture_add_gap(capture, KT_GAP_STATE,
                           "this kernel or another has function attribute %u, which is newer than "
                           "this ktrace, and is not saved",
                           unknown_setting);
    return kt_array_append(&capture->function_attributes, sizeof(*entry->attributes),
                           entry->attributes, entry->count)
               ? 0
               : kt_no_memory(err);
}

void kt_attributes_forget(CUfunction handle)
{
    /* Asking the driver for a name costs more than the change does. */
    static _Thread_local struct known_counter {
        CUfunction handle;
        unsigned generation;
        atomic_uint *changes;
    } recent[16];
    if (!kt_tracer.prepared)
        return;
    struct known_counter *known = &recent[kt_hash(&handle, sizeof(CUfunction)) % KT_COUNT(recent)];
    unsigned now = generation;
    if (known->handle != handle || known->generation != now) {
        const char *name = handle ? kt_function_name(handle, kt_is_cufunction(handle)) : NULL;
        *known = (struct known_counter){ handle, now, name ? changes_of(name) : NULL };
    }
    if (known->changes)
        ++*known->changes;
    else
        kt_attributes_forget_all();
}

void kt_attributes_forget_all(void)
{
    generation++;
}

void kt_attributes_set(CUfunction handle, unsigned id)
{
    /* Every kernel gets the gap, when its attributes are next listed. */
    if (id >= KT_FUNCTION_ATTRIBUTE_COUNT && atomic_exchange(&unknown_setting, id) == 0)
        kt_attributes_forget_all();
    kt_attributes_forget(handle);
}

void kt_attributes_set_cache_config(const char *name)
{
    atomic_bool *is_set =
        name ? &has_config[changes_of(name) - changes_by_name] : &has_context_config;
    /* The note is given when attributes are listed. */
    if (!atomic_exchange(is_set, true))
        kt_attributes_forget_all();
}

void kt_attributes_note_window(unsigned id, const CUlaunchAttributeValue *value)
{
    if (id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW && value->accessPolicyWindow.num_bytes)
        kt_note("captures do not keep the program's access policy windows for the L2 cache, so a "
                "replay may take another time than the program's launch");
}

/* Where a call that changes an attribute has its parameters. */
struct setting_call {
    struct kt_call_param function, attribute;
};

static void exit_set(struct kt_api_call *call)
{
    const struct setting_call *details = call->hook->details;
    if (call->result == CUDA_SUCCESS)
        kt_attributes_set(kt_call_pointer(call, details->function),
                          (unsigned)kt_call_number(call, details->attribute));
}

#define SETS(type, ...)                                                                            \
    .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_set,                                               \
    KT_DETAILS(setting_call, .function = KT_PARAM(type, hfunc), __VA_ARGS__)

/* The hooks of cuKernelSetAttribute() and of the cache's configuration are in other files. */
static const struct kt_hook hooks[] = {
    KT_HOOK(cuFuncSetAttribute, SETS(cuFuncSetAttribute_params,
                                     .attribute = KT_PARAM(cuFuncSetAttribute_params, attrib))),
    KT_HOOK(cuFuncSetSharedSize, SETS(cuFuncSetSharedSize_params, )),
};
KT_HOOK_TABLE(kt_attribute_hooks, hooks);
