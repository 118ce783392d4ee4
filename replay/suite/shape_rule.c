#include "replay/suite/shape_rule.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/format/triton_source.h"
#include "common/util/numbers.h"
#include "common/util/programs.h"
#include "replay/source/load_types.h"

const char *const kt_shape_part_names[] = { "grid", "block", "shared" };

/* An integer among the arguments. It fits a map's number. */
struct integer {
    uint32_t offset, type;
};

bool kt_shape_rule_is_given(const struct kt_shape_rule *rule)
{
    return rule->parts[KT_SHAPE_GRID] || rule->parts[KT_SHAPE_BLOCK] ||
           rule->parts[KT_SHAPE_SHARED];
}

static bool is_named(const char *name, const char *prefix, const char *path)
{
    return prefix && kt_starts_with(name, prefix) && strcmp(name + strlen(prefix), path) == 0;
}

static bool is_integer(const struct kt_member *member)
{
    return member->form == KT_FORM_NUMBER && member->known && !kt_type_is_float(member->type);
}

/* A kernel with no types in its name may still have an argument of an integer's size. */
static bool find_integer(const struct kt_inspector *inspector, const char *name,
                         struct integer *found)
{
    for (size_t i = 0; i < inspector->declaration.parameters.count; i++) {
        const struct kt_declared *declared = &inspector->declaration.parameters.items[i];
        uint32_t start = inspector->operation.parameters.items[i].offset;
        enum kt_type type;
        char numbered[32], path[320];
        snprintf(numbered, sizeof(numbered), "arg%zu", i);
        if (!declared->members.count &&
            (is_named(name, numbered, "") || is_named(name, declared->name, "")) &&
            kt_type_of_size(declared->size, false, true, &type)) {
            *found = (struct integer){ start, type };
            return true;
        }
        KT_EACH (member, declared->members)
            for (uint64_t n = 0; is_integer(member) && n < kt_max(member->length, 1); n++) {
                snprintf(path, sizeof(path), member->length ? "%s[%" PRIu64 "]" : "%s",
                         member->path, n);
                *found = (struct integer){ (uint32_t)(start + member->offset +
                                                      n * kt_type_size(member->type)),
                                           member->type };
                if (is_named(name, numbered, path) || is_named(name, declared->name, path))
                    return true;
            }
    }
    return false;
}

static int explain_absence(const struct kt_inspector *inspector, const char *name,
                           struct kt_error *err)
{
    char known[256] = "";
    bool has_names = false;
    for (size_t i = 0; i < inspector->declaration.parameters.count; i++) {
        const struct kt_declared *declared = &inspector->declaration.parameters.items[i];
        size_t used = strlen(known);
        has_names |= declared->name != NULL;
        KT_EACH (member, declared->members) {
            if (is_integer(member) && declared->name)
                snprintf(known + used, sizeof(known) - used, ", %s%s", declared->name,
                         member->path);
            else if (is_integer(member))
                snprintf(known + used, sizeof(known) - used, ", arg%zu%s", i, member->path);
            used = strlen(known);
        }
    }
    return kt_fail(err, "%.100s has no integer argument '%.100s'%s%s%s", inspector->name.label,
                   name, known[0] ? "; it has" : "", known + (known[0] != 0),
                   has_names ? "" : "; names need its source (--source), or write arg0 and so on");
}

static int search_integer(const struct kt_shape_names *names, const char *name,
                          struct integer *found, struct kt_error *err)
{
    struct kt_inspector *inspector = names->inspector;
    if (find_integer(inspector, name, found))
        return 0;
    if (kt_inspector_load(inspector, KT_INSPECT_CUBIN, err) < 0 ||
        (!inspector->types_loaded &&
         kt_inspector_load_types(inspector, &(struct kt_source_hints){ .source = names->source },
                                 err) < 0))
        return -1;
    if (find_integer(inspector, name, found))
        return 0;
    if (names->code && kt_is_cuda_source(names->code) && !names->source &&
        kt_inspector_load_types(inspector, &(struct kt_source_hints){ .source = names->code },
                                err) < 0)
        return -1;
    return find_integer(inspector, name, found) ? 0 : explain_absence(inspector, name, err);
}

static int read_argument(struct kt_shape_names *names, const char *name, int64_t *value,
                         struct kt_error *err)
{
    const struct kt_operation *launch = &names->inspector->operation;
    uint64_t kernel = kt_hash(launch->kernel, strlen(launch->kernel)) +
                      kt_hash(launch->parameters.items,
                              launch->parameters.count * sizeof(*launch->parameters.items)),
             key = kt_hash(name, strlen(name));
    struct kt_map_entry *entry = kt_map_find(&names->arguments, kernel, key);
    struct integer found;
    if (entry)
        memcpy(&found, &entry->number, sizeof(found));
    else if (search_integer(names, name, &found, err) < 0)
        return -1;
    else if ((entry = kt_map_put(&names->arguments, kernel, key)))
        memcpy(&entry->number, &found, sizeof(found));
    if (kt_type_size(found.type) == sizeof(*value))
        memcpy(value, launch->arguments.items + found.offset, sizeof(*value));
    else
        *value = (int64_t)kt_value_number(found.type, launch->arguments.items + found.offset);
    return 0;
}

static int read_parameter(const char *name, const char *text, int64_t *value, struct kt_error *err)
{
    char *end;
    if (kt_is_word(text, "true") || kt_is_word(text, "false")) {
        *value = kt_is_word(text, "true");
        return 0;
    }
    *value = strtoll(text, &end, 10);
    return end > text && !*end ? 0 : kt_fail(err, "%s is '%s', which is no integer", name, text);
}

