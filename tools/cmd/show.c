/* ktrace show: prints a capture for people, or as JSON. Text from the capture is sanitized,
 * because it may be a stranger's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/cuda_arrays.h"
#include "replay/source/load_types.h"
#include "replay/worker/check_target.h"
#include "tools/cmd/command.h"
#include "tools/cmd/open_capture.h"
#include "tools/output/access_output.h"
#include "tools/output/describe.h"
#include "tools/output/recording_output.h"
#include "tools/output/tensor_output.h"
#include "tools/output/triton_output.h"
#include "tools/output/where_output.h"

enum { JSON, ALL, AS, SOURCE, ACCESSES };

/* These limits apply unless --all is given. */
#define BUFFERS_SHOWN 40
#define CHANGED_BUFFERS_SHOWN 80 /* beyond BUFFERS_SHOWN, only changed buffers are listed */
#define BYTES_SHOWN 32
#define POINTERS_SHOWN 8
#define MEMBERS_SHOWN 24
#define ELEMENTS_SHOWN 8

static void print_heading(const struct kt_inspector *inspector, bool all)
{
    const struct kt_capture_info *info = &inspector->capture->info;
    const struct kt_operation *operation = &inspector->operation;
    if (strcmp(inspector->name.label, inspector->name.bare) != 0) {
        kt_print_sanitized(inspector->name.label, all ? SIZE_MAX : 400);
        fputs("\n  ", stdout);
    }
    kt_print_sanitized(inspector->name.full, all ? SIZE_MAX : 400);
    printf("\n  launch %" PRIu64 " of process %d, and %" PRIu64 " of this kernel", operation->id,
           info->pid, operation->nth);
    if (operation->graph_node)
        printf(", as node %u of a graph", operation->graph_node);
    fputs(", on ", stdout);
    kt_print_sanitized(info->device, SIZE_MAX);
    printf(" (sm_%u)\n  grid %s, block %s, %u bytes of dynamic shared memory",
           info->compute_capability, kt_shape_text(operation->grid).text,
           kt_shape_text(operation->block).text, operation->shared_bytes);
    KT_EACH (attribute, operation->launch_attributes) {
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && attribute->value[0])
            printf(", cluster %s", kt_shape_text(attribute->value).text);
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute->value[0])
            fputs(", cooperative", stdout);
    }
    putchar('\n');
    kt_where_print("  ", &inspector->stored.where);
    fputs("  ", stdout);
    if (inspector->no_output[0])
        kt_print_sanitized(inspector->no_output, SIZE_MAX);
    else if (inspector->changed_bytes)
        printf("it changed %" PRIu64 " %s", inspector->changed_bytes,
               kt_plural(inspector->changed_bytes, "byte", "bytes"));
    else
        fputs("it changed nothing", stdout);
    putchar('\n');
    if (info->is_masked)
        printf("  it is shrunk: the bytes that it did not read, or after it write, are 0x%x, which "
               "as floats are NaNs\n",
               KT_POISON);
}

static void print_finding(const struct kt_finding_row *finding)
{
    printf("\nfinding (%s)\n  ", kt_certainty_names.items[finding->certainty]);
    kt_print_sanitized(finding->text, sizeof(finding->text));
    putchar('\n');
}

static void print_pointer(const struct kt_inspector *inspector, uint64_t address)
{
    const struct kt_capture *capture = inspector->capture;
    const struct kt_tensor_row *tensor = kt_inspector_tensor_at(inspector, address);
    ptrdiff_t buffer = kt_capture_buffer_at(capture, address);
    if (tensor && address == tensor->address)
        printf("tensor %s", tensor->name);
    else if (tensor)
        printf("tensor %s + %" PRIu64 " bytes", tensor->name, address - tensor->address);
    else if (buffer >= 0)
        printf("buffer %td + %" PRIu64, buffer, address - capture->buffers.items[buffer].address);
    else if (!address)
        fputs("null", stdout);
    else
        printf("0x%" PRIx64 "%s", address,
               kt_capture_gap(capture, KT_GAP_INPUTS) ? "" : ", which is in no live allocation");
}

/* Returns whether a word of no known type is shown as a pointer. A struct's padding often holds
 * stale addresses, so where the tensors are known, a word of a struct must point into one. */
static bool is_pointer(const struct kt_inspector *inspector, size_t index, uint64_t at)
{
    const struct kt_operation *operation = &inspector->operation;
    uint64_t word = kt_argument_word(operation, index, at);
    if (kt_inspector_tensor_at(inspector, word))
        return true;
    return (!operation->tensors.count || operation->parameters.items[index].size == sizeof(word)) &&
           kt_capture_buffer_at(inspector->capture, word) >= 0;
}

