/* Fills the slots of a project's replay.cu: a variable for each argument of the kernel, and the
 * launch. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/cuda/driver.h"
#include "replay/generate/slots.h"
#include "replay/source/spelling.h"

#define ELEMENTS_SHOWN 16
#define LINE_WIDTH 100

struct variable {
    const struct kt_project_plan *project;
    size_t index;
    const struct kt_declared *declared;
    const unsigned char *bytes;
    char name[128];
};

/* Writes text into a // comment. A newline would end the comment, and a backslash or a trigraph
 * would continue it onto the next line, so those are replaced. */
static void put_comment(FILE *out, const char *text, size_t limit)
{
    for (size_t i = 0; text[i] && i < limit; i++)
        fputc(text[i] < ' ' || text[i] > '~' || strchr("\\?", text[i]) ? '.' : text[i], out);
    if (strlen(text) > limit)
        fputs("...", out);
}

void kt_fill_signature(FILE *out, const struct kt_project_plan *project)
{
    put_comment(out, project->inspector->name.full, 2000);
}

void kt_fill_origin(FILE *out, const struct kt_project_plan *project)
{
    const struct kt_capture_info *info = &project->inspector->capture->info;
    fprintf(out, "launch %" PRIu64 " of its process and %" PRIu64 " of this kernel, on ",
            project->inspector->operation.id, project->inspector->operation.nth);
    put_comment(out, info->device, 96);
}

void kt_fill_included(FILE *out, const struct kt_project_plan *project)
{
    fputs(kt_unit_project_path(&project->unit, project->unit.files.items[0]).path, out);
}

void kt_fill_unit(FILE *out, const struct kt_project_plan *project)
{
    put_comment(out, kt_unit_project_path(&project->unit, project->unit.files.items[0]).path, 200);
}

void kt_fill_why_by_name(FILE *out, const struct kt_project_plan *project)
{
    fputs(kt_can_spell(&project->inspector->name)
              ? "it does not build as a part of this file"
              : "its name holds a lambda or a local type, which no other code can write",
          out);
}

static bool is_word_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strstr(at, word)); at++)
        if (!is_word_letter(at[strlen(word)]) && (at == text || !is_word_letter(at[-1])))
            return true;
    return false;
}

/* Tells whether a name is taken by replay.cu, by the kernel's signature or by C++. Keywords are
 * checked because debug information may come from another language. */
static bool is_reserved(const struct kt_project_plan *project, const char *name)
{
    return has_word("argv replay stream kt dim3 auto bool case catch char const default delete do "
                    "double enum export float friend inline int long namespace new operator "
                    "private public register short signed static struct switch template this "
                    "throw union unsigned using virtual void",
                    name) ||
           has_word(project->inspector->name.full, name);
}

static struct variable variable_of(const struct kt_project_plan *project, size_t index)
{
    struct variable v = { project, index, &project->inspector->declaration.parameters.items[index],
                          project->plan.operations->arguments[index].value, "" };
    const char *name = v.declared->name;
    bool usable = name != NULL;
    if (name)
        snprintf(v.name, sizeof(v.name), "%s%s", name, is_reserved(project, name) ? "_" : "");
    for (size_t i = 0; i < project->inspector->declaration.parameters.count; i++) {
        const char *other = project->inspector->declaration.parameters.items[i].name;
        usable &= i == index || !other || strcmp(other, v.name) != 0;
    }
    if (!usable)
        snprintf(v.name, sizeof(v.name), "arg%zu", index);
    return v;
}

static void put_address(FILE *out, const struct kt_project_plan *project, uint64_t address)
{
    ptrdiff_t buffer = kt_capture_buffer_at(project->inspector->capture, address);
    uint64_t offset = buffer < 0 ? 0 : address - project->plan.replay.regions[buffer].address;
    if (buffer < 0)
        fprintf(out, address ? "kt::address(0x%" PRIx64 ")" : "nullptr", address);
    else
        fprintf(out, offset ? "kt::buffer(%td, %" PRIu64 ")" : "kt::buffer(%td)", buffer, offset);
}

