#include "tracer/trace/stacks.h"

#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/format/build_id.h"
#include "common/util/map.h"
#include "tracer/context/adapters.h"
#include "tracer/context/origins.h"
#include "tracer/core/link.h"
#include "tracer/core/locks.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/registry/kernels.h"
#include "tracer/trace/unwind.h"

#define LAUNCH_DEPTH 128
#define LAUNCH_STACK_LIMIT (1u << 16)
#define NAMING_TIMEOUT (30 * KT_SECOND)
/* A value of `launch_stacks` is a stack's number, and this bit if --at names one of its frames. */
#define AT_PLACE ((uint64_t)1 << 32)

static bool started;
/* KT_LOCK_STACKS guards the maps. The first maps a hash of a stack to its number. The
 * second maps a loaded file's base address and a hash of its row to its number plus 1. */
static struct kt_map stacks, modules;
static struct kt_map launch_stacks; /* by a hash of the addresses and of the kernel's name */

static void lock(void)
{
    kt_lock(KT_LOCK_STACKS);
}

static void unlock(void)
{
    kt_unlock(KT_LOCK_STACKS);
}

void kt_stacks_start(void)
{
    /* Unwinding takes a lock of the dynamic loader that fork() does not reset, so a child that was
     * forked meanwhile would hang in dlopen(). The atfork handlers make fork() wait. */
    started = kt_unwind_start() && pthread_atfork(lock, unlock, unlock) == 0;
}

struct search {
    uintptr_t address, base;
    struct kt_module_row row;
};

