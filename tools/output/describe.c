#include "tools/output/describe.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/utf8.h"
#include "tools/output/tensor_output.h"
#include "tools/output/where_output.h"

void kt_print_sanitized(const char *text, size_t limit)
{
    char *copy = strndup(text, limit);
    if (copy)
        printf("%s%s", kt_sanitize(copy), strlen(text) > limit ? "..." : "");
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
    kt_json_string(json, "label", name->label);
    kt_json_string(json, "signature", name->full);
    kt_json_string(json, "mangled", name->mangled);
}

void kt_describe_launch(struct kt_json *json, const struct kt_process_view *process,
                        struct kt_trace *trace, const struct kt_launch_row *launch)
{
    char path[PATH_MAX];
    kt_json_string(json, "process", process->name);
    kt_describe_kernel(json, kt_trace_kernel_name(trace, launch->kernel));
    kt_where_json(json, kt_launch_where(trace, launch));
    kt_json_string(json, "call", kt_trace_call_name(trace, launch->call.call));
    kt_json_fields(json, &kt_launch_layout, launch, " call kernel argument_offset argument_size ");
    kt_json_path(json, "capture", kt_process_capture(process, launch->id, path) ? path : NULL);
}

void kt_describe_launch_without_row(struct kt_json *json, const struct kt_process_view *process,
                                    const struct kt_name *name, const struct kt_launch_row *launch)
{
    static const char *const unknown[] = { "call",   "status",  "correlation", "thread",
                                           "stream", "context", "device",      "cluster" };
    char path[PATH_MAX];
    kt_json_string(json, "process", process->name);
    kt_describe_kernel(json, name);
    for (size_t i = 0; i < KT_COUNT(unknown); i++)
        kt_json_string(json, unknown[i], NULL);
    kt_json_fields(json, &kt_launch_layout, launch,
                   " call status correlation thread stream context device cluster kernel "
                   "argument_offset argument_size ");
    kt_json_path(json, "capture", kt_process_capture(process, launch->id, path) ? path : NULL);
}

static void describe_argument(struct kt_json *json, struct kt_argument_type type, const void *bytes,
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

int kt_describe_traced_arguments(struct kt_json *json, struct kt_trace *trace,
                                 const struct kt_launch_row *launch, struct kt_error *err)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    struct kt_traced_argument argument;
    uint32_t count = 0;
    if (kt_trace_arguments(trace, launch, bytes, err) < 0)
        return -1;
    kt_json_array(json, "arguments");
    for (; kt_traced_argument(trace, launch, count, &argument); count++) {
        kt_json_object(json, NULL);
        describe_argument(json, argument.type, bytes + argument.offset, argument.size);
        kt_json_end(json);
    }
    kt_json_end(json);
    return (int)count;
}

static void describe_target(struct kt_json *json, const struct kt_inspector *inspector,
                            ptrdiff_t buffer, uint64_t address)
{
    const struct kt_capture *capture = inspector->capture;
    const struct kt_tensor_row *tensor = kt_inspector_tensor_at(inspector, address);
    if (inspector->operation.tensors.count)
        kt_json_string(json, "tensor", tensor ? tensor->name : NULL);
    kt_json_number(json, "buffer", buffer);
    kt_json_number(json, "offset", (int64_t)(address - capture->buffers.items[buffer].address));
}

