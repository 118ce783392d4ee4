#include "replay/access/instructions.h"

#include "replay/access/access_table.h"

/* The low nine bits of an instruction. The three above them only say what its operands are. */
enum opcode {
    ACQBULK = 0x02e,
    FIRST_TEXTURE = 0x160,
    LAST_TEXTURE = 0x16f,
    WIDE_LDG = 0x17e, /* these two move 32 bytes, from sm_100 on */
    WIDE_STG = 0x17f,
    LD = 0x180,
    LDG = 0x181,
    ST = 0x185,
    STG = 0x186,
    MEMBAR = 0x192,
    FIRST_SURFACE = 0x194,
    LAST_SURFACE = 0x1a0,
    UTMALDG = 0x1b4,
    UTMASTG = 0x1b5,
    UTMAREDG = 0x1b6,
};

static bool is_load_or_store(enum opcode opcode, uint32_t compute_capability)
{
    return opcode == LD || opcode == LDG || opcode == ST || opcode == STG ||
           (compute_capability >= 100 && (opcode == WIDE_LDG || opcode == WIDE_STG));
}

/* Bits 77 to 80 give the strength and the scope. Only the whole GPU, the system and MMIO count. */
static bool is_strong(uint64_t high, uint32_t compute_capability)
{
    unsigned field = high >> 13 & 0xf;
    if (compute_capability < 80)
        return field == 10 || field == 11 || field == 15;
    return field == 7 || field == 10 || field == 12;
}

bool kt_instructions_read(struct kt_instructions *found, const unsigned char *code, size_t size,
                          uint32_t compute_capability)
{
    size_t count = size / KT_INSTRUCTION_SIZE;
    bool has_tma = compute_capability >= 90;
    *found = (struct kt_instructions){ .wait_offset = KT_NO_WAIT };
    for (size_t i = 0; i < count; i++) {
        uint64_t halves[2];
        memcpy(halves, code + i * KT_INSTRUCTION_SIZE, sizeof(halves));
        enum opcode opcode = halves[0] & 0x1ff;
        found->loads_tensors |= has_tma && opcode == UTMALDG;
        found->stores_tensors |= has_tma && (opcode == UTMASTG || opcode == UTMAREDG);
        found->uses_textures |= (opcode >= FIRST_TEXTURE && opcode <= LAST_TEXTURE) ||
                                (opcode >= FIRST_SURFACE && opcode <= LAST_SURFACE);
        found->has_fence |= opcode == MEMBAR;
        if (has_tma && opcode == ACQBULK)
            found->wait_offset = (uint32_t)kt_min(found->wait_offset, i * KT_INSTRUCTION_SIZE);
        if (!is_load_or_store(opcode, compute_capability) ||
            !is_strong(halves[1], compute_capability))
            continue;
        if (!found->strong.count) {
            if (!KT_EXTEND(found->strong, count / 32 + 1))
                return false;
            found->strong_start = (uint32_t)(i * KT_INSTRUCTION_SIZE);
        }
        found->strong_end = (uint32_t)((i + 1) * KT_INSTRUCTION_SIZE);
        found->strong.items[i / 32] |= 1U << i % 32;
    }
    return true;
}
