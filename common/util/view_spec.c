#include "common/util/view_spec.h"

#include <ctype.h>

#include "common/util/numbers.h"

#define SYNTAX "write ARG=TYPE or ARG=TYPE[SHAPE], such as 0=f32[4,256], 2+16=bf16 or weights=f16"

static const char *const type_aliases[KT_F64 + 1][3] = {
    [KT_U8] = { "uint8", "byte", "bool" },
    [KT_I8] = { "int8" },
    [KT_U16] = { "uint16" },
    [KT_I16] = { "int16", "short" },
    [KT_U32] = { "uint32", "unsigned" },
    [KT_I32] = { "int32", "int" },
    [KT_U64] = { "uint64" },
    [KT_I64] = { "int64", "long" },
    [KT_E4M3] = { "fp8e4m3", "f8e4m3", "float8_e4m3fn" },
    [KT_E5M2] = { "fp8e5m2", "f8e5m2", "float8_e5m2" },
    [KT_F16] = { "float16", "fp16", "half" },
    [KT_BF16] = { "bfloat16" },
    [KT_F32] = { "float32", "fp32", "float" },
    [KT_F64] = { "float64", "fp64", "double" },
};

/* Returns false, leaving a truncated copy, if `out` is too small. */
static bool copy_without_spaces(const char *text, size_t length, char *out, size_t size)
{
    size_t used = 0, i = 0;
    for (; i < length && used + 1 < size; i++)
        if (!isspace((unsigned char)text[i]))
            out[used++] = text[i];
    out[used] = '\0';
    return i == length;
}

static bool is_one_of(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count && names[i]; i++)
        if (strcasecmp(word, names[i]) == 0)
            return true;
    return false;
}

/* Drops the module from a name such as torch.bfloat16. */
static const char *without_module(const char *word)
{
    static const char *const modules[] = { "torch.",     "np.", "numpy.", "jnp.",
                                           "jax.numpy.", "cp.", "cupy.",  "tl." };
    for (size_t i = 0; i < KT_COUNT(modules); i++)
        if (strncasecmp(word, modules[i], strlen(modules[i])) == 0)
            return word + strlen(modules[i]);
    return word;
}

int kt_type_parse(const char *text, size_t length, enum kt_type *type, struct kt_error *err)
{
    static const char *const ambiguous[] = { "fp8", "f8", "float8" };
    char whole[32]; /* longer than any name, so a truncated word matches none */
    copy_without_spaces(text, length, whole, sizeof(whole));
    const char *word = without_module(whole);
    /* These mean other types in NumPy and its relatives than in C and PyTorch. */
    static const char *const unclear[] = { "float", "int", "byte" };
    if (word != whole && strncasecmp(whole, "torch.", strlen("torch.")) != 0 &&
        is_one_of(word, unclear, KT_COUNT(unclear)))
        return kt_fail(err, "'%s' is unclear: name a type with its size, such as float64 or int8",
                       whole);
    for (enum kt_type each = KT_U8; each <= KT_F64; each++)
        if (strcasecmp(word, kt_type_name(each)) == 0 ||
            is_one_of(word, type_aliases[each], KT_COUNT(type_aliases[each]))) {
            *type = each;
            return 0;
        }
    if (is_one_of(word, ambiguous, KT_COUNT(ambiguous)))
        return kt_fail(err, "there are two fp8 types: write e4m3 or e5m2");
    return kt_fail(err, "the type is not one of u8, i8, u16, i16, u32, i32, u64, i64, e4m3, e5m2, "
                        "f16, bf16, f32 and f64");
}

/* Takes "2=", "arg2=" or "2+16=", or else nothing. */
static bool take_numbered_pointer(const char **text, struct kt_view_spec *spec)
{
    const char *rest = kt_skip_spaces(*text);
    uint64_t argument, at = 0;
    if (strncasecmp(rest, "arg", strlen("arg")) == 0)
        rest += strlen("arg");
    if (!kt_take_integer(&rest, &argument) ||
        (kt_take_mark(&rest, "+") && !kt_take_integer(&rest, &at)) || !kt_take_mark(&rest, "="))
        return false;
    spec->argument = argument;
    spec->at = at;
    *text = rest;
    return true;
}

/* Takes a name and its "=". A field of an unnamed argument, such as arg2.pixels, is a name too. */
static bool take_named_pointer(const char **text, struct kt_view_spec *spec)
{
    const char *start = kt_skip_spaces(*text), *equals = strchr(start, '=');
    if (!equals || (!isalpha((unsigned char)*start) && *start != '_') ||
        !copy_without_spaces(start, (size_t)(equals - start), spec->name, sizeof(spec->name)))
        return false;
    *text = equals + 1;
    return true;
}

static int take_type(const char **text, enum kt_type *type, struct kt_error *err)
{
    const char *start = kt_skip_spaces(*text);
    size_t length = strcspn(start, "[(,=");
    /* An "=" belongs to the next view of a list, from which only spaces part this one. */
    if (start[length] == '=')
        length = kt_min(length, strcspn(start, " \t\r\n"));
    *text = start + length;
    return kt_type_parse(start, length, type, err);
}

/* Takes the sizes and the closing bracket. Python writes a shape of one size as (4,). */
static bool take_shape(const char **text, const char *closing, struct kt_view_spec *spec)
{
    do {
        uint64_t size;
        if (spec->rank && *closing == ')' && (*text)[-1] == ',' && kt_take_mark(text, closing))
            return true;
        if (!kt_take_integer(text, &size) || !size)
            return false;
        if (spec->rank < KT_RANK_LIMIT)
            spec->shape[spec->rank] = size;
        spec->rank++;
        if (__builtin_mul_overflow(spec->elements, size, &spec->elements))
            spec->elements = UINT64_MAX;
    } while (kt_take_mark(text, ",xX"));
    return kt_take_mark(text, closing);
}

static int take_view(const char **text, struct kt_view_spec *spec, struct kt_error *err)
{
    *spec = (struct kt_view_spec){ .elements = 1 };
    if (!take_numbered_pointer(text, spec) && !take_named_pointer(text, spec))
        return kt_fail(err, SYNTAX);
    if (take_type(text, &spec->type, err) < 0)
        return -1;
    if (kt_take_mark(text, "[(") && !take_shape(text, (*text)[-1] == '(' ? ")" : "]", spec))
        return kt_fail(err, "a shape is a list of sizes above zero; " SYNTAX);
    return 0;
}

int kt_view_spec_take(const char **text, struct kt_view_spec *spec, struct kt_error *err)
{
    if (take_view(text, spec, err) < 0)
        return -1;
    kt_take_mark(text, ",");
    *text = kt_skip_spaces(*text);
    return 0;
}

int kt_view_spec_parse(const char *text, struct kt_view_spec *spec, struct kt_error *err)
{
    if (take_view(&text, spec, err) < 0)
        return -1;
    return *kt_skip_spaces(text) ? kt_fail(err, SYNTAX) : 0;
}