static uint64_t word_at(const unsigned char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static bool is_address(const struct kt_project_plan *project, uint64_t word)
{
    return word > 0xffff && kt_capture_buffer_at(project->inspector->capture, word) >= 0;
}

/* Writes a member's value as a C++ expression. `type` spells the member's type, for values that a
 * literal alone cannot express. */
static void put_value(FILE *out, const struct variable *v, const struct kt_member *member,
                      uint64_t element, const char *type)
{
    size_t size = member->form == KT_FORM_POINTER ? sizeof(uint64_t) : kt_type_size(member->type);
    const unsigned char *bytes = v->bytes + member->offset + element * size;
    uint64_t bits = word_at(bytes, size);
    if (member->form == KT_FORM_POINTER) {
        put_address(out, v->project, bits);
        return;
    }
    struct kt_value_text value = kt_value_text(member->type, bytes);
    const char *suffix = kt_type_is_float(member->type) ? (member->type == KT_F64 ? "" : "f")
                         : member->type == KT_U64 && bits >> 63 ? "u"
                                                                : "";
    if (!value.finite || (member->type == KT_I64 && bits == (uint64_t)1 << 63) ||
        (member->setting == KT_SET_BOOL && bits > 1))
        fprintf(out, "kt::bits<%s>(0x%" PRIx64 ") /* %s */", type, bits, value.text);
    else if (member->setting == KT_SET_BOOL)
        fputs(bits ? "true" : "false", out);
    else if (member->setting == KT_SET_CAST)
        fprintf(out, "%s(%s%s)", type, value.text, suffix);
    else if (member->type == KT_U64 && is_address(v->project, bits))
        put_address(out, v->project, bits), fputs(".value", out);
    else
        fprintf(out, "%s%s", value.text, suffix);
}

static bool comes_from_json(const struct variable *v, uint64_t offset)
{
    KT_EACH (input, v->project->inputs)
        if (input->holder == KT_IN_ARGUMENT && input->index == v->index && input->offset == offset)
            return true;
    return false;
}

static bool is_assigned(const struct kt_member *member)
{
    return member->setting != KT_SET_NEVER && member->length <= ELEMENTS_SHOWN;
}

static void put_members(FILE *out, const struct variable *v, bool typed)
{
    KT_EACH (member, v->declared->members) {
        bool live = typed && is_assigned(member);
        struct kt_member shown = *member;
        shown.setting = live ? member->setting : KT_SET_PLAIN;
        if (!*member->path || comes_from_json(v, member->offset))
            continue;
        for (uint64_t i = 0; i < kt_min(kt_max(member->length, 1), ELEMENTS_SHOWN); i++) {
            char target[512], type[600];
            snprintf(target, sizeof(target), member->length ? "%s%s[%" PRIu64 "]" : "%s%s", v->name,
                     member->path, i);
            snprintf(type, sizeof(type),
                     member->length ? "std::decay<decltype(%s)>::type" : "decltype(%s)", target);
            fprintf(out, "    %s%s = ", live ? "" : "// ", target);
            put_value(out, v, &shown, i, type);
            fputs(live ? ";\n" : "\n", out);
        }
    }
}

/* Tells whether assigning the members of a zeroed variable reproduces every byte, padding
 * included. */
static bool assignments_suffice(const struct variable *v)
{
    uint64_t end = 0;
    KT_EACH (member, v->declared->members) {
        if (!is_assigned(member) || !kt_all_zero(v->bytes + end, member->offset - end))
            return false;
        end = member->offset + kt_member_size(member);
    }
    return v->declared->plain && kt_all_zero(v->bytes + end, v->declared->size - end);
}

/* Writes an argument of unknown type as an array of the widest words that fit, so that pointers in
 * it can be written as kt::buffer(). */
static void put_words(FILE *out, const struct variable *v)
{
    size_t size = v->declared->size, unit = size % 8 == 0 ? 8 : size % 4 == 0 ? 4 : 1;
    size_t per_line = unit == 1 ? 12 : 4, shown = size / unit;
    while (shown > 1 && !word_at(v->bytes + (shown - 1) * unit, unit))
        shown--;
    fprintf(out, "uint%zu_t %s[%zu] = {", 8 * unit, v->name, size / unit);
    for (size_t i = 0; i < shown; i++) {
        uint64_t word = word_at(v->bytes + i * unit, unit);
        fputs(shown > per_line && i % per_line == 0 ? "\n        " : " ", out);
        if (unit == 8 && is_address(v->project, word))
            put_address(out, v->project, word), fputs(".value", out);
        else
            fprintf(out, word > 0xffff ? "0x%" PRIx64 : "%" PRIu64, word);
        fputs(i + 1 < shown ? "," : "", out);
    }
    fputs(shown > per_line ? "\n    };" : " };", out);
}

/* Gives the argument's type if it is a built-in one, or else NULL. A project without the kernel's
 * source can name no others. */
static const char *plain_type(const struct variable *v, struct kt_argument_type type, char room[64])
{
    static const char *const names[KT_F64 + 1] = { "uint8_t",  "int8_t",   "uint16_t",
                                                   "int16_t",  "uint32_t", "int32_t",
                                                   "uint64_t", "int64_t",  [KT_F32] = "float",
                                                   "double" };
    const struct kt_member *whole = v->declared->members.items;
    enum kt_type lane;
    if (kt_signature_vector(type.text, v->declared->size, &lane))
        return type.text;
    if (v->declared->members.count != 1 || *whole->path)
        return NULL;
    const char *name = type.c_name ? type.c_name : whole->known ? names[whole->type] : NULL;
    if (whole->form == KT_FORM_NUMBER)
        return name;
    snprintf(room, 64, "%s%s*", name ? name : "void",
             type.text && kt_ends_with(type.text, " const*") ? " const" : "");
    return room;
}

static void put_typed(FILE *out, const struct variable *v, const char *type)
{
    const struct kt_member *whole =
        v->declared->members.count == 1 && !*v->declared->members.items->path
            ? v->declared->members.items
            : NULL;
    char *spelled = NULL;
    size_t size;
    FILE *text = open_memstream(&spelled, &size);
    if (!text)
        return;
    kt_spell(text, type);
    fclose(text);
    if (whole || assignments_suffice(v)) {
        kt_spell_declaration(out, type, v->name);
        fputs(" = ", out);
    } else {
        fprintf(out, "auto %s = kt::recorded<%s>(%zu)", v->name, spelled, v->index);
    }
    if (whole && !comes_from_json(v, 0)) {
        struct kt_member member = *whole;
        /* Debug information does not tell an enum from an integer, so the type's name decides
         * whether a cast is needed. */
        if (member.form == KT_FORM_NUMBER && member.setting == KT_SET_NEVER)
            member.setting = kt_signature_is_builtin(type) ? KT_SET_PLAIN : KT_SET_CAST;
        if (member.setting == KT_SET_CAST && kt_signature_is_builtin(type))
            member.setting = KT_SET_PLAIN;
        put_value(out, v, &member, 0, spelled);
    } else if (whole || assignments_suffice(v)) {
        fputs("{}", out);
    }
    fputc(';', out);
    free(spelled);
}

static void put_argument(FILE *out, const struct variable *v)
{
    const struct kt_inspector *inspector = v->project->inspector;
    struct kt_argument_type in_signature = kt_signature_captured(
        &inspector->name, inspector->capture, &inspector->operation, v->index);
    char room[KT_DEMANGLE_LIMIT];
    bool from_json = false;
    const char *type = plain_type(v, in_signature, room);
    if (v->project->mode == KT_PROJECT_LINKED) {
        snprintf(room, sizeof(room), "kt::parameter<decltype(%s), %zu>", inspector->name.qualified,
                 v->index);
        type = in_signature.text                                           ? in_signature.text
               : v->declared->type && kt_can_spell_text(v->declared->type) ? v->declared->type
                                                                           : room;
    }
    fputs("    ", out);
    if (type)
        put_typed(out, v, type);
    else
        put_words(out, v);
    KT_EACH (input, v->project->inputs)
        from_json |= input->holder == KT_IN_ARGUMENT && input->index == v->index;
    if (from_json) {
        fputs(" // set from " KT_INPUTS_FILE, out);
    } else if (in_signature.text && (!type || strcmp(type, in_signature.text) != 0)) {
        fputs(" // ", out);
        put_comment(out, in_signature.text, 120);
        if (!type && in_signature.form == KT_FORM_NUMBER)
            fprintf(out, ": %s", kt_value_text(in_signature.type, v->bytes).text);
    }
    fputc('\n', out);
    put_members(out, v, type != NULL);
}

void kt_fill_arguments(FILE *out, const struct kt_project_plan *project)
{
    for (size_t i = 0; i < project->plan.operations->argument_count; i++) {
        struct variable v = variable_of(project, i);
        put_argument(out, &v);
    }
}

static void put_names(FILE *out, const struct kt_project_plan *project, size_t column, int indent)
{
    for (size_t i = 0; i < project->plan.operations->argument_count; i++) {
        struct variable v = variable_of(project, i);
        bool wraps = i && (column += strlen(v.name) + 2) > LINE_WIDTH - 10;
        fprintf(out, "%s%*s%s", !i ? "" : wraps ? ",\n" : ", ", wraps ? indent : 0, "", v.name);
        column = wraps ? (size_t)indent + strlen(v.name) : column;
    }
}

void kt_fill_names(FILE *out, const struct kt_project_plan *project)
{
    put_names(out, project, 30, 8);
}

static void put_shape(FILE *out, const struct kt_shape *shape)
{
    for (int i = 0; i < 2; i++) {
        const uint32_t *size = i ? shape->block : shape->grid;
        fprintf(out,
                size[2] != 1   ? "dim3(%u, %u, %u)"
                : size[1] != 1 ? "dim3(%u, %u)"
                               : "%u",
                size[0], size[1], size[2]);
        fputs(", ", out);
    }
    fprintf(out, "%u", shape->shared_bytes);
}

static bool needs_attributes(const struct kt_replay_operation *launch)
{
    for (size_t i = 0; i < launch->launch_attribute_count; i++)
        if (kt_launch_attribute_size(launch->launch_attributes[i].id) &&
            !kt_all_zero(launch->launch_attributes[i].value,
                         sizeof(launch->launch_attributes[i].value)))
            return true;
    return false;
}

void kt_fill_launch(FILE *out, const struct kt_project_plan *project)
{
    const struct kt_replay_operation *launch = project->plan.operations;
    bool linked = project->mode == KT_PROJECT_LINKED,
         chevrons = linked && !needs_attributes(launch);
    if (linked && !chevrons)
        fputs("    // <<<>>> cannot give a launch the attributes that are in capture.h.\n", out);
    fputs("    return replay.run(argv, ", out);
    if (linked)
        kt_spell(out, project->inspector->name.qualified);
    else
        fprintf(out, "\"%s\"",
                project->mode == KT_PROJECT_MODULE ? "kernel.fatbin" : KT_RECORDED_CODE);
    fputs(chevrons ? ", [&](cudaStream_t stream) {\n        " : ", ", out);
    if (!chevrons) {
        put_shape(out, &launch->shape);
        fputs("); // grid, block, dynamic shared memory", out);
        return;
    }
    kt_spell(out, project->inspector->name.qualified);
    fputs("<<<", out);
    put_shape(out, &launch->shape);
    fputs(", stream>>>(", out);
    put_names(out, project, 40 + strlen(project->inspector->name.qualified), 12);
    fputs(");\n    });", out);
}
