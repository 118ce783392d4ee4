#include "replay/source/ptx_traits.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/symbols.h"
#include "common/util/digest.h"

/* An atomic is no evidence of flushing, because it is the same under any flags. Nor is an
 * approximate function, which the exact library functions use in its flushing form too. */
#define ARITHMETIC " add sub mul fma div rcp sqrt neg abs min max setp "

static const struct rule {
    enum kt_ptx_trait trait;
    const char *operations; /* each between spaces */
    const char *with[2], *without[2];
} rules[] = {
    { KT_PTX_FLUSHING, " add sub mul fma div neg abs min max setp ", { ".f32", ".ftz" }, { 0 } },
    { KT_PTX_KEEPING, ARITHMETIC, { ".f32" }, { ".ftz", ".approx" } },
    { KT_PTX_EXACT_DIVISION, " div rcp ", { ".f32", ".rn" }, { 0 } },
    { KT_PTX_FAST_DIVISION, " div ", { ".f32", ".approx" }, { 0 } },
    { KT_PTX_EXACT_ROOT, " sqrt ", { ".f32", ".rn" }, { 0 } },
    { KT_PTX_UNFUSED, " add sub mul ", { ".rn" }, { 0 } },
    { KT_PTX_READ_ONLY_LOAD, " ld ", { ".nc" }, { 0 } },
    { KT_PTX_VECTOR_ACCESS, " ld st ", { ".v" }, { ".volatile" } },
};

static bool applies(const struct rule *rule, const char *opcode)
{
    char operation[16];
    snprintf(operation, sizeof(operation), " %.*s ", (int)kt_min(strcspn(opcode, "."), 12), opcode);
    bool fits = strstr(rule->operations, operation);
    for (size_t i = 0; fits && i < 2; i++)
        fits = (!rule->with[i] || strstr(opcode, rule->with[i])) &&
               !(rule->without[i] && strstr(opcode, rule->without[i]));
    return fits;
}

static void add_constants(struct kt_ptx_traits *traits, const char *operands)
{
    for (const char *at = operands; *at && !kt_starts_with(at, "//"); at++)
        if (strchr(" \t,+[{", *at) && (isdigit((unsigned char)at[1]) || at[1] == '-'))
            traits->constants = 31 * traits->constants + kt_hash(at + 1, strcspn(at + 1, ",;]} "));
}

static void read_line(struct kt_ptx_traits *traits, const char *line)
{
    char opcode[64];
    line += strspn(line, " \t{");
    traits->counts[KT_PTX_ASSERTION] += kt_starts_with(line, "__assertfail,");
    if (*line == '@') {
        line += strcspn(line, " \t");
        line += strspn(line, " \t");
    }
    if (!islower((unsigned char)*line))
        return;
    size_t length = strcspn(line, " \t;");
    snprintf(opcode, sizeof(opcode), "%.*s", (int)kt_min(length, sizeof(opcode)), line);
    traits->counts[KT_PTX_INSTRUCTION]++;
    for (size_t i = 0; i < KT_COUNT(rules); i++)
        traits->counts[rules[i].trait] += applies(&rules[i], opcode);
    add_constants(traits, line + length);
}

static bool begins_kernel(const char *line, const char *kernel)
{
    const char *entry = strstr(line, ".entry ");
    if (!entry)
        return false;
    entry += strlen(".entry ");
    char *name = strndup(entry, strcspn(entry, "( "));
    bool same = name && kt_symbols_agree(name, kernel);
    free(name);
    return same;
}

/* Each line of the embedded text ends with a NUL. */
struct kt_ptx_traits kt_ptx_traits_read(Elf *elf, const char *kernel)
{
    struct kt_ptx_traits traits = { 0 };
    for (struct kt_elf_section s = { 0 }; kt_elf_next_section(elf, ".nv_debug_ptx_txt", &s);) {
        bool wanted = !kernel;
        for (const char *line = s.bytes, *end;
             (end = memchr(line, '\0', s.size - (size_t)(line - s.bytes))); line = end + 1) {
            if (kernel && (strstr(line, ".entry ") || strstr(line, ".func ")))
                wanted = begins_kernel(line, kernel);
            else if (wanted)
                read_line(&traits, line);
        }
    }
    return traits;
}

uint64_t kt_ptx_distance(const struct kt_ptx_traits *a, const struct kt_ptx_traits *b)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < KT_PTX_TRAIT_COUNT; i++)
        sum += kt_max(a->counts[i], b->counts[i]) - kt_min(a->counts[i], b->counts[i]);
    return sum;
}
