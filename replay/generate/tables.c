/* Fills the slots of a project's capture.h: the tables that describe the captured launch and its
 * memory. */
#include <ctype.h>
#include <inttypes.h>

#include "common/cuda/driver.h"
#include "replay/generate/slots.h"
#include "replay/project/data.h"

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

static void put_words(FILE *out, const uint32_t *words, size_t count)
{
    while (count > 1 && !words[count - 1])
        count--;
    fputs("{", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, words[i] > 0xffff ? "%s 0x%x" : "%s %u", i ? "," : "", words[i]);
    fputs(" }", out);
}

static void put_constant(FILE *out, const char *prefix, const char *name)
{
    fputs(prefix, out);
    for (const char *c = name; *c; c++)
        fputc(toupper((unsigned char)*c), out);
}

static void put_type(FILE *out, enum kt_type type)
{
    put_constant(out, "KT_", kt_type_name(type));
}

static void put_dimensions(FILE *out, const uint64_t *numbers, size_t count)
{
    fputc('{', out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%" PRIu64, i ? ", " : "", numbers[i]);
    fputc('}', out);
}

static void put_region(FILE *out, const struct kt_region *region)
{
    static const char *const flags[] = { "KT_REGION_AS_LOADED", "KT_REGION_POINTS_TO_VARIABLES",
                                         "KT_REGION_ARRAY", "KT_REGION_UNUSED",
                                         "KT_REGION_CHANGED" };
    const char *texts[] = { region->before, region->after, region->variable };
    fprintf(out, "    { 0x%" PRIx64 ", %" PRIu64 ", ", region->address, region->size);
    put_type(out, region->type);
    for (size_t i = 0; i < KT_COUNT(texts); i++) {
        fputs(", ", out);
        put_string(out, texts[i]);
    }
    for (size_t bit = 0, shown = 0; bit < KT_COUNT(flags); bit++)
        if (region->flags >> bit & 1)
            fprintf(out, "%s%s", shown++ ? " | " : ", ", flags[bit]);
    fputs(region->flags ? ", " : ", 0, ", out);
    put_string(out, region->label);
    fputs(" },", out);
}

void kt_fill_buffers(FILE *out, const struct kt_project_plan *project)
{
    if (!project->plan.replay.region_count) {
        fputs("// This launch reaches no memory.", out);
        return;
    }
    fputs("static const kt_region buffers[] = {\n", out);
    for (size_t i = 0; i < project->plan.replay.region_count; i++) {
        put_region(out, &project->plan.regions[i]);
        fprintf(out, " // %zu\n", i);
    }
    fputs("};", out);
}

static size_t setting_count(const struct kt_replay_operation *launch)
{
    size_t count = 0;
    for (size_t i = 0; i < launch->function_attribute_count; i++)
        count += kt_is_function_setting(launch->function_attributes[i].id);
    return count;
}

static void put_id(FILE *out, const char *prefix, const char *name, uint32_t id)
{
    if (name)
        fprintf(out, "    { %s%s, ", prefix, name);
    else
        fprintf(out, "    { %u, ", id);
}

static void put_attributes(FILE *out, const struct kt_replay_operation *r)
{
    if (setting_count(r))
        fputs("\nstatic const kt_function_attribute function_attributes[] = {\n", out);
    for (size_t i = 0; i < r->function_attribute_count; i++) {
        struct kt_function_attribute a = r->function_attributes[i];
        if (!kt_is_function_setting(a.id))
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

/* Writes any table as an array of initialisers, with the fields that its layout describes. */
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
            const void *value = (const char *)rows + i * layout->size + field->offset;
            fputs(field == layout->fields ? "    { " : ", ", out);
            if (field->size > kt_field_unit(field))
                put_words(out, value, field->size / sizeof(uint32_t));
            else if (field->size == sizeof(uint64_t))
                fprintf(out, field->type == KT_FIELD_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
                        *(const uint64_t *)value);
            else
                fputs(kt_value_text(field->type == KT_FIELD_I32 ? KT_I32 : KT_U32, value).text,
                      out);
        }
        fputs(" },\n", out);
    }
    fputs("};\n", out);
}

static void put_arguments(FILE *out, const struct kt_replay_operation *r)
{
    if (r->argument_count)
        fputs("\n// For kt::recorded().\nstatic const kt_argument arguments[] = {\n", out);
    for (size_t i = 0; i < r->argument_count; i++) {
        fputs("    { \"", out);
        for (size_t at = 0; at < r->arguments[i].size; at++)
            fprintf(out, "%s\\x%02x", at && at % 24 == 0 ? "\"\n      \"" : "",
                    ((const unsigned char *)r->arguments[i].value)[at]);
        fprintf(out, "\", %zu },\n", r->arguments[i].size);
    }
    fputs(r->argument_count ? "};\n" : "", out);
}

static void put_views(FILE *out, const struct kt_tensors *views)
{
    if (views->count)
        fputs("\n// Buffer, offset, count and type, for reports and tolerances.\nstatic const "
              "kt_view views[] = {\n",
              out);
    KT_EACH (tensor, *views) {
        fprintf(out, "    { %zu, %" PRIu64 ", %" PRIu64 ", ", tensor->view.region,
                tensor->view.offset, tensor->view.count);
        put_type(out, tensor->view.type);
        fputs(" },\n", out);
    }
    fputs(views->count ? "};\n" : "", out);
}