static void describe_declared(struct kt_json *json, const struct kt_inspector *inspector,
                              size_t index)
{
    const struct kt_capture *capture = inspector->capture;
    const struct kt_declared *declared = &inspector->declaration.parameters.items[index];
    const unsigned char *bytes =
        inspector->operation.arguments.items + inspector->operation.parameters.items[index].offset;
    kt_json_string(json, "name", declared->name);
    kt_json_array(json, "fields");
    KT_EACH (member, declared->members) {
        uint64_t address = member->form == KT_FORM_POINTER
                               ? kt_argument_word(&inspector->operation, index, member->offset)
                               : 0;
        kt_json_object(json, NULL);
        kt_json_string(json, "path", member->path);
        kt_json_number(json, "at", (int64_t)member->offset);
        kt_json_string(json, "type", member->known ? kt_type_name(member->type) : NULL);
        if (member->form == KT_FORM_POINTER)
            kt_json_address(json, "address", address);
        else if (!member->length)
            kt_json_value(json, "value", member->type, bytes + member->offset);
        if (address && kt_capture_buffer_at(capture, address) >= 0)
            describe_target(json, inspector, kt_capture_buffer_at(capture, address), address);
        if (member->length) {
            kt_json_array(json, "values");
            for (uint64_t i = 0; i < member->length; i++)
                kt_json_value(json, NULL, member->type,
                              bytes + member->offset + i * kt_type_size(member->type));
            kt_json_end(json);
        }
        kt_json_end(json);
    }
    kt_json_end(json);
}