static int find_module(struct dl_phdr_info *info, size_t size, void *opaque)
{
    struct search *search = opaque;
    const ElfW(Phdr) *end = info->dlpi_phdr + info->dlpi_phnum;
    bool inside = false;
    (void)size;
    for (const ElfW(Phdr) *p = info->dlpi_phdr; p < end; p++)
        inside |=
            p->p_type == PT_LOAD && search->address - info->dlpi_addr - p->p_vaddr < p->p_memsz;
    if (!inside)
        return 0;
    search->base = info->dlpi_addr;
    snprintf(search->row.path, sizeof(search->row.path), "%s",
             info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe");
    for (const ElfW(Phdr) *p = info->dlpi_phdr; p < end; p++)
        if (p->p_type == PT_NOTE)
            kt_build_from_notes((const void *)(info->dlpi_addr + p->p_vaddr), p->p_filesz,
                                search->row.build);
    return 1;
}

/* Stores the file's real path, because a reader has another working folder, and a symbolic link may
 * later lead elsewhere. */
static void complete(struct kt_module_row *row)
{
    char *path = realpath(row->path, NULL);
    if (path)
        snprintf(row->path, sizeof(row->path), "%s", path);
    free(path);
    if (!row->build[0])
        kt_build_from_file(row->path, row->build);
}

static struct kt_frame frame_at(uintptr_t address)
{
    struct search search = { .address = address };
    struct kt_map_entry *entry =
        dl_iterate_phdr(find_module, &search)
            ? kt_map_put(&modules, search.base, kt_hash(&search.row, sizeof(search.row)))
            : NULL;
    if (!entry)
        return (struct kt_frame){ .address = address, .module = -1 };
    if (!entry->number) {
        entry->number = modules.count;
        search.row.module = (int32_t)entry->number - 1;
        complete(&search.row);
        kt_link_send(KT_RECORD_MODULE, &search.row, sizeof(search.row));
    }
    return (struct kt_frame){ .address = address - search.base,
                              .module = (int32_t)entry->number - 1 };
}

static uint32_t number_of(void *const *addresses, size_t depth, uint32_t python_frame)
{
    struct kt_frame frames[KT_STACK_DEPTH];
    struct kt_digest key = kt_hash_wide(addresses, depth * sizeof(*addresses));
    key.high += python_frame;
    struct kt_map_entry *entry = stacks.count < KT_STACK_LIMIT
                                     ? kt_map_put(&stacks, key.low, key.high)
                                     : kt_map_find(&stacks, key.low, key.high);
    if (!entry || entry->number)
        return entry ? (uint32_t)entry->number : 0;
    entry->number = stacks.count;
    for (size_t i = 0; i < depth; i++) {
        frames[i] = frame_at((uintptr_t)addresses[i]);
        frames[i].stack = (uint32_t)entry->number;
    }
    if (depth)
        kt_link_send(KT_RECORD_STACK, frames, depth * sizeof(*frames));
    if (python_frame) {
        struct kt_python_site_row site = { (uint32_t)entry->number, python_frame };
        kt_link_send(KT_RECORD_PYTHON_SITE, &site, sizeof(site));
    }
    return (uint32_t)entry->number;
}

KT_RARE uint32_t kt_stacks_take(const struct kt_api_call *call)
{
    void *addresses[KT_STACK_DEPTH];
    int cancel_state;
    bool unwinds = !(call->hook->flags & KT_HOOK_WAITS);
    if (!started || kt_tracer.options.no_stacks ||
        (!unwinds && (!kt_tracer.reads_python || kt_options_trace_lightly(&kt_tracer.options))))
        return 0;
    /* A thread that was cancelled here would leave the lock taken for ever. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    kt_adapters_retry();
    uint32_t python_frame = kt_tracer.reads_python ? kt_origins_frame() : 0, number = 0;
    if (kt_lock(KT_LOCK_STACKS)) {
        size_t depth = unwinds ? kt_unwind(addresses) : 0;
        if (depth || python_frame)
            number = number_of(addresses, depth, python_frame);
    }
    unlock();
    pthread_setcancelstate(cancel_state, NULL);
    return number;
}

/* Only the recorder reads debug information, so --at waits for it, once for each stack. */
static bool is_at_place(uint32_t stack)
{
    const struct kt_channel *channel = kt_link_channel();
    struct kt_wait_timeout timeout = { 0 };
    while (channel->named_stack != stack && kt_link_wait(&timeout, NAMING_TIMEOUT))
        continue;
    if (channel->named_stack == stack)
        return channel->is_stack_at_place;
    kt_warn("the recorder did not find a launch's line in time, so --at does not select it");
    return false;
}

static uint64_t send_launch_stack(void *const *addresses, size_t depth, const char *kernel)
{
    static struct {
        struct kt_launch_stack_record head;
        struct kt_frame frames[LAUNCH_DEPTH];
        char room_for_name[KT_DEMANGLE_LIMIT];
    } record;
    record.head = (struct kt_launch_stack_record){ (uint32_t)launch_stacks.count, (uint32_t)depth };
    for (size_t i = 0; i < depth; i++)
        record.frames[i] = frame_at((uintptr_t)addresses[i]);
    size_t size = sizeof(record.head) + depth * sizeof(*record.frames);
    char *name = (char *)&record + size;
    snprintf(name, KT_DEMANGLE_LIMIT, "%s", kernel);
    bool is_sent = kt_link_send(KT_RECORD_LAUNCH_STACK, &record, size + strlen(name) + 1);
    bool is_wanted = is_sent && kt_tracer.options.at.file[0] && is_at_place(record.head.stack);
    return record.head.stack | (is_wanted ? AT_PLACE : 0);
}

static uint64_t find_launch_stack(const char *kernel)
{
    void *addresses[LAUNCH_DEPTH];
    int depth = kt_unwind_is_on_own_stack() ? backtrace(addresses, LAUNCH_DEPTH) : 0;
    if (depth <= 0) {
        kt_note("launches from a fibre or a coroutine with a stack of its own get no line");
        return 0;
    }
    struct kt_digest key = kt_hash_wide(addresses, (size_t)depth * sizeof(*addresses));
    key.high += (uintptr_t)kernel;
    struct kt_map_entry *entry = launch_stacks.count < LAUNCH_STACK_LIMIT
                                     ? kt_map_put(&launch_stacks, key.low, key.high)
                                     : kt_map_find(&launch_stacks, key.low, key.high);
    if (!entry)
        kt_note("the program has more stacks than ktrace keeps, so launches with a new one get no "
                "line, and --at does not select them");
    else if (!entry->number)
        entry->number = send_launch_stack(addresses, (size_t)depth, kernel);
    return entry ? entry->number : 0;
}

KT_RARE static void take_launch_stack(const struct kt_api_call *call, struct kt_launch *launch)
{
    const struct kt_kernel *kernel =
        launch->handle ? kt_kernels_find(launch->handle, call->context) : NULL;
    int cancel_state;
    uint64_t value = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (kt_lock(KT_LOCK_STACKS))
        value = find_launch_stack(kernel ? kernel->name_entry->name.mangled : "");
    unlock();
    pthread_setcancelstate(cancel_state, NULL);
    launch->origin.frame = (uint32_t)value;
    launch->is_at_place = value & AT_PLACE;
}

/* This stays out of the launch path of other programs, which must be compact. */
KT_APART void kt_stacks_locate_launch(const struct kt_api_call *call, struct kt_launch *launch)
{
    if (kt_tracer.reads_python)
        kt_origins_take(launch);
    else if (started)
        take_launch_stack(call, launch);
}
