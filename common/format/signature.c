#include "common/format/signature.h"

#include <stdio.h>
#include <string.h>

#include "common/cuda/cpp_types.h"

static bool drop_suffix(const char *text, size_t *length, const char *suffix)
{
    size_t n = strlen(suffix);
    bool found = *length >= n && memcmp(text + *length - n, suffix, n) == 0;
    *length -= found ? n : 0;
    return found;
}

static void drop_qualifiers(const char *text, size_t *length)
{
    while (drop_suffix(text, length, " const") || drop_suffix(text, length, " volatile") ||
           drop_suffix(text, length, " restrict"))
        continue;
}

static bool is_text(const char *text, size_t length, const char *other)
{
    return other && strlen(other) == length && memcmp(text, other, length) == 0;
}

struct kt_argument_type kt_signature_argument(const struct kt_name *name, size_t count,
                                              size_t index, size_t size)
{
    struct kt_argument_type out = { 0 };
    if (!name->typed || name->parameters.count != count)
        return out;
    const char *text = out.text = name->parameters.items[index];
    size_t length = strlen(text);
    drop_qualifiers(text, &length);
    if (size == sizeof(uint64_t) && drop_suffix(text, &length, "*"))
        out.form = KT_FORM_POINTER;
    drop_qualifiers(text, &length);
    for (const struct kt_cpp_type *t = kt_cpp_types; t < kt_cpp_types + kt_cpp_type_count; t++) {
        bool whole = is_text(text, length, t->name);
        bool vector =
            length && strchr("1234", text[length - 1]) && is_text(text, length - 1, t->vector_stem);
        if (out.form == KT_FORM_POINTER ? !whole && !vector
                                        : !whole || kt_type_size(t->type) != size)
            continue;
        out.known = true;
        out.type = t->type;
        out.c_name = whole && t->builtin ? t->name : NULL;
        if (out.form != KT_FORM_POINTER)
            out.form = KT_FORM_NUMBER;
    }
    return out;
}

enum kt_indirection kt_signature_indirection(const char *text)
{
    if (!text)
        return KT_DIRECT;
    size_t length = strlen(text), levels = 0;
    bool read_only = false;
    for (drop_qualifiers(text, &length); drop_suffix(text, &length, "*"); levels++) {
        size_t qualified = length;
        drop_qualifiers(text, &length);
        read_only = memmem(text + length, qualified - length, "const", strlen("const")) != NULL;
    }
    if (levels < 2)
        return KT_DIRECT;
    for (const struct kt_cpp_type *t = kt_cpp_types; t < kt_cpp_types + kt_cpp_type_count; t++)
        if (is_text(text, length, t->name) && t->type < KT_F16)
            return KT_INDIRECT;
    return read_only ? KT_INDIRECT : KT_INDIRECT_TO_FLOATS;
}

size_t kt_signature_vector(const char *text, size_t size, enum kt_type *lane)
{
    size_t length = text ? strlen(text) : 0;
    size_t lanes =
        length && strchr("1234", text[length - 1]) ? (size_t)(text[length - 1] - '0') : 0;
    for (const struct kt_cpp_type *t = kt_cpp_types; lanes && t < kt_cpp_types + kt_cpp_type_count;
         t++)
        if (t->builtin && lanes * kt_type_size(t->type) == size &&
            (is_text(text, length - 1, t->vector_stem) ||
             (t->type == KT_U32 && !strcmp(text, "dim3")))) {
            *lane = t->type;
            return lanes;
        }
    return 0;
}

bool kt_signature_small_float(const char *name, enum kt_type *type)
{
    for (const struct kt_cpp_type *t = kt_cpp_types; t < kt_cpp_types + kt_cpp_type_count; t++)
        if (!t->builtin &&
            strcmp(strchr(t->name, ':') ? strrchr(t->name, ':') + 1 : t->name, name) == 0) {
            *type = t->type;
            return true;
        }
    return false;
}

bool kt_signature_is_builtin(const char *text)
{
    static const char *const sized[] = { "int8_t", "int16_t", "int32_t", "int64_t" };
    for (const struct kt_cpp_type *t = kt_cpp_types; t < kt_cpp_types + kt_cpp_type_count; t++)
        if (t->builtin && strcmp(t->name, text) == 0)
            return true;
    for (size_t i = 0; i < KT_COUNT(sized); i++)
        if (strcmp(text + (*text == 'u'), sized[i]) == 0)
            return true;
    return false;
}

uint64_t kt_argument_word(const struct kt_operation *operation, size_t index, size_t offset)
{
    uint64_t word;
    memcpy(&word, operation->arguments.items + operation->parameters.items[index].offset + offset,
           sizeof(word));
    return word;
}

struct kt_argument_type kt_signature_captured(const struct kt_name *name,
                                              const struct kt_capture *capture,
                                              const struct kt_operation *operation, size_t index)
{
    size_t size = operation->parameters.items[index].size;
    struct kt_argument_type type =
        kt_signature_argument(name, operation->parameters.count, index, size);
    if (!type.text && size == sizeof(uint64_t) &&
        kt_capture_buffer_at(capture, kt_argument_word(operation, index, 0)) >= 0)
        type.form = KT_FORM_POINTER;
    return type;
}

/* Returns the buffer that a pointer of known type points into, or -1. The type is KT_U8 if such
 * elements would not be aligned in that buffer. */
static ptrdiff_t typed_target(const struct kt_name *name, const struct kt_capture *capture,
                              const struct kt_operation *operation, size_t index,
                              enum kt_type *type)
{
    struct kt_argument_type argument = kt_signature_captured(name, capture, operation, index);
    if (argument.form != KT_FORM_POINTER || !argument.known)
        return -1;
    uint64_t address = kt_argument_word(operation, index, 0), unit = kt_type_size(argument.type);
    ptrdiff_t target = kt_capture_buffer_at(capture, address);
    const struct kt_buffer *buffer = target < 0 ? NULL : &capture->buffers.items[target];
    bool fits = buffer && buffer->size % unit == 0 && (address - buffer->address) % unit == 0;
    *type = fits ? argument.type : KT_U8;
    return target;
}

void kt_signature_buffer_types(const struct kt_name *name, const struct kt_capture *capture,
                               const struct kt_operation *operation, enum kt_type *types)
{
    enum kt_type type;
    for (size_t i = 0; i < capture->buffers.count; i++)
        types[i] = KT_U8;
    /* The first pass gives a buffer the type of any pointer into it. The second resets it to
     * bytes if another pointer disagrees. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < operation->parameters.count; i++) {
            ptrdiff_t target = typed_target(name, capture, operation, i, &type);
            if (target >= 0)
                types[target] = pass == 0 || types[target] == type ? type : KT_U8;
        }
    /* A pointer of unknown type, alone or in a struct, may lead to anything in the same arena. */
    for (size_t i = 0; i < operation->parameters.count; i++) {
        if (kt_signature_captured(name, capture, operation, i).known)
            continue;
        for (size_t at = 0; at + sizeof(uint64_t) <= operation->parameters.items[i].size; at += 4) {
            ptrdiff_t target = kt_capture_buffer_at(capture, kt_argument_word(operation, i, at));
            if (target >= 0)
                types[target] = KT_U8;
        }
    }
}
