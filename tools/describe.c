#include "tools/describe.h"

#include <stdlib.h>
#include <string.h>

void kt_print_tame(const char *text, size_t limit)
{
    char *copy = strndup(text, limit);
    if (copy)
        printf("%s%s", kt_tame(copy), strlen(text) > limit ? "..." : "");
    free(copy);
}

struct kt_shape_text kt_shape_text(const uint32_t shape[3])
{
    struct kt_shape_text out;
    snprintf(out.text, sizeof(out.text),
             shape[2] != 1   ? "%ux%ux%u"
             : shape[1] != 1 ? "%ux%u"
                             : "%u",
             shape[0], shape[1], shape[2]);
    return out;
}

void kt_describe_kernel(struct kt_json *json, const struct kt_name *name)
{
    kt_json_string(json, "kernel", name->bare);
    kt_json_string(json, "signature", name->full);
    kt_json_string(json, "mangled", name->mangled);
}

void kt_describe_launch(struct kt_json *json, const struct kt_process_view *process,
                        const struct kt_trace *trace, const struct kt_launch_row *launch)
{
    char path[PATH_MAX];
    kt_json_string(json, "process", process->name);
    kt_describe_kernel(json, kt_trace_kernel_name(trace, launch->kernel));
    kt_json_string(json, "call", kt_trace_call_name(trace, launch->call.call));
    kt_json_fields(json, &kt_launch_layout, launch, " call kernel argument_offset argument_size ");
    kt_json_string(json, "capture", kt_process_capture(process, launch->id, path) ? path : NULL);
}

void kt_describe_argument(struct kt_json *json, struct kt_argument_type type, const void *bytes,
                          size_t size)
{
    uint64_t address;
    kt_json_string(json, "type", type.text);
    kt_json_hex(json, "bytes", bytes, size);
    if (type.form == KT_FORM_NUMBER)
        kt_json_value(json, "value", type.type, bytes);
    if (type.form == KT_FORM_POINTER)
        kt_json_address(json, "value", *(uint64_t *)memcpy(&address, bytes, sizeof(address)));
}

static void describe_target(struct kt_json *json, const struct kt_capture *capture,
                            ptrdiff_t buffer, uint64_t address)
{
    kt_json_number(json, "buffer", buffer);
    kt_json_number(json, "offset", (int64_t)(address - capture->buffers.items[buffer].address));
}

static void describe_arguments(struct kt_json *json, const struct kt_study *study)
{
    const struct kt_capture *capture = study->capture;
    kt_json_array(json, "arguments");
    for (size_t i = 0; i < capture->parameters.count; i++) {
        struct kt_parameter parameter = capture->parameters.items[i];
        struct kt_argument_type type = kt_signature_captured(&study->name, capture, i);
        kt_json_object(json, NULL);
        kt_describe_argument(json, type, capture->arguments.items + parameter.offset,
                             parameter.size);
        if (type.form == KT_FORM_BYTES)
            kt_json_array(json, "pointers");
        for (size_t at = 0; type.form != KT_FORM_NUMBER && at + sizeof(uint64_t) <= parameter.size;
             at += 4) {
            uint64_t address = kt_argument_word(capture, i, at);
            ptrdiff_t buffer = kt_capture_buffer_at(capture, address);
            if (buffer >= 0 && type.form == KT_FORM_POINTER) {
                describe_target(json, capture, buffer, address);
            } else if (buffer >= 0) {
                kt_json_object(json, NULL);
                kt_json_number(json, "at", (int64_t)at);
                describe_target(json, capture, buffer, address);
                kt_json_end(json);
            }
        }
        if (type.form == KT_FORM_BYTES)
            kt_json_end(json);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static int describe_values(struct kt_json *json, const struct kt_study *study, size_t buffer,
                           enum kt_moment moment, struct kt_progress *progress,
                           struct kt_error *err)
{
    const char *key = moment == KT_BEFORE ? "before" : "after";
    struct kt_blob blob = kt_capture_memory(study->capture, buffer, moment);
    enum kt_type type = study->types[buffer];
    if (!blob.digests) {
        kt_json_string(json, key, NULL);
        return 0;
    }
    unsigned char *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    kt_json_array(json, key);
    for (uint64_t i = 0; status == 0 && i < kt_chunk_count(blob.size) && !ferror(json->out); i++) {
        uint64_t length = kt_chunk_length(blob.size, i);
        status = kt_capture_file_read(study->file, &blob, i * KT_CHUNK_SIZE, chunk, length, err);
        for (uint64_t at = 0; status == 0 && at < length; at += kt_type_size(type))
            kt_json_value(json, NULL, type, chunk + at);
        kt_progress_add(progress, length);
    }
    kt_json_end(json);
    free(chunk);
    return status;
}

static int describe_buffers(struct kt_json *json, const struct kt_study *study, bool values,
                            struct kt_error *err)
{
    const struct kt_capture *capture = study->capture;
    uint64_t total = 0;
    int status = 0;
    KT_EACH (buffer, capture->buffers)
        total += buffer->size * (buffer->after == KT_ABSENT ? 1 : 2);
    struct kt_progress progress = kt_progress_begin("exporting", total);
    kt_json_array(json, "buffers");
    for (size_t i = 0; status == 0 && i < capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &capture->buffers.items[i];
        kt_json_object(json, NULL);
        kt_json_fields(json, &kt_buffer_layout, buffer, " before after name points_to_variables ");
        kt_json_string(json, "name", buffer->name < 0 ? NULL : capture->names.items[buffer->name]);
        kt_json_string(json, "type", kt_type_name(study->types[i]));
        if (buffer->after == KT_ABSENT)
            kt_json_string(json, "changed_bytes", NULL);
        else
            kt_json_number(json, "changed_bytes", (int64_t)study->changes[i].bytes);
        if (values && (status = describe_values(json, study, i, KT_BEFORE, &progress, err)) == 0)
            status = describe_values(json, study, i, KT_AFTER, &progress, err);
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_progress_end(&progress);
    return status;
}

int kt_describe_capture(struct kt_json *json, const struct kt_study *study, bool values,
                        struct kt_error *err)
{
    static const char *const plain[] = { "gaps", "launch_attributes", "function_attributes",
                                         "arrays", "textures" };
    const struct kt_capture *capture = study->capture;
    kt_json_object(json, NULL);
    kt_describe_kernel(json, &study->name);
    kt_json_fields(json, &kt_capture_info_layout, &capture->info, " chunk_size ");
    if (study->no_output[0])
        kt_json_string(json, "changed_bytes", NULL);
    else
        kt_json_number(json, "changed_bytes", (int64_t)study->changed_bytes);
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++)
        for (size_t p = 0; p < KT_COUNT(plain); p++) {
            struct kt_any_array rows = kt_section_rows(capture, s);
            if (strcmp(s->name, plain[p]) != 0)
                continue;
            kt_json_array(json, s->name);
            for (size_t i = 0; i < rows.count; i++) {
                kt_json_object(json, NULL);
                kt_json_fields(json, s->layout, (char *)rows.items + i * s->layout->size, "");
                kt_json_end(json);
            }
            kt_json_end(json);
        }
    describe_arguments(json, study);
    int status = describe_buffers(json, study, values, err);
    kt_json_end(json);
    return status;
}
