/* Fills the slots of replay.cu. Text from a capture is a stranger's: it goes in only as an escaped
 * string or a tamed comment, and never as a type or a name. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/driver.h"
#include "replay/generate.h"

struct source {
    FILE *out;
    const struct kt_study *study;
    const struct kt_replay *replay;
};

static void put_string(FILE *out, const char *text)
{
    if (!text) {
        fputs("nullptr", out);
        return;
    }
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        fprintf(out, *c < ' ' || *c > '~' || strchr("\"\\?", *c) ? "\\%03o" : "%c", *c);
    fputc('"', out);
}

/* For a // comment, which a newline would end, and a backslash or a trigraph continue. */
static void put_comment(FILE *out, const char *text, size_t limit)
{
    for (size_t i = 0; text[i] && i < limit; i++)
        fputc(text[i] < ' ' || text[i] > '~' || strchr("\\?", text[i]) ? '.' : text[i], out);
    if (strlen(text) > limit)
        fputs("...", out);
}

static void put_words(FILE *out, const uint32_t *words, size_t count)
{
    while (count > 1 && !words[count - 1])
        count--;
    fputs("{", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, words[i] > 0xffff ? "%s 0x%x" : "%s %u", i ? "," : "", words[i]);
    fputs(" }", out);
}

static void fill_signature(const struct source *s)
{
    put_comment(s->out, s->study->name.full, 2000);
}

static void fill_origin(const struct source *s)
{
    const struct kt_capture_info *info = &s->study->capture->info;
    fprintf(s->out, "launch %" PRIu64 " of its process and %" PRIu64 " of this kernel, on ",
            info->id, info->nth);
    put_comment(s->out, info->device, 96);
}

static void put_region(FILE *out, const struct kt_region *region)
{
    static const char *const flags[] = { "KT_REGION_AS_LOADED", "KT_REGION_POINTS_TO_VARIABLES",
                                         "KT_REGION_ARRAY" };
    fprintf(out, "    { 0x%" PRIx64 ", %" PRIu64 ", KT_", region->address, region->size);
    for (const char *c = kt_type_name(region->type); *c; c++)
        fputc(toupper((unsigned char)*c), out);
    const char *texts[] = { region->before, region->after, region->variable };
    for (size_t i = 0; i < KT_COUNT(texts) - !(region->variable || region->flags); i++) {
        fputs(", ", out);
        put_string(out, texts[i]);
    }
    for (size_t bit = 0, shown = 0; bit < KT_COUNT(flags); bit++)
        if (region->flags >> bit & 1)
            fprintf(out, "%s%s", shown++ ? " | " : ", ", flags[bit]);
    fputs(" },", out);
}

static void fill_buffers(const struct source *s)
{
    if (!s->replay->region_count) {
        fputs("// This launch reaches no memory.", s->out);
        return;
    }
    fputs("static const kt_region buffers[] = {\n", s->out);
    for (size_t i = 0; i < s->replay->region_count; i++) {
        put_region(s->out, &s->replay->regions[i]);
        fprintf(s->out, " // %zu\n", i);
    }
    fputs("};", s->out);
}

static size_t setting_count(const struct kt_replay *replay)
{
    size_t count = 0;
    for (size_t i = 0; i < replay->function_attribute_count; i++)
        count += kt_function_setting_name(replay->function_attributes[i].id) != NULL;
    return count;
}

static void put_id(FILE *out, const char *prefix, const char *name, uint32_t id)
{
    if (name)
        fprintf(out, "    { %s%s, ", prefix, name);
    else
        fprintf(out, "    { %u, ", id);
}

static void put_attributes(FILE *out, const struct kt_replay *r)
{
    if (setting_count(r))
        fputs("\nstatic const kt_function_attribute function_attributes[] = {\n", out);
    for (size_t i = 0; i < r->function_attribute_count; i++) {
        struct kt_function_attribute a = r->function_attributes[i];
        if (!kt_function_setting_name(a.id))
            continue;
        put_id(out, "CU_FUNC_ATTRIBUTE_", kt_function_setting_name(a.id), a.id);
        fprintf(out, "%d },\n", a.value);
    }
    fputs(setting_count(r) ? "};\n" : "", out);
    if (r->launch_attribute_count)
        fputs("\nstatic const kt_launch_attribute launch_attributes[] = {\n", out);
    for (size_t i = 0; i < r->launch_attribute_count; i++) {
        const struct kt_launch_attribute *a = &r->launch_attributes[i];
        put_id(out, "CU_LAUNCH_ATTRIBUTE_", kt_launch_attribute_name(a->id), a->id);
        put_words(out, a->value, KT_COUNT(a->value));
        fputs(" },\n", out);
    }
    fputs(r->launch_attribute_count ? "};\n" : "", out);
}

