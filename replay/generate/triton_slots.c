/* Fills the slots of a project's kernel.py and replay.py. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/format/triton_source.h"
#include "replay/generate/slots.h"

void kt_fill_triton_text(FILE *out, const struct kt_project_plan *project)
{
    kt_triton_write_text(out, kt_triton_source_of(project->inspector->capture));
}

static void put_string(FILE *out, const char *text, size_t length)
{
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; length--; c++)
        fprintf(out, *c < ' ' || *c == '"' || *c == '\\' ? "\\x%02x" : "%c", *c);
    fputc('"', out);
}

/* The values are Python, as kernel.py is. */
static void put_settings(FILE *out, const char *key, struct kt_triton_source rest, const char *kind)
{
    struct kt_triton_field field;
    size_t column = (size_t)fprintf(out, "    %s={", key), indent = column;
    for (bool is_first = true; kt_triton_next(&rest, kind, &field); is_first = false) {
        size_t width = (size_t)field.name_length + (size_t)field.value_length + strlen("'': , ");
        bool wraps = !is_first && column + width > 100;
        fprintf(out, "%s%*s", is_first ? "" : wraps ? ",\n" : ", ", wraps ? (int)indent : 0, "");
        put_string(out, field.name, (size_t)field.name_length);
        fprintf(out, ": %.*s", field.value_length, field.value);
        column = (wraps ? indent : column) + width;
    }
    fputs("},\n", out);
}

static void put_fact(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    put_string(out, text, strlen(text));
    fputs(after, out);
}

void kt_fill_triton_settings(FILE *out, const struct kt_project_plan *project)
{
    const struct kt_inspector *inspector = project->inspector;
    const uint32_t *grid = inspector->operation.grid;
    struct kt_triton_source source = kt_triton_source_of(project->inspector->capture);
    struct kt_triton_fact function = kt_triton_about(source, "function"),
                          ptxas = kt_triton_about(source, "ptxas");
    uint64_t scratch = strtoull(kt_triton_about(source, "scratch").text, NULL, 10);
    int64_t blocks_per_program;
    if (!kt_triton_recorded_value(inspector->capture, "num_ctas", &blocks_per_program) ||
        blocks_per_program < 1)
        blocks_per_program = 1;
    if (kt_is_identifier(function.text))
        fprintf(out, "    kernel.%s,\n", function.text);
    else
        put_fact(out, "    getattr(kernel, ", function.text, "),\n");
    fprintf(out, "    grid=(%" PRId64 ", %u, %u),\n", grid[0] / blocks_per_program, grid[1],
            grid[2]);
    put_settings(out, "constexprs", source, "constexpr");
    put_settings(out, "options", source, "option");
    fputs("    # The rest follows from the recorded launch.\n", out);
    put_settings(out, "signature", source, "parameter");
    put_settings(out, "attributes", source, "attribute");
    put_fact(out, "    symbol=", inspector->operation.kernel, ",\n");
    if (scratch)
        fprintf(out, "    scratch=%" PRIu64 ",\n", scratch);
    if (ptxas.text[0])
        put_fact(out, "    ptxas=", ptxas.text, ",\n");
}