/* Where the tensors are known, the bytes of a large struct or of pointers say nothing more. */
static size_t bytes_to_show(const struct kt_inspector *inspector, size_t index, bool all)
{
    size_t size = inspector->operation.parameters.items[index].size, pointers = 0;
    if (all || !inspector->operation.tensors.count)
        return all ? size : kt_min(size, BYTES_SHOWN);
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
        pointers += is_pointer(inspector, index, at);
    return size > BYTES_SHOWN || pointers * sizeof(uint64_t) == size ? 0 : size;
}

static void print_opaque(const struct kt_inspector *inspector, size_t index, bool all)
{
    struct kt_parameter parameter = inspector->operation.parameters.items[index];
    const unsigned char *bytes = inspector->operation.arguments.items + parameter.offset;
    size_t shown = bytes_to_show(inspector, index, all), pointers = 0;
    if (!shown && parameter.size == sizeof(uint64_t)) {
        print_pointer(inspector, kt_argument_word(&inspector->operation, index, 0));
        return;
    }
    printf("%u %s%s", parameter.size, kt_plural(parameter.size, "byte", "bytes"), shown ? ":" : "");
    for (size_t i = 0; i < shown; i++)
        printf("%s%02x", i % 4 ? "" : " ", bytes[i]);
    fputs(shown && shown < parameter.size ? " ..." : "", stdout);
    if (parameter.size == 4 || parameter.size == 8)
        printf(" (as an integer %s, as a float %s)",
               kt_value_text(parameter.size == 4 ? KT_I32 : KT_I64, bytes).text,
               kt_value_text(parameter.size == 4 ? KT_F32 : KT_F64, bytes).text);
    for (size_t at = 0; at + sizeof(uint64_t) <= parameter.size; at += 4) {
        if (!is_pointer(inspector, index, at) || (++pointers > POINTERS_SHOWN && !all))
            continue;
        printf("\n         at byte %zu: ", at);
        print_pointer(inspector, kt_argument_word(&inspector->operation, index, at));
    }
    if (pointers > POINTERS_SHOWN && !all)
        printf("\n         and %zu more pointers", pointers - POINTERS_SHOWN);
}

static void print_member(const struct kt_inspector *inspector, size_t index,
                         const struct kt_member *member, bool all)
{
    const unsigned char *bytes = inspector->operation.arguments.items +
                                 inspector->operation.parameters.items[index].offset +
                                 member->offset;
    uint64_t count = kt_max(member->length, 1), shown = all ? count : kt_min(count, ELEMENTS_SHOWN);
    if (member->form == KT_FORM_POINTER)
        print_pointer(inspector, kt_argument_word(&inspector->operation, index, member->offset));
    for (uint64_t i = 0; member->form == KT_FORM_NUMBER && i < shown; i++)
        printf("%s%s", i ? ", " : "",
               kt_value_text(member->type, bytes + i * kt_type_size(member->type)).text);
    fputs(shown < count ? ", ..." : "", stdout);
}

/* Prints an argument's members, and then any pointers that lie outside them, as in a base class
 * or a union. */
static void print_members(const struct kt_inspector *inspector, size_t index, bool all)
{
    const struct kt_declared *declared = &inspector->declaration.parameters.items[index];
    size_t shown = all ? declared->members.count : kt_min(declared->members.count, MEMBERS_SHOWN);
    for (const struct kt_member *m = declared->members.items; m < declared->members.items + shown;
         m++) {
        if (*m->path)
            printf("\n         %s = ", m->path);
        print_member(inspector, index, m, all);
    }
    if (shown < declared->members.count)
        printf("\n         and %zu more fields", declared->members.count - shown);
    KT_EACH (pointer, inspector->pointers) {
        bool listed = pointer->argument != index;
        KT_EACH (m, declared->members)
            listed |= m->offset == pointer->at && (m->form == KT_FORM_POINTER || !*m->path);
        if (listed || !is_pointer(inspector, index, pointer->at))
            continue;
        printf("\n         at byte %" PRIu64 ": ", pointer->at);
        print_pointer(inspector, kt_argument_word(&inspector->operation, index, pointer->at));
    }
}