/* Any table of rows, field by field. */
static void put_table(FILE *out, const char *declaration, const struct kt_layout *layout,
                      const void *rows, size_t count)
{
    if (!count)
        return;
    fputs("\n//", out);
    for (size_t f = 0; f < layout->count; f++)
        fprintf(out, "%s %s", f ? "," : "", layout->fields[f].name);
    fprintf(out, "\nstatic const %s[] = {\n", declaration);
    for (size_t i = 0; i < count; i++) {
        for (const struct kt_field *field = layout->fields; field < layout->fields + layout->count;
             field++) {
            const void *place = (const char *)rows + i * layout->size + field->offset;
            fputs(field == layout->fields ? "    { " : ", ", out);
            if (field->size > kt_field_unit(field))
                put_words(out, place, field->size / sizeof(uint32_t));
            else if (field->size == sizeof(uint64_t))
                fprintf(out, field->type == KT_FIELD_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
                        *(const uint64_t *)place);
            else
                fputs(kt_value_text(field->type == KT_FIELD_I32 ? KT_I32 : KT_U32, place).text,
                      out);
        }
        fputs(" },\n", out);
    }
    fputs("};\n", out);
}

static void fill_tables(const struct source *s)
{
    const struct kt_replay *r = s->replay;
    put_attributes(s->out, r);
    put_table(s->out, "kt_limit limits", &kt_limit_layout, r->limits, r->limit_count);
    put_table(s->out, "kt_code_pointer code_pointers", &kt_code_pointer_layout, r->code_pointers,
              r->code_pointer_count);
    put_table(s->out, "kt_array_row arrays", &kt_array_layout, r->arrays, r->array_count);
    put_table(s->out, "kt_texture_row textures", &kt_texture_layout, r->textures, r->texture_count);
}

static void put_address(const struct source *s, uint64_t address)
{
    ptrdiff_t buffer = kt_capture_buffer_at(s->study->capture, address);
    if (buffer < 0) {
        fprintf(s->out, "0x%" PRIx64 "ull", address);
        return;
    }
    fprintf(s->out, "buffers[%td].address", buffer);
    if (address != s->replay->regions[buffer].address)
        fprintf(s->out, " + %" PRIu64, address - s->replay->regions[buffer].address);
}

/* In the widest words that fit, so that pointers among them can be named. */
static void put_opaque(const struct source *s, size_t index)
{
    const struct kt_argument *argument = &s->replay->arguments[index];
    size_t unit = argument->size % 8 == 0   ? 8
                  : argument->size % 4 == 0 ? 4
                                            : 1,
           count = argument->size / unit;
    size_t per_line = unit == 1 ? 12 : 4, shown = count;
    while (shown > 1 && kt_all_zero((const char *)argument->value + (shown - 1) * unit, unit))
        shown--;
    fprintf(s->out, "uint%zu_t arg%zu[%zu] = {", 8 * unit, index, count);
    for (size_t i = 0; i < shown; i++) {
        uint64_t word = 0;
        memcpy(&word, (const char *)argument->value + i * unit, unit);
        fputs(shown > per_line && i % per_line == 0 ? "\n        " : " ", s->out);
        if (unit == 8 && word > 0xffff)
            put_address(s, word);
        else
            fprintf(s->out, word > 0xffff ? "0x%" PRIx64 : "%" PRIu64, word);
        fputs(i + 1 < shown ? "," : "", s->out);
    }
    fputs(shown > per_line ? "\n    }" : " }", s->out);
}

/* False for a value that no literal gives back bit for bit. */
static bool put_number(const struct source *s, size_t index, struct kt_argument_type type)
{
    static const char *const suffixes[KT_F64 + 1] = {
        [KT_U32] = "u", [KT_U64] = "ull", [KT_I64] = "ll", [KT_F32] = "f"
    };
    struct kt_value_text value = kt_value_text(type.type, s->replay->arguments[index].value);
    bool is_bool = type.c_name && strcmp(type.c_name, "bool") == 0;
    if (!type.c_name || !value.finite || strcmp(value.text, "-9223372036854775808") == 0 ||
        (is_bool && strcmp(value.text, "0") != 0 && strcmp(value.text, "1") != 0))
        return false;
    fprintf(s->out, "%s arg%zu = %s%s", type.c_name, index,
            is_bool ? (value.text[0] == '1' ? "true" : "false") : value.text,
            suffixes[type.type] ? suffixes[type.type] : "");
    return true;
}

