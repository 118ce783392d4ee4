#include "tracer/stacks.h"

#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/build_id.h"
#include "common/map.h"
#include "tracer/link.h"

static bool started;
/* Under the link's lock. */
static struct kt_map stacks;  /* a hash of the addresses -> its number */
static struct kt_map modules; /* where one is loaded, and a hash of its row -> its number, plus 1 */

void kt_stacks_start(void)
{
    void *address;
    started = backtrace(&address, 1) > 0;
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

/* A reader has another working folder, and a link may later lead elsewhere. */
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
    if (!dl_iterate_phdr(find_module, &search))
        return (struct kt_frame){ .address = address, .module = -1 };
    kt_link_lock();
    struct kt_map_entry *entry =
        kt_map_put(&modules, search.base, kt_hash(&search.row, sizeof(search.row)));
    if (entry && !entry->number) {
        entry->number = modules.count;
        search.row.module = (int32_t)entry->number - 1;
        complete(&search.row);
        kt_link_put(KT_RECORD_MODULE, &search.row, sizeof(search.row));
    }
    int32_t module = entry ? (int32_t)entry->number - 1 : -1;
    kt_link_unlock();
    return (struct kt_frame){ .address = address - search.base, .module = module };
}

static uint32_t add(struct kt_digest key, void *const *addresses, size_t depth)
{
    struct kt_frame frames[KT_STACK_DEPTH];
    /* Outside the lock, because it takes one of the loader's. */
    for (size_t i = 0; i < depth; i++)
        frames[i] = frame_at((uintptr_t)addresses[i]);
    kt_link_lock();
    struct kt_map_entry *entry = kt_map_put(&stacks, key.low, key.high);
    if (entry && !entry->number) {
        entry->number = stacks.count;
        for (size_t i = 0; i < depth; i++)
            frames[i].stack = (uint32_t)entry->number;
        kt_link_put(KT_RECORD_STACK, frames, depth * sizeof(*frames));
    }
    uint32_t number = entry ? (uint32_t)entry->number : 0;
    kt_link_unlock();
    return number;
}

uint32_t kt_stacks_take(void)
{
    void *addresses[KT_STACK_DEPTH];
    int depth = started ? backtrace(addresses, KT_STACK_DEPTH) : 0;
    if (depth <= 0)
        return 0;
    struct kt_digest key = kt_hash_wide(addresses, (size_t)depth * sizeof(*addresses));
    kt_link_lock();
    const struct kt_map_entry *entry = kt_map_find(&stacks, key.low, key.high);
    uint32_t number = entry ? (uint32_t)entry->number : 0;
    bool room = stacks.count < KT_STACK_LIMIT;
    kt_link_unlock();
    return number || !room ? number : add(key, addresses, (size_t)depth);
}
