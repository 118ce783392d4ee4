#include "replay/access/descriptors.h"

#include "common/format/tensor_place.h"
#include "replay/access/strided.h"

bool kt_descriptors_are_understood(uint64_t address)
{
    const cuuint64_t lengths[] = { 40, 5, 3 }, strides[] = { 96, 1024 };
    const cuuint32_t box[] = { 8, 2, 1 }, steps[] = { 1, 1, 1 };
    CUtensorMap descriptor;
    struct kt_strided s;
    return kt_cu.cuTensorMapEncodeTiled(&descriptor, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 3,
                                        (void *)(uintptr_t)address, lengths, strides, box, steps,
                                        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                        CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS &&
           kt_strided_of_descriptor(descriptor.opaque, &s) && s.address == address &&
           kt_strided_span(&s) == 2 * lengths[0] + 4 * strides[0] + 2 * strides[1];
}

static bool decode(const uint64_t *words, const struct kt_spans *memory, struct kt_strided *s)
{
    const struct kt_span *span =
        kt_strided_of_descriptor(words, s) ? kt_spans_below(memory, s->address) : NULL;
    return span && s->address + kt_strided_span(s) <= span->end;
}

static bool was_loaded(const struct kt_access_counts *seen, const uint64_t *words)
{
    for (size_t i = 0; seen->has_loaded_tensor && i < KT_DESCRIPTOR_LIMIT; i++)
        if (seen->descriptor_keys[i] && seen->descriptors[i][0] == words[0] &&
            seen->descriptors[i][4] == words[4])
            return true;
    return false;
}

/* What a launch may have done through a descriptor, apart from the loads that were seen. */
static unsigned kind_of(const struct kt_operation *launch, const struct kt_instructions *code,
                        const struct kt_access_counts *seen, uint64_t address)
{
    const struct kt_tensor_row *tensor =
        kt_tensor_holding(launch->tensors.items, launch->tensors.count, address);
    unsigned kind = code->loads_tensors && !seen->has_loaded_tensor ? KT_ACCESS_READ : 0;
    if (!code->stores_tensors || (tensor && tensor->role == KT_ROLE_IN))
        return kind;
    return tensor && tensor->role == KT_ROLE_OUT ? KT_ACCESS_WRITE : kind | KT_ACCESS_WRITE;
}

/* Returns the kinds that it has added, joined. */
static unsigned add_arguments(const struct kt_operation *launch, const struct kt_instructions *code,
                              const struct kt_access_counts *seen, const struct kt_spans *memory,
                              bool takes_loaded, struct kt_footprint *footprint)
{
    unsigned kinds = 0;
    uint64_t words[KT_DESCRIPTOR_WORDS]; /* NVIDIA's libraries pass no more of a CUtensorMap */
    for (size_t at = 0; at + sizeof(words) <= launch->arguments.count; at += sizeof(uint64_t)) {
        struct kt_strided tensor;
        memcpy(words, launch->arguments.items + at, sizeof(words));
        unsigned kind = decode(words, memory, &tensor) && (takes_loaded || !was_loaded(seen, words))
                            ? kind_of(launch, code, seen, tensor.address)
                            : 0;
        if (kind)
            kt_footprint_add_strided(footprint, tensor, kind | KT_ACCESS_BOUNDED);
        kinds |= kind;
    }
    return kinds;
}

bool kt_descriptors_bound(const struct kt_operation *launch, const struct kt_instructions *code,
                          const struct kt_access_counts *seen, const struct kt_spans *memory,
                          struct kt_footprint *footprint)
{
    bool are_known = true;
    for (size_t i = 0; seen->has_loaded_tensor && i < KT_DESCRIPTOR_LIMIT; i++) {
        struct kt_strided tensor;
        if (!seen->descriptor_keys[i])
            continue;
        if (decode(seen->descriptors[i], memory, &tensor))
            kt_footprint_add_strided(footprint, tensor, KT_ACCESS_READ | KT_ACCESS_BOUNDED);
        else
            are_known = false;
    }
    unsigned kinds = add_arguments(launch, code, seen, memory, false, footprint);
    /* One that was loaded through is taken to serve no stores, unless there is no other. */
    if (code->stores_tensors && !(kinds & KT_ACCESS_WRITE) && seen->has_loaded_tensor)
        kinds |= add_arguments(launch, code, seen, memory, true, footprint);
    return are_known && (!code->loads_tensors || seen->has_loaded_tensor || kinds) &&
           (!code->stores_tensors || kinds & KT_ACCESS_WRITE);
}
