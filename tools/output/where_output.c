#include "tools/output/where_output.h"

#include "common/util/utf8.h"

static void append(struct kt_where_text *out, const char *before, const char *text)
{
    size_t used = strlen(out->text);
    snprintf(out->text + used, sizeof(out->text) - used, "%s%s", before, text);
}

/* Appends one of several parts, with the separator unless it is the first. */
static void append_part(struct kt_where_text *out, const char *separator, const char *before,
                        const char *text)
{
    if (!text || !text[0])
        return;
    append(out, out->text[0] ? separator : "", before);
    append(out, "", text);
}

static void append_step(struct kt_where_text *out, const char *separator, uint32_t step)
{
    char number[16];
    snprintf(number, sizeof(number), "%u", step);
    append_part(out, separator, "step ", step ? number : NULL);
}

/* A frame without debug information has no line, and its file is an executable or a library. */
static void append_frame(struct kt_where_text *out, struct kt_python_frame frame)
{
    char line[16];
    snprintf(line, sizeof(line), ":%u", frame.line);
    append(out, frame.file, frame.line ? line : "");
    append(out, " in ", frame.function);
}

struct kt_where_text kt_where_brief(const struct kt_where *where)
{
    struct kt_where_text out;
    struct kt_python_frame frame = kt_where_line(where);
    out.text[0] = '\0';
    if (frame.file && frame.line)
        snprintf(out.text, sizeof(out.text), "%s:%u", basename(frame.file), frame.line);
    else if (frame.file)
        append(&out, "", frame.function);
    append_step(&out, "  ", where->step);
    append_part(&out, "  ", "", where->scope.module);
    append_part(&out, "  ", "", kt_scope_operator(&where->scope));
    append_part(&out, " ", "", where->scope.pass == KT_PASS_BACKWARD ? "(backward)" : NULL);
    if (where->range_count) {
        append(&out, out.text[0] ? " [" : "[", where->ranges[where->range_count - 1]);
        append(&out, "]", "");
    }
    kt_sanitize(out.text);
    return out;
}

struct kt_where_text kt_where_phrase(const struct kt_where *where)
{
    struct kt_where_text out;
    struct kt_python_frame frame = kt_where_line(where);
    out.text[0] = '\0';
    /* The line of a library is better than none, as for a program that is itself a package. */
    if (!frame.file && where->frame)
        frame = kt_python_frame(where->frames, where->frame);
    if (frame.file) {
        append(&out, "from ", where->scope.pass == KT_PASS_BACKWARD ? "the backward pass of " : "");
        append_frame(&out, frame);
    }
    append_step(&out, ", ", where->step);
    append_part(&out, ", ", "module ", where->scope.module);
    append_part(&out, ", ", "", kt_scope_operator(&where->scope));
    for (size_t i = 0; i < where->range_count; i++)
        append(&out, i ? " > " : out.text[0] ? ", inside " : "inside ", where->ranges[i]);
    kt_sanitize(out.text);
    return out;
}

void kt_where_print(const char *indent, const struct kt_where *where)
{
    struct kt_where_text phrase = kt_where_phrase(where);
    if (phrase.text[0])
        printf("%s%s\n", indent, phrase.text);
}

static void print_list(const char *heading, const char *list)
{
    char item[PATH_MAX];
    fputs(list ? heading : "", stdout);
    while (kt_scope_list_next(&list, item, sizeof(item)))
        printf("  %s\n", kt_sanitize(item));
}

static bool is_python(const struct kt_python_frame *stack, size_t depth)
{
    while (depth--)
        if (kt_ends_with(stack[depth].file, ".py") ||
            strcmp(stack[depth].function, "<module>") == 0)
            return true;
    return false;
}

void kt_where_print_stack(const struct kt_where *where)
{
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    print_list("\ncompiled from\n", where->scope.sources);
    print_list("\noperators, the innermost last\n", where->scope.operators);
    size_t depth = kt_where_stack(where, stack);
    if (depth)
        printf("\n%s stack, the innermost last\n", is_python(stack, depth) ? "Python" : "call");
    while (depth--) {
        struct kt_where_text line;
        line.text[0] = '\0';
        append_frame(&line, stack[depth]);
        printf("  %s\n", kt_sanitize(line.text));
    }
}

static void put_frame(struct kt_json *json, struct kt_python_frame frame)
{
    kt_json_path(json, "file", frame.file);
    kt_json_number_or_null(json, "line", frame.line != 0, frame.line);
    kt_json_string(json, "function", frame.function);
}

static void put_list(struct kt_json *json, const char *key, const char *list)
{
    char item[PATH_MAX];
    kt_json_array(json, key);
    while (kt_scope_list_next(&list, item, sizeof(item)))
        kt_json_string(json, NULL, item);
    kt_json_end(json);
}

void kt_where_json(struct kt_json *json, const struct kt_where *where)
{
    kt_json_object(json, "where");
    put_frame(json, kt_where_line(where));
    kt_json_string(json, "module", where->scope.module);
    kt_json_string(json, "op", kt_scope_operator(&where->scope));
    kt_json_number_or_null(json, "step", where->step != 0, where->step);
    if (where->scope.pass == KT_PASS_UNKNOWN)
        kt_json_string(json, "backward", NULL);
    else
        kt_json_bool(json, "backward", where->scope.pass == KT_PASS_BACKWARD);
    kt_json_array(json, "ranges");
    for (size_t i = 0; i < where->range_count; i++)
        kt_json_string(json, NULL, where->ranges[i]);
    kt_json_end(json);
    kt_json_end(json);
}

void kt_where_json_stack(struct kt_json *json, const struct kt_where *where)
{
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    put_list(json, "operators", where->scope.operators);
    put_list(json, "compiled_from", where->scope.sources);
    kt_json_array(json, "stack");
    for (size_t depth = kt_where_stack(where, stack); depth--;) {
        kt_json_object(json, NULL);
        put_frame(json, stack[depth]);
        kt_json_end(json);
    }
    kt_json_end(json);
}
