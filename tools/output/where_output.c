#include "tools/output/where_output.h"

#include "common/util/utf8.h"

static void append(struct kt_where_text *out, const char *before, const char *text)
{
    size_t used = strlen(out->text);
    snprintf(out->text + used, sizeof(out->text) - used, "%s%s", before, text);
}

struct kt_where_text kt_where_brief(const struct kt_where *where)
{
    struct kt_where_text out;
    struct kt_python_frame frame = kt_where_line(where);
    out.text[0] = '\0';
    if (frame.file)
        snprintf(out.text, sizeof(out.text), "%s:%u", basename(frame.file), frame.line);
    if (where->range_count) {
        append(&out, frame.file ? " [" : "[", where->ranges[where->range_count - 1]);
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
    if (frame.file)
        snprintf(out.text, sizeof(out.text), "from %s:%u in %s", frame.file, frame.line,
                 frame.function);
    for (size_t i = 0; i < where->range_count; i++)
        append(&out, i ? " > " : frame.file ? ", inside " : "inside ", where->ranges[i]);
    kt_sanitize(out.text);
    return out;
}

void kt_where_print(const char *indent, const struct kt_where *where)
{
    struct kt_where_text phrase = kt_where_phrase(where);
    if (phrase.text[0])
        printf("%s%s\n", indent, phrase.text);
}

void kt_where_print_stack(const struct kt_where *where)
{
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    fputs(where->frame ? "\nPython stack, the innermost last\n" : "", stdout);
    for (size_t depth = kt_where_stack(where, stack); depth--;) {
        struct kt_where_text line;
        snprintf(line.text, sizeof(line.text), "%s:%u in %s", stack[depth].file, stack[depth].line,
                 stack[depth].function);
        printf("  %s\n", kt_sanitize(line.text));
    }
}

static void put_frame(struct kt_json *json, struct kt_python_frame frame)
{
    kt_json_path(json, "file", frame.file);
    if (frame.line)
        kt_json_number(json, "line", frame.line);
    else
        kt_json_string(json, "line", NULL);
    kt_json_string(json, "function", frame.function);
}

void kt_where_json(struct kt_json *json, const struct kt_where *where)
{
    /* Only a framework could tell these. */
    static const char *const unknown[] = { "module", "op", "step", "backward" };
    kt_json_object(json, "where");
    put_frame(json, kt_where_line(where));
    for (size_t i = 0; i < KT_COUNT(unknown); i++)
        kt_json_string(json, unknown[i], NULL);
    kt_json_array(json, "ranges");
    for (size_t i = 0; i < where->range_count; i++)
        kt_json_string(json, NULL, where->ranges[i]);
    kt_json_end(json);
    kt_json_end(json);
}

void kt_where_json_stack(struct kt_json *json, const struct kt_where *where)
{
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    kt_json_array(json, "stack");
    for (size_t depth = kt_where_stack(where, stack); depth--;) {
        kt_json_object(json, NULL);
        put_frame(json, stack[depth]);
        kt_json_end(json);
    }
    kt_json_end(json);
}