static void print_arguments(const struct kt_inspector *inspector, bool all)
{
    const struct kt_capture *capture = inspector->capture;
    int width = 0;
    fputs(inspector->operation.parameters.count ? "\narguments\n" : "", stdout);
    KT_EACH (declared, inspector->declaration.parameters)
        width = declared->name ? (int)kt_max((uint64_t)width, strlen(declared->name) + 2) : width;
    for (size_t i = 0; i < inspector->operation.parameters.count; i++) {
        const struct kt_declared *declared = &inspector->declaration.parameters.items[i];
        const char *type =
            kt_signature_captured(&inspector->name, capture, &inspector->operation, i).text;
        bool has_fields = declared->members.count && *declared->members.items[0].path;
        printf("  %3zu  %-*s", i, width, declared->name ? declared->name : "");
        if ((type = type ? type : declared->type)) {
            kt_print_sanitized(type, all ? SIZE_MAX : 80);
            printf("%*s", has_fields ? 0 : (int)(16 - kt_min(strlen(type), 14)), "");
        }
        if (declared->members.count)
            print_members(inspector, i, all);
        else
            print_opaque(inspector, i, all);
        putchar('\n');
    }
}

static bool holds_tensor(const struct kt_inspector *inspector, const struct kt_buffer *buffer)
{
    KT_EACH (tensor, inspector->operation.tensors)
        if (buffer->memory != KT_MEMORY_ARRAY && tensor->address < buffer->address + buffer->size &&
            buffer->address < tensor->address + kt_tensor_span(tensor))
            return true;
    return false;
}

static void print_reason(const struct kt_inspector *inspector, const struct kt_buffer *buffer)
{
    const struct kt_operation *operation = &inspector->operation;
    static const char *const phrases[] = {
        [KT_REASON_ARGUMENT] = "argument %u points to it",
        [KT_REASON_ARGUMENT_END] = "argument %u points just past its end",
        [KT_REASON_ARGUMENT_BEFORE] = "argument %u points a little before its start",
        [KT_REASON_POINTER] = ("buffer %u points to it at offset %" PRIu64),
        [KT_REASON_MODULE] = "it belongs to the kernel's module",
        [KT_REASON_NEIGHBOUR] = "it is mapped beside buffer %u",
        [KT_REASON_TEXTURE] = "texture %u uses it",
        [KT_REASON_ALL] = "--memory all",
    };
    if (buffer->reason == KT_REASON_ARGUMENT && operation->tensors.count &&
        buffer->from < operation->parameters.count &&
        operation->parameters.items[buffer->from].size > sizeof(uint64_t) &&
        !holds_tensor(inspector, buffer))
        printf("it holds no tensor, but a word of argument %u may point to it", buffer->from);
    else
        printf(phrases[buffer->reason], buffer->from, buffer->from_offset);
}

static void print_change(const struct kt_change *change, enum kt_type type)
{
    if (!change->bytes) {
        puts("       unchanged");
        return;
    }
    printf("       %" PRIu64 " %s changed, from offset %" PRIu64 " to %" PRIu64 "\n", change->bytes,
           kt_plural(change->bytes, "byte", "bytes"), change->first, change->last);
    for (const struct kt_sample *s = change->samples; s < change->samples + change->sample_count;
         s++)
        printf("         %s[%" PRIu64 "]: %s -> %s\n", kt_type_name(type), s->element,
               kt_value_text(type, s->before).text, kt_value_text(type, s->after).text);
}

static int print_ranges(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                        bool changed, struct kt_error *err)
{
    enum kt_type type = tensor->view.type;
    for (enum kt_phase phase = KT_BEFORE; phase <= (changed ? KT_AFTER : KT_BEFORE); phase++) {
        struct kt_statistics s;
        if (kt_tensor_statistics(inspector, tensor, phase, &s, err) < 0)
            return -1;
        printf("       %s %s:", kt_type_name(type), kt_phase_name(phase));
        kt_statistics_print(&s, type);
        putchar('\n');
    }
    return 0;
}

static int print_views(const struct kt_inspector *inspector, const struct kt_tensors *tensors,
                       struct kt_error *err)
{
    fputs(tensors->count ? "\nviews\n" : "", stdout);
    KT_EACH (tensor, *tensors) {
        struct kt_change change;
        printf("  %s  %s", tensor->name, kt_type_name(tensor->view.type));
        for (size_t i = 0; i < tensor->rank; i++)
            printf("%c%" PRIu64, i ? ',' : '[', tensor->shape[i]);
        printf("], at buffer %zu + %" PRIu64 "\n", tensor->view.region, tensor->view.offset);
        if (kt_inspector_change(inspector, &tensor->view, &change, err) < 0 ||
            print_ranges(inspector, tensor, change.bytes, err) < 0)
            return -1;
        if (!inspector->no_output[0])
            print_change(&change, tensor->view.type);
    }
    return 0;
}

