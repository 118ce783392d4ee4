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

static bool started;
/* KT_LOCK_STACKS guards both maps. The first maps a hash of a stack to its number. The
 * second maps a loaded file's base address and a hash of its row to its number plus 1. */
static struct kt_map stacks, modules;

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
    void *address;
    /* Unwinding takes a lock of the dynamic loader that fork() does not reset, so a child that was
     * forked meanwhile would hang in dlopen(). The atfork handlers make fork() wait. */
    started = backtrace(&address, 1) > 0 && pthread_atfork(lock, unlock, unlock) == 0;
}

/* Only a thread's own stack is unwound, because a fibre's stack may end in an address on which the
 * unwinder would fault. */
static bool is_on_own_stack(void)
{
    static _Thread_local struct {
        bool known;
        void *start;
        size_t size;
    } own;
    pthread_attr_t attributes;
    if (!own.known && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &own.start, &own.size);
        pthread_attr_destroy(&attributes);
    }
    own.known = true;
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)own.start < own.size;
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
    if (!started || (!unwinds && !kt_tracer.reads_python))
        return 0;
    /* A thread that was cancelled here would leave the lock taken for ever. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    kt_adapters_retry();
    uint32_t python_frame = kt_tracer.reads_python ? kt_origins_frame() : 0, number = 0;
    if (kt_lock(KT_LOCK_STACKS)) {
        int depth = unwinds && is_on_own_stack() ? backtrace(addresses, KT_STACK_DEPTH) : 0;
        if (depth > 0 || python_frame)
            number = number_of(addresses, (size_t)depth, python_frame);
    }
    unlock();
    pthread_setcancelstate(cancel_state, NULL);
    return number;
}