static void describe_arguments(struct kt_json *json, const struct kt_inspector *inspector)
{
    const struct kt_capture *capture = inspector->capture;
    kt_json_array(json, "arguments");
    for (size_t i = 0; i < inspector->operation.parameters.count; i++) {
        struct kt_parameter parameter = inspector->operation.parameters.items[i];
        struct kt_argument_type type =
            kt_signature_captured(&inspector->name, capture, &inspector->operation, i);
        kt_json_object(json, NULL);
        describe_argument(json, type, inspector->operation.arguments.items + parameter.offset,
                          parameter.size);
        describe_declared(json, inspector, i);
        if (type.form == KT_FORM_BYTES)
            kt_json_array(json, "pointers");
        for (size_t at = 0; type.form != KT_FORM_NUMBER && at + sizeof(uint64_t) <= parameter.size;
             at += 4) {
            uint64_t address = kt_argument_word(&inspector->operation, i, at);
            ptrdiff_t buffer = kt_capture_buffer_at(capture, address);
            if (buffer >= 0 && type.form == KT_FORM_POINTER) {
                describe_target(json, inspector, buffer, address);
            } else if (buffer >= 0) {
                kt_json_object(json, NULL);
                kt_json_number(json, "at", (int64_t)at);
                describe_target(json, inspector, buffer, address);
                kt_json_end(json);
            }
        }
        if (type.form == KT_FORM_BYTES)
            kt_json_end(json);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static bool put_elements(void *opaque, enum kt_type type, const unsigned char *elements,
                         size_t count)
{
    struct kt_json *json = opaque;
    for (size_t i = 0; i < count; i++)
        kt_json_value(json, NULL, type, elements + i * kt_type_size(type));
    return !ferror(json->out);
}

static int describe_values(struct kt_json *json, const struct kt_inspector *inspector,
                           const struct kt_tensor *tensor, struct kt_error *err)
{
    int status = 0;
    for (enum kt_phase phase = KT_BEFORE; status == 0 && phase <= KT_AFTER; phase++) {
        if (!kt_tensor_exists(inspector, tensor, phase)) {
            kt_json_string(json, kt_phase_name(phase), NULL);
            continue;
        }
        kt_json_array(json, kt_phase_name(phase));
        status = kt_tensor_visit(inspector, tensor, phase, put_elements, json, err);
        kt_json_end(json);
    }
    return status;
}

static int describe_statistics(struct kt_json *json, const struct kt_inspector *inspector,
                               const struct kt_tensor *tensor, struct kt_error *err)
{
    struct kt_statistics s;
    kt_json_object(json, "statistics");
    for (enum kt_phase phase = KT_BEFORE;
         phase <= KT_AFTER && kt_tensor_exists(inspector, tensor, phase); phase++) {
        if (kt_tensor_statistics(inspector, tensor, phase, &s, err) < 0)
            return -1;
        kt_statistics_json(json, phase, &s, tensor->view.type);
    }
    kt_json_end(json);
    return 0;
}

static int describe_views(struct kt_json *json, const struct kt_inspector *inspector,
                          const struct kt_tensors *tensors, bool values, struct kt_error *err)
{
    kt_json_array(json, "views");
    KT_EACH (tensor, *tensors) {
        struct kt_change change;
        if (kt_inspector_change(inspector, &tensor->view, &change, err) < 0)
            return -1;
        kt_json_object(json, NULL);
        kt_json_string(json, "name", tensor->name);
        kt_json_string(json, "type", kt_type_name(tensor->view.type));
        kt_json_array(json, "shape");
        for (size_t i = 0; i < tensor->rank; i++)
            kt_json_number(json, NULL, (int64_t)tensor->shape[i]);
        kt_json_end(json);
        kt_json_number(json, "buffer", (int64_t)tensor->view.region);
        kt_json_number(json, "offset", (int64_t)tensor->view.offset);
        kt_json_number_or_null(json, "changed_bytes", !inspector->no_output[0], change.bytes);
        if ((values ? describe_values : describe_statistics)(json, inspector, tensor, err) < 0)
            return -1;
        kt_json_end(json);
    }
    kt_json_end(json);
    return 0;
}

static int describe_buffers(struct kt_json *json, const struct kt_inspector *inspector, bool values,
                            struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    kt_json_array(json, "buffers");
    for (size_t i = 0; i < capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &capture->buffers.items[i];
        struct kt_tensor whole =
            (values ? kt_tensor_of_buffer : kt_tensor_as_declared)(inspector, i);
        kt_json_object(json, NULL);
        kt_json_fields(json, &kt_buffer_layout, buffer, " before after name points_to_variables ");
        kt_json_string(json, "name", buffer->name < 0 ? NULL : capture->names.items[buffer->name]);
        kt_json_string(json, "type", kt_type_name(inspector->types[i]));
        kt_json_string(json, "declared_type", kt_type_name(inspector->declared_types[i]));
        kt_json_number(json, "dropped_bytes",
                       (int64_t)kt_blob_dropped_size(kt_capture_memory(capture, i, KT_BEFORE)));
        kt_json_string(json, "label", inspector->labels[i]);
        kt_json_number_or_null(json, "changed_bytes", buffer->after != KT_ABSENT,
                               inspector->changes[i].bytes);
        if (values
                ? describe_values(json, inspector, &whole, err) < 0
                : whole.view.type != KT_U8 && describe_statistics(json, inspector, &whole, err) < 0)
            return -1;
        kt_json_end(json);
    }
    kt_json_end(json);
    return 0;
}

int kt_describe_capture(struct kt_json *json, const struct kt_inspector *inspector,
                        const struct kt_tensors *tensors, bool values, struct kt_error *err)
{
    static const char *const plain[] = {
        "gaps", "launch_attributes", "function_attributes", "limits", "arrays", "textures"
    };
    const struct kt_capture *capture = inspector->capture;
    kt_describe_kernel(json, &inspector->name);
    kt_where_json(json, &inspector->stored.where);
    kt_where_json_stack(json, &inspector->stored.where);
    kt_json_fields(json, &kt_capture_info_layout, &capture->info, " chunk_size ");
    kt_json_number_or_null(json, "changed_bytes", !inspector->no_output[0],
                           inspector->changed_bytes);
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++)
        for (size_t p = 0; p < KT_COUNT(plain); p++) {
            struct kt_any_array rows = kt_section_rows(capture, s);
            if (strcmp(s->name, plain[p]) == 0)
                kt_json_rows(json, s->name, s->layout, rows.items, rows.count);
        }
    if (inspector->has_finding) {
        kt_json_object(json, "finding");
        kt_json_fields(json, &kt_finding_layout, &inspector->finding, "");
        kt_json_end(json);
    }
    kt_json_array(json, "notes");
    for (size_t i = 0; i < inspector->overlaps.count; i++)
        kt_json_string(json, NULL, kt_overlap_text(&inspector->overlaps.items[i]).text);
    kt_json_end(json);
    describe_arguments(json, inspector);
    if (kt_tensors_json(json, inspector, values && !tensors->count, err) < 0 ||
        describe_buffers(json, inspector, values && !tensors->count, err) < 0)
        return -1;
    return describe_views(json, inspector, tensors, values, err);
}

void kt_describe_difference(struct kt_json *json, const char *key, const struct kt_difference *d,
                            const struct kt_tensor_place *place)
{
    kt_json_object(json, key);
    kt_json_number(json, "buffer", (int64_t)d->region);
    kt_json_number(json, "offset", (int64_t)d->offset);
    kt_json_number(json, "bytes", (int64_t)d->bytes);
    kt_json_string(json, "type", kt_type_name(d->type));
    kt_json_value(json, "expected", d->type, d->expected);
    kt_json_value(json, "got", d->type, d->got);
    kt_tensor_place_json(json, place);
    kt_json_end(json);
}

static void put_timing(struct kt_json *json, const char *key, const struct kt_timing *timing)
{
    if (!timing->samples)
        return;
    kt_json_object(json, key);
    kt_json_number(json, "samples", timing->samples);
    kt_json_value(json, "median_us", KT_F32, &(float){ (float)timing->median });
    kt_json_value(json, "lower_quartile_us", KT_F32, &(float){ (float)timing->lower });
    kt_json_value(json, "upper_quartile_us", KT_F32, &(float){ (float)timing->upper });
    kt_json_end(json);
}

void kt_describe_report(struct kt_json *json, const struct kt_report *report)
{
    kt_json_string(json, "verdict", kt_verdict_name(report->verdict));
    kt_json_string(json, "reason", report->reason[0] ? report->reason : NULL);
    kt_json_number(json, "error", report->error);
    kt_json_number(json, "compared_bytes", (int64_t)report->memory.compared_bytes);
    kt_json_number(json, "differing_bytes", (int64_t)report->memory.differing_bytes);
    kt_json_number(json, "moved_buffers", (int64_t)report->moved_regions);
    kt_json_number(json, "patched_pointers", (int64_t)report->patches);
    kt_json_array(json, "differences");
    for (size_t i = 0; i < kt_comparison_shown(&report->memory); i++)
        kt_describe_difference(json, NULL, &report->memory.differences[i], &report->places[i]);
    kt_json_end(json);
    kt_json_array(json, "differing_tensors");
    for (size_t i = 0; i < KT_TENSORS_KEPT && report->memory.tensors[i].bytes; i++) {
        kt_json_object(json, NULL);
        kt_json_string(json, "name", report->memory.tensors[i].name);
        kt_json_number(json, "bytes", (int64_t)report->memory.tensors[i].bytes);
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_json_number_or_null(json, "bytes_outside_tensors", report->knows_tensors,
                           report->memory.differing_bytes - report->memory.bytes_in_tensors);
    kt_json_number(json, "poisoned_bytes", (int64_t)report->challenge.poisoned_bytes);
    kt_json_string(json, "not_poisoned",
                   report->challenge.no_poison[0] ? report->challenge.no_poison : NULL);
    kt_json_number(json, "perturbed_bytes", (int64_t)report->challenge.perturbed_bytes);
    kt_json_number(json, "runs", (int64_t)report->runs);
    kt_json_number(json, "distinct_outputs", (int64_t)report->distinct_outputs);
    if (report->memory.largest.bytes) {
        kt_json_value(json, "largest_error", KT_F64, &report->memory.largest_error);
        kt_describe_difference(json, "largest_error_at", &report->memory.largest,
                               &report->largest_place);
    }
    put_timing(json, "time", &report->time);
    put_timing(json, "recorded_time", &report->recorded_time);
}