static int print_buffer(const struct kt_inspector *inspector, size_t index, bool all,
                        struct kt_error *err)
{
    const struct kt_buffer *buffer = &inspector->capture->buffers.items[index];
    printf("  %3zu  %s, %s", index, kt_size_text(buffer->size).text,
           kt_memory_names.items[buffer->memory]);
    if (buffer->name >= 0) {
        struct kt_name name;
        putchar(' ');
        if (kt_name_parse(&name, inspector->capture->names.items[buffer->name]) == 0)
            kt_print_sanitized(name.full, 100);
        kt_name_free(&name);
    }
    if (buffer->name < 0 && inspector->labels[index])
        printf(" (%s)", inspector->labels[index]);
    if (buffer->memory != KT_MEMORY_ARRAY)
        printf(", at 0x%" PRIx64, buffer->address);
    fputs("; ", stdout);
    print_reason(inspector, buffer);
    putchar('\n');
    uint64_t dropped =
        kt_blob_dropped_size(kt_capture_memory(inspector->capture, index, KT_BEFORE));
    if (dropped)
        printf("       %s dropped as not needed, which reads as bytes of 0x%x\n",
               kt_size_text(dropped).text, KT_POISON);
    if (!all && holds_tensor(inspector, buffer))
        return 0;
    struct kt_tensor whole = kt_tensor_as_declared(inspector, index);
    struct kt_change change = inspector->changes[index];
    if ((whole.view.type != inspector->types[index] &&
         kt_inspector_change(inspector, &whole.view, &change, err) < 0) ||
        (whole.view.type != KT_U8 && print_ranges(inspector, &whole, change.bytes, err) < 0))
        return -1;
    if (buffer->after != KT_ABSENT)
        print_change(&change, whole.view.type);
    return 0;
}

static int print_buffers(const struct kt_inspector *inspector, bool all, struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    size_t shown = 0, untouched_variables = 0;
    fputs(capture->buffers.count ? "\nbuffers\n" : "", stdout);
    for (size_t i = 0; i < capture->buffers.count; i++) {
        bool changed = inspector->changes[i].bytes != 0;
        if (!all && inspector->as_loaded[i] && !changed &&
            capture->buffers.items[i].reason == KT_REASON_MODULE) {
            untouched_variables++;
        } else if (all || shown < (changed ? CHANGED_BUFFERS_SHOWN : BUFFERS_SHOWN)) {
            if (print_buffer(inspector, i, all, err) < 0)
                return -1;
            shown++;
        }
    }
    if (untouched_variables)
        printf("  and %zu module %s that had %s initial %s\n", untouched_variables,
               kt_plural(untouched_variables, "variable", "variables"),
               kt_plural(untouched_variables, "its", "their"),
               kt_plural(untouched_variables, "value", "values"));
    if (shown + untouched_variables < capture->buffers.count)
        printf("  and %zu more, which --all lists\n",
               capture->buffers.count - shown - untouched_variables);
    return 0;
}

static void print_textures(const struct kt_inspector *inspector)
{
    const struct kt_capture *capture = inspector->capture;
    fputs(capture->textures.count ? "\ntextures and surfaces\n" : "", stdout);
    KT_EACH (texture, capture->textures) {
        printf("  %3td  %s %" PRIu64 ", over ", texture - capture->textures.items,
               texture->surface ? "surface" : "texture", texture->handle);
        if (texture->array < 0) {
            print_pointer(inspector, kt_texture_resource(texture).res.linear.devPtr);
        } else {
            const struct kt_array_row *a = &capture->arrays.items[texture->array];
            uint32_t shape[] = { (uint32_t)a->width, (uint32_t)kt_max(a->height, 1),
                                 (uint32_t)kt_max(a->depth, 1) };
            printf("buffer %u, of a %s%s array", a->first_buffer + texture->level,
                   kt_shape_text(shape).text, a->levels ? " mipmapped" : "");
        }
        putchar('\n');
    }
}

static void print_gaps(const struct kt_capture *capture)
{
    fputs(capture->gaps.count ? "\nwhat this capture lacks\n" : "", stdout);
    KT_EACH (gap, capture->gaps) {
        printf("  %s: ", kt_gap_names.items[gap->kind]);
        kt_print_sanitized(gap->text, SIZE_MAX);
        putchar('\n');
    }
}