static void put_tensors(FILE *out, const struct kt_replay *replay)
{
    if (replay->tensor_count)
        fputs(
            "\n// The framework's tensors: address; the storage's address and size; shape, strides "
            "and rank;\n// element size; role; the argument and the offset of its pointer; type "
            "and name.\nstatic const kt_tensor_row tensors[] = {\n",
            out);
    for (size_t i = 0; i < replay->tensor_count; i++) {
        const struct kt_tensor_row *t = &replay->tensors[i];
        fprintf(out, "    { 0x%" PRIx64 ", 0x%" PRIx64 ", %" PRIu64 ", ", t->address, t->storage,
                t->storage_size);
        put_dimensions(out, t->shape, t->rank);
        fputs(", ", out);
        put_dimensions(out, t->strides, t->rank);
        fprintf(out, ", %u, %u, ", t->rank, t->element_size);
        put_constant(out, "KT_ROLE_", kt_role_names.items[t->role]);
        fprintf(out, ", %u, %u, ", t->argument, t->argument_offset);
        put_string(out, t->dtype);
        fputs(", ", out);
        put_string(out, t->name);
        fputs(" },\n", out);
    }
    fputs(replay->tensor_count ? "};\n" : "", out);
}

static void put_inputs(FILE *out, const struct kt_project_plan *project)
{
    if (project->inputs.count)
        fputs("\n// Each key of " KT_INPUTS_FILE
              ": its type; the argument or buffer, and the offset in it; its shape;\n"
              "// a checksum of the application's values; and any strides.\nstatic const kt_input "
              "inputs[] = {\n",
              out);
    KT_EACH (input, project->inputs) {
        fprintf(out, "    { \"%s\", ", input->key);
        put_type(out, input->type);
        fprintf(out, ", KT_IN_%s, %zu, %" PRIu64 ", ",
                input->holder == KT_IN_BUFFER ? "BUFFER" : "ARGUMENT", input->index, input->offset);
        put_dimensions(out, input->shape, kt_input_rank(input));
        fprintf(out, ", 0x%" PRIx64 ", ", input->checksum);
        put_dimensions(out, input->strides, kt_input_has_strides(input) ? kt_input_rank(input) : 0);
        fputs(" },\n", out);
    }
    fputs(project->inputs.count ? "};\n" : "", out);
}

void kt_fill_tables(FILE *out, const struct kt_project_plan *project)
{
    const struct kt_replay *r = &project->plan.replay;
    put_arguments(out, project->plan.operations);
    put_views(out, project->views);
    put_tensors(out, r);
    put_inputs(out, project);
    put_attributes(out, project->plan.operations);
    put_table(out, "kt_limit limits", &kt_limit_layout, r->limits, r->limit_count);
    put_table(out, "kt_code_pointer code_pointers", &kt_code_pointer_layout, r->code_pointers,
              r->code_pointer_count);
    put_table(out, "kt_array_row arrays", &kt_array_layout, r->arrays, r->array_count);
    put_table(out, "kt_texture_row textures", &kt_texture_layout, r->textures, r->texture_count);
}

static void put_text_setting(FILE *out, const char *member, const char *text)
{
    if (!text)
        return;
    fprintf(out, "    %s = ", member);
    put_string(out, text);
    fputs(";\n", out);
}

void kt_fill_settings(FILE *out, const struct kt_project_plan *project)
{
    const struct kt_replay *r = &project->plan.replay;
    const struct kt_replay_operation *launch = project->plan.operations;
    const struct {
        const char *member, *array;
        size_t count;
    } tables[] = {
        { "launch.argument", "arguments", launch->argument_count },
        { "replay.region", "buffers", r->region_count },
        { "replay.tensor", "tensors", r->tensor_count },
        { "project.view", "views", project->views->count },
        { "launch.function_attribute", "function_attributes", setting_count(launch) },
        { "launch.launch_attribute", "launch_attributes", launch->launch_attribute_count },
        { "replay.limit", "limits", r->limit_count },
        { "replay.code_pointer", "code_pointers", r->code_pointer_count },
        { "replay.array", "arrays", r->array_count },
        { "replay.texture", "textures", r->texture_count },
        { "project.input", "inputs", project->inputs.count },
    };
    put_text_setting(out, "launch.kernel", launch->kernel);
    fprintf(out, "    launch.shape = { { %u, %u, %u }, { %u, %u, %u }, %u };\n",
            launch->shape.grid[0], launch->shape.grid[1], launch->shape.grid[2],
            launch->shape.block[0], launch->shape.block[1], launch->shape.block[2],
            launch->shape.shared_bytes);
    fprintf(out, "    replay.compute_capability = %u;\n", r->compute_capability);
    if (r->uses_heap)
        fputs("    replay.uses_heap = true;\n", out);
    if (r->sets_conditions)
        fputs("    replay.sets_conditions = true;\n", out);
    for (size_t i = 0; i < KT_COUNT(tables); i++)
        if (tables[i].count)
            fprintf(out, "    %ss = %s;\n    %s_count = KT_COUNT(%s);\n", tables[i].member,
                    tables[i].array, tables[i].member, tables[i].array);
    fprintf(out,
            "\n    // What the application's launch did.\n    project.changed_bytes = %" PRIu64
            ";\n",
            project->inspector->changed_bytes);
    fprintf(out, "    project.data_checksum = 0x%" PRIx64 ";\n", project->data_checksum);
    if (r->error)
        fprintf(out, "    replay.error = %d;\n", r->error);
    put_text_setting(out, "replay.no_output", r->no_output);
    put_text_setting(out, "replay.inconclusive_reason", r->inconclusive_reason);
    put_text_setting(out, "replay.fault_excuse", r->fault_excuse);
}