static int find_variable(void *context, const char *name, int64_t *value, struct kt_error *err)
{
    struct kt_shape_names *names = context;
    const struct kt_operation *launch = &names->inspector->operation;
    size_t length = strlen(name);
    for (size_t i = 0; names->parameters && i < names->parameters->count; i++) {
        const char *word = names->parameters->items[i];
        if (kt_starts_with(word, name) && word[length] == '=')
            return read_parameter(name, word + length + 1, value, err);
    }
    for (int i = 0; i < 3; i++) {
        const char axis[] = { (char)('x' + i), '\0' };
        *value = *name == 'g' ? launch->grid[i] : launch->block[i];
        if (is_named(name, "gridDim.", axis) || is_named(name, "blockDim.", axis))
            return 0;
    }
    return kt_triton_recorded_value(names->inspector->capture, name, value)
               ? 0
               : read_argument(names, name, value, err);
}

struct kt_variables kt_shape_variables(struct kt_shape_names *names, struct kt_inspector *inspector)
{
    names->inspector = inspector;
    return (struct kt_variables){ find_variable, names };
}

/* Such text is meant as `16x16` or `48K` is, and so gets that grammar's message. */
static bool is_plain(const char *text)
{
    for (const char *part = text; part; part = strchr(part + 1, ',')) {
        const char *start = kt_skip_spaces(part + (*part == ','));
        if (!*part)
            break;
        if (isalpha((unsigned char)*start) || *start == '_' || (*start && strpbrk(start + 1, "-")))
            return false;
    }
    return !strpbrk(text, "+*/%()<>");
}

static int evaluate(enum kt_shape_part part, const char *text, const struct kt_variables *variables,
                    struct kt_shape *shape, struct kt_error *err)
{
    uint32_t *sizes = part == KT_SHAPE_GRID ? shape->grid : shape->block;
    int64_t values[3] = { 1, 1, 1 }, least = part != KT_SHAPE_SHARED;
    size_t count = part == KT_SHAPE_SHARED ? 1 : 3;
    struct kt_error as_plain;
    uint64_t bytes;
    if (part != KT_SHAPE_SHARED && kt_parse_shape(text, sizes, &as_plain) == 0)
        return 0;
    if (part == KT_SHAPE_SHARED && kt_parse_size(text, &bytes, &as_plain) == 0) {
        shape->shared_bytes = (uint32_t)kt_min(bytes, INT32_MAX);
        return 0;
    }
    if (is_plain(text)) {
        *err = as_plain;
        return -1;
    }
    if (kt_expression_evaluate(text, variables, values, count, err) < 0)
        return -1;
    for (size_t i = 0; variables && i < count; i++) {
        if (values[i] < least || values[i] > INT32_MAX)
            return kt_fail(err, "'%.200s' gives %" PRId64, text, values[i]);
        *(part == KT_SHAPE_SHARED ? &shape->shared_bytes : &sizes[i]) = (uint32_t)values[i];
    }
    return 0;
}

int kt_shape_part_check(enum kt_shape_part part, const char *text, struct kt_error *err)
{
    return evaluate(part, text, NULL, &(struct kt_shape){ 0 }, err);
}

static int evaluate_all(const struct kt_shape_rule *rule, const struct kt_variables *variables,
                        struct kt_shape *shape, struct kt_error *err)
{
    for (enum kt_shape_part part = 0; part < KT_SHAPE_PARTS; part++)
        if (rule->parts[part] && evaluate(part, rule->parts[part], variables, shape, err) < 0)
            return kt_error_wrap(err, "--%s", kt_shape_part_names[part]);
    return 0;
}

int kt_shape_rule_check(const struct kt_shape_rule *rule, struct kt_error *err)
{
    return evaluate_all(rule, NULL, &(struct kt_shape){ 0 }, err);
}

int kt_shape_rule_apply(const struct kt_shape_rule *rule, struct kt_shape_names *names,
                        struct kt_inspector *inspector, struct kt_shape *shape,
                        struct kt_error *err)
{
    struct kt_variables variables = kt_shape_variables(names, inspector);
    return evaluate_all(rule, &variables, shape, err);
}

struct probe {
    struct kt_shape_names *names;
    bool has_unknown;
};

static int probe_variable(void *context, const char *name, int64_t *value, struct kt_error *err)
{
    struct probe *probe = context;
    probe->has_unknown = find_variable(probe->names, name, value, err) < 0;
    return probe->has_unknown ? -1 : 0;
}

int kt_shape_rule_check_names(const struct kt_shape_rule *rule, struct kt_shape_names *names,
                              struct kt_inspector *inspector, struct kt_error *err)
{
    struct probe probe = { names, false };
    names->inspector = inspector;
    evaluate_all(rule, &(struct kt_variables){ probe_variable, &probe }, &(struct kt_shape){ 0 },
                 err);
    return probe.has_unknown ? -1 : 0;
}

void kt_shape_write_flags(FILE *out, const struct kt_shape_rule *rule, const struct kt_shape *shape)
{
    for (enum kt_shape_part part = 0; part < KT_SHAPE_SHARED; part++) {
        const uint32_t *sizes = part == KT_SHAPE_GRID ? shape->grid : shape->block;
        if (rule->parts[part])
            fprintf(out, " --%s %u", kt_shape_part_names[part], sizes[0]);
        for (int i = 1; rule->parts[part] && i < 3 && (sizes[i] > 1 || sizes[2] > 1); i++)
            fprintf(out, "x%u", sizes[i]);
    }
    if (rule->parts[KT_SHAPE_SHARED])
        fprintf(out, " --shared %u", shape->shared_bytes);
}

void kt_shape_names_free(struct kt_shape_names *names)
{
    kt_map_clear(&names->arguments);
}
