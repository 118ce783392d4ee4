#include "tools/output/triton_output.h"

#include <stdlib.h>

#include "common/format/triton_source.h"
#include "tools/output/describe.h"

#define VALUE_SHOWN 60

static void print_part(const char *text, int length, size_t limit)
{
    char *copy = strndup(text, (size_t)length);
    kt_print_sanitized(copy ? copy : "", limit);
    free(copy);
}

static void print_settings(struct kt_triton_source rest, const char *kind, bool all)
{
    struct kt_triton_field field;
    size_t count = 0;
    for (; kt_triton_next(&rest, kind, &field); count++) {
        if (count)
            fputs(", ", stdout);
        else
            printf("  %ss: ", kind);
        print_part(field.name, field.name_length, SIZE_MAX);
        putchar('=');
        print_part(field.value, field.value_length, all ? SIZE_MAX : VALUE_SHOWN);
    }
    fputs(count ? "\n" : "", stdout);
}

void kt_triton_print(const struct kt_capture *capture, bool all)
{
    struct kt_triton_source source = kt_triton_source_of(capture);
    struct kt_triton_field line;
    if (!source.size)
        return;
    fputs("\nTriton source\n  ", stdout);
    if (!kt_triton_has_text(source)) {
        kt_print_sanitized(kt_triton_about(source, "lack").text, SIZE_MAX);
        putchar('\n');
        return;
    }
    fputs("it is in the capture, from ", stdout);
    kt_print_sanitized(kt_triton_about(source, "file").text, SIZE_MAX);
    putchar(':');
    kt_print_sanitized(kt_triton_about(source, "line").text, SIZE_MAX);
    fputs(", for Triton ", stdout);
    kt_print_sanitized(kt_triton_about(source, "triton").text, SIZE_MAX);
    putchar('\n');
    print_settings(source, "constexpr", all);
    print_settings(source, "option", all);
    for (bool follows_text = true; all && kt_triton_next(&source, "line", &line);
         follows_text = line.value_length > 0) {
        fputs(line.value_length ? "    " : "", stdout);
        print_part(line.value, line.value_length, SIZE_MAX);
        fputs(line.value_length || follows_text ? "\n" : "", stdout);
    }
}

static void describe_settings(struct kt_json *json, const char *key, struct kt_triton_source rest,
                              const char *kind)
{
    struct kt_triton_field field;
    kt_json_array(json, key);
    while (kt_triton_next(&rest, kind, &field)) {
        char *name = strndup(field.name, (size_t)field.name_length);
        char *value = strndup(field.value, (size_t)field.value_length);
        kt_json_object(json, NULL);
        kt_json_string(json, "name", name);
        kt_json_string(json, "value", value);
        kt_json_end(json);
        free(name);
        free(value);
    }
    kt_json_end(json);
}

static void describe_text(struct kt_json *json, struct kt_triton_source source)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out) {
        kt_triton_write_text(out, source);
        fclose(out);
    }
    kt_json_string(json, "source", size ? text : NULL);
    free(text);
}

void kt_triton_json(struct kt_json *json, const struct kt_capture *capture)
{
    static const struct {
        const char *key, *fact;
    } facts[] = {
        { "version", "triton" }, { "function", "function" }, { "file", "file" }, { "lack", "lack" }
    };
    struct kt_triton_source source = kt_triton_source_of(capture);
    if (!source.size) {
        kt_json_string(json, "triton", NULL);
        return;
    }
    kt_json_object(json, "triton");
    for (size_t i = 0; i < KT_COUNT(facts); i++) {
        struct kt_triton_fact fact = kt_triton_about(source, facts[i].fact);
        kt_json_string(json, facts[i].key, fact.text[0] ? fact.text : NULL);
    }
    describe_settings(json, "constexprs", source, "constexpr");
    describe_settings(json, "options", source, "option");
    describe_text(json, source);
    kt_json_end(json);
}
