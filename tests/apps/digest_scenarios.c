/* Scenarios for --digest. A test describes the launches of `overwrites` byte by byte on stdin. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/apps/scenario.h"

#define OVERWRITE "_Z9overwrite7targetsPK5patch"
#define ADDRESS_TAG 0xadd5 /* in a word's top 16 bits; the rest is an offset in the arena */
#define NOWHERE UINT64_MAX
#define ELSEWHERE (UINT64_MAX - 1) /* an unused word that points into another allocation */

/* Each launch has this header. Then come `stale_size` bytes that the arena holds at `stale_offset`,
 * `count` values, and `count` bytes that say which of those to write. */
struct plan {
    uint64_t arena_size, background;
    uint64_t stale_offset, stale_size;
    uint64_t skip, count;
    uint64_t outputs[2], unused[UNUSED_WORDS]; /* offsets in the arena, or NOWHERE */
};

static unsigned char *address_in(CUdeviceptr arena, uint64_t offset)
{
    return offset == NOWHERE ? NULL : (unsigned char *)(arena + offset);
}

static void copy_from_stdin(CUdeviceptr target, size_t size, CUdeviceptr arena)
{
    uint64_t *words = calloc(size / 8 + 1, 8);
    if (!words || fread(words, 1, size, stdin) != size)
        exit(2);
    for (size_t i = 0; i < size / 8; i++)
        if (words[i] >> 48 == ADDRESS_TAG)
            words[i] = arena + (words[i] << 16 >> 16);
    if (size)
        CHECK(cuMemcpyHtoD(target, words, size));
    free(words);
}

/* The values lie behind a pointer in memory, so they are not among the inputs that ktrace sees. */
static void overwrites(long unused)
{
    const size_t room = 4 << 20;
    CUdeviceptr values = upload(NULL, room), written = upload(NULL, room);
    CUdeviceptr patch_copy = upload(NULL, sizeof(struct patch));
    for (struct plan plan; fread(&plan, sizeof(plan), 1, stdin) == 1 && plan.count <= room;) {
        CUdeviceptr arena;
        struct targets targets;
        struct patch patch = { .values = address_in(values, 0),
                               .written = address_in(written, 0),
                               .skip = (long long)plan.skip,
                               .count = (long long)plan.count };
        CHECK(cuMemAlloc(&arena, plan.arena_size));
        CHECK(cuMemsetD8Async(arena, (unsigned char)plan.background, plan.arena_size, NULL));
        copy_from_stdin(arena + plan.stale_offset, plan.stale_size, arena);
        copy_from_stdin(values, plan.count, arena);
        copy_from_stdin(written, plan.count, arena);
        CHECK(cuMemcpyHtoD(patch_copy, &patch, sizeof(patch)));
        for (size_t i = 0; i < KT_COUNT(plan.outputs); i++)
            targets.outputs[i] = address_in(arena, plan.outputs[i]);
        for (size_t i = 0; i < UNUSED_WORDS; i++)
            targets.unused[i] = plan.unused[i] == ELSEWHERE ? address_in(values, 256)
                                                            : address_in(arena, plan.unused[i]);
        LAUNCH(OVERWRITE, 4, 64, &targets, &patch_copy);
        CHECK(cuCtxSynchronize());
        CHECK(cuMemFree(arena));
    }
}

/* Writes floats over floats, with which they share many bytes. Bit 0 of `how` chooses the stale
 * value, and bit 1 changes one input. */
static void floats_over_floats(long how)
{
    float stale[1000];
    int count = 900;
    for (size_t i = 0; i < KT_COUNT(stale); i++)
        stale[i] = how & 1 ? 2.5F : 1000.5F;
    CUdeviceptr in = ramp(KT_COUNT(stale)), out = upload(stale, sizeof(stale));
    if (how & 2)
        CHECK(cuMemcpyHtoD(in + 400, &(float){ 7 }, sizeof(float)));
    LAUNCH("_ZN3img4blurIfLi1EEEvPKT_PS1_i", 4, 256, &in, &out, &count);
    account(out, sizeof(stale));
}

const struct scenario digest_scenarios[] = { { "overwrites", overwrites },
                                             { "floats-over-floats", floats_over_floats },
                                             { 0 } };
