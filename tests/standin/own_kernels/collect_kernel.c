/* The kernel of replay/access/collect_kernel.cu, written again for the CPU. */
#include <string.h>

#include "replay/access/access_table.h"
#include "tests/standin/standin.h"

static void collect(const struct kt_collect_arguments *a, uint32_t index)
{
    uint32_t slot = a->table.claimed[index], marked = 0;
    uint64_t *bits = a->table.bits + slot * KT_TILE_WORDS;
    struct kt_access_row row = { .key = a->table.keys[slot], .mask = KT_DENSE };
    for (uint32_t i = 0; i < KT_TILE_WORDS; i++)
        if (bits[i]) {
            row.first = marked ? row.first : i * 64 + (uint32_t)__builtin_ctzll(bits[i]);
            row.last = i * 64 + 63 - (uint32_t)__builtin_clzll(bits[i]);
            marked += (uint32_t)__builtin_popcountll(bits[i]);
        }
    uint32_t words = row.last / 64 - row.first / 64 + 1;
    if (marked != row.last - row.first + 1) {
        row.mask = a->table.counts->mask_words;
        a->table.counts->mask_words += words;
        memcpy(a->masks + row.mask, bits + row.first / 64, words * sizeof(*bits));
    }
    memset(bits + row.first / 64, 0, words * sizeof(*bits));
    a->table.keys[slot] = 0;
    a->rows[index] = row;
}

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_collect_arguments *a = arguments[0];
    for (uint32_t i = 0; i < a->table.counts->slots; i++)
        collect(a, i);
    *a->counts = *a->table.counts;
    return true;
}

const struct standin_kernel standin_collect = { .name = KT_COLLECT_KERNEL,
                                                .parameter_count = 1,
                                                .sizes = { sizeof(struct kt_collect_arguments) },
                                                .run = run };
