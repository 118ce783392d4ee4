#include "tracer/watch/kernel_traits.h"

#include <string.h>

/* Narrow types come first, because such kernels compute in f32 and often mention that too. */
static const struct {
    const char *word;
    enum kt_type type;
} type_words[] = {
    { "bfloat16", KT_BF16 },  { "bf16", KT_BF16 },     { "half", KT_F16 },
    { "f16", KT_F16 },        { "fp16", KT_F16 },      { "float16", KT_F16 },
    { "hgemm", KT_F16 },      { "float64", KT_F64 },   { "float", KT_F32 },
    { "f32", KT_F32 },        { "sgemm", KT_F32 },     { "double", KT_F64 },
    { "dgemm", KT_F64 },      { "f64", KT_F64 },       { "h1688gemm", KT_F16 },
    { "h16816gemm", KT_F16 }, { "s1688gemm", KT_F32 }, { "d884gemm", KT_F64 },
};

/* Each text is looked for in the whole demangled name. */
static const struct {
    const char *text;
    unsigned traits;
} known_kernels[] = {
    { "vectorized_elementwise_kernel<", KT_TRAIT_POINTWISE },
    { "_amp_foreach_non_finite_check_and_unscale", KT_TRAIT_CHECKS_GRADIENTS },
    { "amp_update_scale_cuda_kernel", KT_TRAIT_UPDATES_SCALE },
    /* Fused attention marks the rows and the splits that attend to nothing. */
    { "fmha_cutlassF", KT_TRAIT_SCRATCH_INFINITIES },
    { "flash_fwd_", KT_TRAIT_SCRATCH_INFINITIES },
    { "_flash_fprop_", KT_TRAIT_SCRATCH_INFINITIES },
    /* The CTC loss keeps the logarithms of probabilities, many of which are 0. */
    { "ctc_loss_", KT_TRAIT_SCRATCH_INFINITIES },
    /* The partial results of a maximum or a minimum start as infinities. */
    { "at::native::MaxNanFunctor<", KT_TRAIT_SCRATCH_INFINITIES },
    { "at::native::MinNanFunctor<", KT_TRAIT_SCRATCH_INFINITIES },
    { "at::native::MaxOps<", KT_TRAIT_SCRATCH_INFINITIES },
    { "at::native::MinOps<", KT_TRAIT_SCRATCH_INFINITIES },
    { "at::native::ArgMaxOps<", KT_TRAIT_SCRATCH_INFINITIES },
    { "at::native::ArgMinOps<", KT_TRAIT_SCRATCH_INFINITIES },
    /* CuPy fills an array by copying a scalar. */
    { "cupy_copy", KT_TRAIT_FILLS_WITH_ARGUMENT },
};

/* PyTorch instantiates its kernels for each type, apart from those that only move bytes. */
static const char *const typed_namespaces[] = { "at::native::", "at_cuda_detail::" };

static const char *const constant_fill_words[] = { "fill", "init", "initialize", "initialise",
                                                   "mask" };
static const char *const argument_fill_words[] = {
    "fill", "full", "set", "memset", "reset", "clear"
};

/* Inductor names a kernel after its operators, and compiles the values of these into it. */
static const char *const fused_fill_words[] = { "full", "where", "scalar_tensor", "pad" };

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

/* Finds a whole word of snake_case or CamelCase, so that "prefill" is no "fill". */
static bool has_word(const char *name, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (const char *at = name; (at = strcasestr(at, words[i])); at++)
            if ((at == name || !is_lower(at[0]) || !is_lower(at[-1])) &&
                !is_lower(at[strlen(words[i])]))
                return true;
    return false;
}

/* The GEMMs of cuBLAS for Hopper and later have names such as nvjet_tst_128x64 and
 * nvjet_sm90_hss_64x8. Each letter stands for a type, and the last for that of the result. */
static enum kt_type nvjet_type(const char *name)
{
    static const char letters[] = "htsd";
    static const enum kt_type types[] = { KT_F16, KT_BF16, KT_F32, KT_F64 };
    const char *word = name + strlen("nvjet_");
    if (kt_starts_with(word, "sm") && strchr(word, '_'))
        word = strchr(word, '_') + 1;
    size_t length = strcspn(word, "_");
    const char *letter = length ? strchr(letters, word[length - 1]) : NULL;
    return letter ? types[letter - letters] : KT_U8;
}

static enum kt_type guess_type(const struct kt_name *name)
{
    if (kt_starts_with(name->bare, "nvjet_"))
        return nvjet_type(name->bare);
    for (size_t i = 0; i < KT_COUNT(type_words); i++)
        if (strcasestr(name->full, type_words[i].word))
            return type_words[i].type;
    return KT_U8;
}

void kt_kernel_traits_find(struct kt_kernel_name_entry *entry)
{
    const struct kt_name *name = &entry->name;
    if (entry->has_guessed_type)
        return;
    entry->has_guessed_type = true;
    entry->guessed_type = guess_type(name);
    for (size_t i = 0; i < KT_COUNT(known_kernels); i++)
        if (strstr(name->full, known_kernels[i].text))
            entry->traits |= known_kernels[i].traits;
    for (size_t i = 0; entry->guessed_type == KT_U8 && i < KT_COUNT(typed_namespaces); i++)
        if (strstr(name->full, typed_namespaces[i]))
            entry->traits |= KT_TRAIT_NO_FLOATS;
    if (has_word(name->bare, constant_fill_words, KT_COUNT(constant_fill_words)))
        entry->traits |= KT_TRAIT_FILLS | KT_TRAIT_FILLS_WITH_ARGUMENT;
    if (kt_starts_with(name->bare, "triton_") &&
        has_word(name->bare, fused_fill_words, KT_COUNT(fused_fill_words)))
        entry->traits |= KT_TRAIT_FILLS;
    if (has_word(name->qualified, argument_fill_words, KT_COUNT(argument_fill_words)))
        entry->traits |= KT_TRAIT_FILLS_WITH_ARGUMENT;
}