static void put_argument(const struct source *s, size_t index)
{
    struct kt_argument_type type = kt_signature_captured(&s->study->name, s->study->capture, index);
    bool exact = type.c_name != NULL;
    fputs("    ", s->out);
    if (type.form == KT_FORM_POINTER) {
        fprintf(s->out, "auto arg%zu = (%s *)(", index, exact ? type.c_name : "void");
        put_address(s, kt_argument_word(s->study->capture, index, 0));
        fputc(')', s->out);
    } else if (type.form != KT_FORM_NUMBER || !put_number(s, index, type)) {
        put_opaque(s, index);
        exact = false;
    }
    fputc(';', s->out);
    if (type.text && !exact) {
        fputs(" // ", s->out);
        put_comment(s->out, type.text, 120);
        if (type.form == KT_FORM_NUMBER)
            fprintf(s->out, ": %s",
                    kt_value_text(type.type, s->replay->arguments[index].value).text);
    }
    fputc('\n', s->out);
}

static void fill_arguments(const struct source *s)
{
    if (!s->replay->argument_count)
        return;
    for (size_t i = 0; i < s->replay->argument_count; i++)
        put_argument(s, i);
    fputs("    const kt_argument arguments[] = {", s->out);
    for (size_t i = 0; i < s->replay->argument_count; i++)
        fprintf(s->out, "%s{ &arg%zu, sizeof(arg%zu) },", i % 3 ? " " : "\n        ", i, i);
    fputs("\n    };", s->out);
}

static void fill_shape(const struct source *s)
{
    const struct kt_shape *shape = &s->replay->shape;
    fprintf(s->out, "{ %u, %u, %u }, { %u, %u, %u }, %u", shape->grid[0], shape->grid[1],
            shape->grid[2], shape->block[0], shape->block[1], shape->block[2], shape->shared_bytes);
}

static void fill_kernel(const struct source *s)
{
    put_string(s->out, s->replay->kernel);
}

static void put_text_setting(FILE *out, const char *member, const char *text)
{
    if (!text)
        return;
    fprintf(out, "    replay.%s = ", member);
    put_string(out, text);
    fputs(";\n", out);
}

static void fill_settings(const struct source *s)
{
    const struct kt_replay *r = s->replay;
    const struct {
        const char *member, *array;
        size_t count;
    } tables[] = {
        { "argument", "arguments", r->argument_count },
        { "region", "buffers", r->region_count },
        { "function_attribute", "function_attributes", setting_count(r) },
        { "launch_attribute", "launch_attributes", r->launch_attribute_count },
        { "limit", "limits", r->limit_count },
        { "code_pointer", "code_pointers", r->code_pointer_count },
        { "array", "arrays", r->array_count },
        { "texture", "textures", r->texture_count },
    };
    fprintf(s->out, "    replay.compute_capability = %u;\n", r->compute_capability);
    for (size_t i = 0; i < KT_COUNT(tables); i++)
        if (tables[i].count)
            fprintf(s->out, "    replay.%ss = %s;\n    replay.%s_count = std::size(%s);\n",
                    tables[i].member, tables[i].array, tables[i].member, tables[i].array);
    fprintf(s->out,
            "\n    // What the application's launch did.\n    replay.changed_bytes = %" PRIu64
            ";\n",
            r->changed_bytes);
    if (r->error)
        fprintf(s->out, "    replay.error = %d;\n", r->error);
    put_text_setting(s->out, "no_output", r->no_output);
    put_text_setting(s->out, "doubt", r->doubt);
}

static const struct slot {
    const char *name;
    void (*fill)(const struct source *s);
} slots[] = {
    { "@SIGNATURE@", fill_signature }, { "@ORIGIN@", fill_origin },
    { "@BUFFERS@", fill_buffers },     { "@TABLES@", fill_tables },
    { "@ARGUMENTS@", fill_arguments }, { "@SHAPE@", fill_shape },
    { "@KERNEL@", fill_kernel },       { "@SETTINGS@", fill_settings },
};

int kt_generate_source(FILE *out, const char *template, const struct kt_study *study,
                       const struct kt_replay *replay, struct kt_error *err)
{
    const struct source source = { out, study, replay };
    for (const char *mark; (mark = strchr(template, '@'));) {
        const struct slot *slot = slots;
        while (slot < slots + KT_COUNT(slots) && strncmp(mark, slot->name, strlen(slot->name)) != 0)
            slot++;
        if (slot == slots + KT_COUNT(slots))
            return kt_cannot(err, "the template has an unknown slot at '%.20s'", mark);
        fwrite(template, 1, (size_t)(mark - template), out);
        slot->fill(&source);
        template = mark + strlen(slot->name);
    }
    fputs(template, out);
    return 0;
}
