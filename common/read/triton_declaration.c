#include "common/read/triton_declaration.h"

#include <stdio.h>

#include "common/format/triton_source.h"

static const struct scalar {
    const char *name;
    enum kt_type type;
} scalars[] = {
    { "i1", KT_U8 },    { "u1", KT_U8 },    { "i8", KT_I8 },    { "u8", KT_U8 },
    { "i16", KT_I16 },  { "u16", KT_U16 },  { "i32", KT_I32 },  { "u32", KT_U32 },
    { "i64", KT_I64 },  { "u64", KT_U64 },  { "fp16", KT_F16 }, { "bf16", KT_BF16 },
    { "fp32", KT_F32 }, { "fp64", KT_F64 },
};

/* Triton passes these after the kernel's own parameters. Older versions have fewer. */
static const char *const scratch_pointers[] = { "global_scratch", "profile_scratch" };

/* Returns false if the parameter is not one pointer or one number of the launch's size. A
 * framework's allocation holds tensors of many types, so a pointer does not give its type to one.
 */
static bool declare(struct kt_declared *declared, const char *name, const char *type,
                    bool has_tensors)
{
    bool is_pointer = type[0] == '*';
    const struct scalar *scalar = NULL;
    for (size_t i = 0; i < KT_COUNT(scalars); i++)
        if (strcmp(scalars[i].name, type + is_pointer) == 0 && !(is_pointer && has_tensors))
            scalar = &scalars[i];
    if (declared->size != (is_pointer ? sizeof(uint64_t) : scalar ? kt_type_size(scalar->type) : 0))
        return false;
    declared->name = strdup(name);
    declared->type = strdup(type);
    kt_walk_add(&(struct kt_walk){ .declared = declared, .settable = true },
                (struct kt_member){ .form = is_pointer ? KT_FORM_POINTER : KT_FORM_NUMBER,
                                    .known = scalar != NULL,
                                    .type = scalar ? scalar->type : KT_U8,
                                    .setting = KT_SET_PLAIN });
    return true;
}

int kt_triton_declare(const struct kt_capture *capture, const struct kt_operation *operation,
                      struct kt_declaration *declaration, struct kt_error *err)
{
    struct kt_triton_source source = kt_triton_source_of(capture), rest = source;
    struct kt_triton_field field;
    size_t count = operation->parameters.count, next = 0;
    if (!kt_triton_has_text(source) || !count)
        return 0;
    struct kt_declared *declared = KT_EXTEND(declaration->parameters, count);
    if (!declared)
        return kt_no_memory(err);
    for (size_t i = 0; i < count; i++)
        declared[i].size = operation->parameters.items[i].size;
    for (size_t seen = 0;
         next < count && seen < KT_MEMBER_LIMIT && kt_triton_next(&rest, "parameter", &field);
         seen++) {
        char name[128], type[32] = "";
        snprintf(name, sizeof(name), "%.*s", field.name_length, field.name);
        if (field.value_length > 2 && field.value[0] == '\'')
            snprintf(type, sizeof(type), "%.*s", field.value_length - 2, field.value + 1);
        if (!kt_triton_find(source, "constexpr", name, &(struct kt_triton_field){ 0 }) &&
            !declare(&declared[next++], name, type, operation->tensors.count > 0))
            return 0;
    }
    for (size_t i = 0; count - next <= KT_COUNT(scratch_pointers) && next + i < count; i++)
        declare(&declared[next + i], scratch_pointers[i], "*i8", true);
    return 0;
}
