#include "common/util/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    bool is_signed;
} types[] = {
    [KT_U8] = { "u8", 1, false },    [KT_I8] = { "i8", 1, true },
    [KT_U16] = { "u16", 2, false },  [KT_I16] = { "i16", 2, true },
    [KT_U32] = { "u32", 4, false },  [KT_I32] = { "i32", 4, true },
    [KT_U64] = { "u64", 8, false },  [KT_I64] = { "i64", 8, true },
    [KT_E4M3] = { "e4m3", 1, true }, [KT_E5M2] = { "e5m2", 1, true },
    [KT_F16] = { "f16", 2, true },   [KT_BF16] = { "bf16", 2, true },
    [KT_F32] = { "f32", 4, true },   [KT_F64] = { "f64", 8, true },
};

size_t kt_type_size(enum kt_type type)
{
    return types[type].size;
}

const char *kt_type_name(enum kt_type type)
{
    return types[type].name;
}

bool kt_type_is_float(enum kt_type type)
{
    return type >= KT_E4M3;
}

bool kt_type_of_size(uint64_t size, bool is_float, bool is_signed, enum kt_type *type)
{
    for (*type = is_float ? KT_F32 : KT_U8; *type <= (is_float ? KT_F64 : KT_I64); ++*type)
        if (types[*type].size == size && (is_float || types[*type].is_signed == is_signed))
            return true;
    *type = KT_U8;
    return false;
}

static double half_value(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double size = exponent == 31 ? (bits & 1023 ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

/* e4m3 has no infinities, and only its largest bit pattern is NaN. Its other patterns are those
 * of an f16 with another exponent bias. */
static double e4m3_value(uint64_t bits)
{
    return (bits & 127) == 127 ? NAN : 256 * half_value((bits & 128) << 8 | (bits & 127) << 7);
}

static double float_value(enum kt_type type, uint64_t bits)
{
    if (type == KT_E4M3 || type == KT_E5M2)
        return type == KT_E4M3 ? e4m3_value(bits) : half_value(bits << 8);
    double wide;
    float narrow;
    uint32_t low = (uint32_t)(type == KT_BF16 ? bits << 16 : bits);
    memcpy(&wide, &bits, sizeof(wide));
    memcpy(&narrow, &low, sizeof(narrow));
    return type == KT_F64 ? wide : type == KT_F16 ? half_value(bits) : narrow;
}

double kt_value_number(enum kt_type type, const void *bytes)
{
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * types[type].size - 1);
    memcpy(&bits, bytes, types[type].size);
    if (kt_type_is_float(type))
        return float_value(type, bits);
    return types[type].is_signed ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

/* Rounds to the nearest value, with ties to even. Among finite values of one sign the bit
 * patterns are ordered like the numbers, so a binary search finds the two neighbours. */
static bool nearest_small_float(enum kt_type type, double number, uint64_t *bits)
{
    static const uint64_t largest[] = {
        [KT_E4M3] = 0x7e, [KT_E5M2] = 0x7b, [KT_F16] = 0x7bff, [KT_BF16] = 0x7f7f
    };
    uint64_t low = 0, high = largest[type];
    double size = fabs(number), top = float_value(type, high);
    if (!isfinite(number))
        low = high + (type == KT_E4M3 || isinf(number) ? 1 : 2);
    else if (size >= top + (top - float_value(type, high - 1)) / 2)
        return false;
    while (low + 1 < high) {
        uint64_t middle = (low + high) / 2;
        *(float_value(type, middle) <= size ? &low : &high) = middle;
    }
    if (low < high) {
        double below = size - float_value(type, low), above = float_value(type, high) - size;
        low += above < below || (above == below && low % 2);
    }
    *bits = low | (uint64_t)(signbit(number) != 0) << (8 * types[type].size - 1);
    return !isinf(number) || type != KT_E4M3;
}

bool kt_value_of_number(enum kt_type type, double number, void *bytes)
{
    uint64_t bits = 0;
    double span = ldexp(1, 8 * (int)types[type].size - types[type].is_signed);
    if (type == KT_F64) {
        memcpy(&bits, &number, sizeof(number));
    } else if (type == KT_F32) {
        if (isfinite(number) && fabs(number) >= 0x1.ffffffp127)
            return false;
        memcpy(&bits, &(float){ (float)number }, sizeof(float));
    } else if (kt_type_is_float(type)) {
        if (!nearest_small_float(type, number, &bits))
            return false;
    } else {
        if (number != trunc(number) || number >= span ||
            number < (types[type].is_signed ? -span : 0))
            return false;
        bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    }
    memcpy(bytes, &bits, types[type].size);
    return true;
}

/* Prints the fewest digits of two choices that still read back as the same value. */
static void format_float(struct kt_value_text *out, double value, bool wide)
{
    char *text = out->text;
    out->finite = isfinite(value);
    if (!out->finite) {
        snprintf(text, sizeof(out->text), "%s",
                 isnan(value) ? "NaN"
                 : value < 0  ? "-Infinity"
                              : "Infinity");
        return;
    }
    int length = snprintf(text, sizeof(out->text), "%.*g", wide ? 15 : 7, value);
    if (wide ? strtod(text, NULL) != value : strtof(text, NULL) != (float)value)
        length = snprintf(text, sizeof(out->text), "%.*g", wide ? 17 : 9, value);
    if (!strpbrk(text, ".e"))
        memcpy(text + length, ".0", 3);
}

struct kt_value_text kt_value_text(enum kt_type type, const void *bytes)
{
    struct kt_value_text out = { .finite = true };
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * types[type].size - 1);
    memcpy(&bits, bytes, types[type].size);
    if (kt_type_is_float(type))
        format_float(&out, float_value(type, bits), type == KT_F64);
    else if (types[type].is_signed)
        snprintf(out.text, sizeof(out.text), "%" PRId64, (int64_t)((bits ^ sign) - sign));
    else
        snprintf(out.text, sizeof(out.text), "%" PRIu64, bits);
    return out;
}