static int print_json(const struct kt_inspector *inspector, const struct kt_tensors *tensors,
                      const struct kt_usage_rows *usage, struct kt_error *err)
{
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    if (kt_describe_capture(&json, inspector, tensors, false, err) < 0)
        return -1;
    kt_triton_json(&json, inspector->capture);
    if (usage->count)
        kt_usage_json(&json, inspector->capture, usage->items);
    kt_json_end(&json);
    return 0;
}

static int find_usage(const char *target, const struct kt_capture *capture,
                      struct kt_usage_rows *usage, struct kt_error *err)
{
    if (kt_target_usage(target, usage, err) < 0)
        return kt_error_wrap(err, "cannot follow the accesses of '%s'", target);
    if (usage->count != capture->tensors.count + capture->buffers.count)
        return kt_fail(err, "'%s' changed while it was being replayed", target);
    return 0;
}

static int show(const struct kt_invocation *invocation, struct kt_inspector *inspector,
                struct kt_tensors *tensors, struct kt_usage_rows *usage, struct kt_error *err)
{
    bool all = invocation->values[ALL] != NULL;
    if (kt_inspector_load_types(inspector,
                                &(struct kt_source_hints){ .source = invocation->values[SOURCE] },
                                err) < 0 ||
        kt_inspector_load(inspector, KT_INSPECT_FINDING, err) < 0 ||
        kt_tensors_parse(inspector, invocation->views, tensors, err) < 0 ||
        kt_capture_file_verify(inspector->file, err) < 0 ||
        (invocation->values[ACCESSES] &&
         find_usage(invocation->operands[0], inspector->capture, usage, err) < 0))
        return -1;
    if (invocation->values[JSON])
        return print_json(inspector, tensors, usage, err);
    print_heading(inspector, all);
    if (inspector->has_finding)
        print_finding(&inspector->finding);
    if (all)
        kt_where_print_stack(&inspector->stored.where);
    if (kt_tensors_print(inspector, all, err) < 0)
        return -1;
    if (usage->count)
        kt_usage_print(inspector->capture, usage->items);
    print_arguments(inspector, all);
    kt_triton_print(inspector->capture, all);
    if (print_views(inspector, tensors, err) < 0 || print_buffers(inspector, all, err) < 0)
        return -1;
    print_textures(inspector);
    print_gaps(inspector->capture);
    for (size_t i = 0; i < inspector->overlaps.count; i++)
        printf("\nnote: %s\n", kt_overlap_text(&inspector->overlaps.items[i]).text);
    return 0;
}

static int show_recording(const struct kt_invocation *invocation, const ktrace_capture *capture,
                          struct kt_error *err)
{
    const struct kt_inspector *inspector = &capture->inspector;
    if (invocation->views[0] || invocation->values[SOURCE])
        return kt_refuse_recording(capture, "--as and --source are", err);
    if (invocation->values[ACCESSES])
        return kt_refuse_recording(capture, "--accesses is", err);
    if (kt_capture_file_verify(inspector->file, err) < 0)
        return -1;
    if (invocation->values[JSON]) {
        kt_recording_json(&(struct kt_json){ .out = stdout }, inspector);
        return 0;
    }
    kt_recording_print(inspector, capture->target, invocation->values[ALL] != NULL);
    print_gaps(inspector->capture);
    return 0;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    ktrace_capture *capture;
    struct kt_tensors tensors = { 0 };
    struct kt_usage_rows usage = { 0 };
    int status = kt_open_capture_or_recording(invocation->operands[0], &capture, err);
    if (status == 0 && capture->info.is_recording)
        status = show_recording(invocation, capture, err);
    else if (status == 0)
        status = show(invocation, &capture->inspector, &tensors, &usage, err);
    free(usage.items);
    free(tensors.items);
    ktrace_capture_close(capture);
    return status;
}

const struct kt_command kt_show_command = {
    .name = "show",
    .usage = "CAPTURE [OPTION...]",
    .summary = "print a capture's tensors, arguments and buffers, and what the launch changed",
    .operand = "CAPTURE",
    .flags = { [JSON] = KT_FLAG_JSON,
               [ALL] = { "all", 0, NULL,
                         "shorten nothing, and print the call stack and Triton source" },
               [AS] = KT_FLAG_AS,
               [SOURCE] = KT_FLAG_SOURCE,
               [ACCESSES] = { "accesses", 0, NULL,
                              "replay it, to tell what it reads and writes (needs a GPU)" } },
    .run = run,
};
