#include "tools/output/tensor_output.h"

#include <inttypes.h>
#include <stdlib.h>

/* These limits apply unless all is asked for. */
#define TENSORS_SHOWN 24
#define STRETCHES_SHOWN 8

static void print_element(struct kt_element_form form, const unsigned char *bytes)
{
    size_t unit = kt_type_size(form.type);
    if (form.kind == KT_ELEMENT_BOOL) {
        fputs(bytes[0] ? "true" : "false", stdout);
    } else if (form.kind == KT_ELEMENT_BITS) {
        fputs("0x", stdout);
        for (size_t i = form.parts * unit; i-- > 0;)
            printf("%02x", bytes[i]);
    } else {
        fputs(kt_value_text(form.type, bytes).text, stdout);
    }
    if (form.kind == KT_ELEMENT_COMPLEX) {
        struct kt_value_text imaginary = kt_value_text(form.type, bytes + unit);
        printf("%s%sj", imaginary.text[0] == '-' ? "" : "+", imaginary.text);
    }
}

void kt_statistics_print(const struct kt_statistics *s, enum kt_type type)
{
    if (s->numbers)
        printf(" from %s to %s", kt_value_text(type, s->least_bits).text,
               kt_value_text(type, s->greatest_bits).text);
    if (kt_type_is_float(type))
        printf("%s %" PRIu64 " NaN", s->numbers ? "," : "", s->nans);
}

static void print_range(struct kt_element_form form, enum kt_phase phase,
                        const struct kt_statistics *s)
{
    if (form.kind == KT_ELEMENT_BITS || (!s->numbers && !s->nans))
        return;
    printf("       %s:", kt_phase_name(phase));
    if (form.kind == KT_ELEMENT_BOOL) {
        fputs(s->least ? " all true" : s->greatest ? " true and false" : " all false", stdout);
    } else {
        fputs(form.kind == KT_ELEMENT_COMPLEX ? " parts" : "", stdout);
        kt_statistics_print(s, form.type);
    }
    putchar('\n');
}

static void print_summary(const struct kt_inspector *inspector, const struct kt_tensor_row *tensor,
                          const struct kt_tensor_summary *summary)
{
    struct kt_element_form form = kt_tensor_element_form(tensor);
    uint64_t count = kt_tensor_element_count(tensor);
    print_range(form, KT_BEFORE, &summary->statistics[KT_BEFORE]);
    if (!summary->changed) {
        fputs(inspector->no_output[0] ? "" : "       unchanged\n", stdout);
        return;
    }
    print_range(form, KT_AFTER, &summary->statistics[KT_AFTER]);
    printf("       %" PRIu64 " of %" PRIu64 " %s changed\n", summary->changed, count,
           kt_plural(count, "element", "elements"));
    for (size_t i = 0; i < summary->sample_count; i++) {
        const struct kt_element_sample *sample = &summary->samples[i];
        printf("         %s%s: ", tensor->name,
               tensor->rank ? kt_dimensions_text(sample->index, tensor->rank).text : "");
        print_element(form, sample->before);
        fputs(" -> ", stdout);
        print_element(form, sample->after);
        putchar('\n');
    }
}

/* Returns an earlier tensor with the very same elements, as an in-place operator's input is. */
static const struct kt_tensor_row *earlier_twin(const struct kt_inspector *inspector,
                                                const struct kt_tensor_row *tensor)
{
    size_t size = tensor->rank * sizeof(*tensor->shape);
    for (const struct kt_tensor_row *t = inspector->operation.tensors.items; t < tensor; t++)
        if (t->address == tensor->address && t->rank == tensor->rank &&
            strcmp(t->dtype, tensor->dtype) == 0 && memcmp(t->shape, tensor->shape, size) == 0 &&
            memcmp(t->strides, tensor->strides, size) == 0)
            return t;
    return NULL;
}

static const char *role_of(const struct kt_tensor_row *tensor)
{
    return tensor->role == KT_ROLE_UNKNOWN ? NULL : kt_role_names.items[tensor->role];
}

static int print_tensor(const struct kt_inspector *inspector, const struct kt_tensor_row *tensor,
                        int name_width, int role_width, struct kt_error *err)
{
    const struct kt_tensor_row *twin = earlier_twin(inspector, tensor);
    ptrdiff_t buffer = kt_tensor_buffer(inspector->capture, tensor);
    struct kt_tensor_summary summary;
    printf("  %-*s%-*s%s%s", name_width, tensor->name, role_width,
           role_of(tensor) ? role_of(tensor) : "", tensor->dtype,
           kt_dimensions_text(tensor->shape, tensor->rank).text);
    if (!kt_tensor_is_contiguous(tensor))
        printf(", strides %s", kt_dimensions_text(tensor->strides, tensor->rank).text);
    if (twin) {
        printf(", the same memory as %s\n", twin->name);
        return 0;
    }
    if (buffer < 0) {
        puts(", whose memory the capture does not hold");
        return 0;
    }
    printf(", at buffer %td + %" PRIu64 "\n", buffer,
           tensor->address - inspector->capture->buffers.items[buffer].address);
    if (kt_tensor_summarize(inspector, tensor, &summary, err) < 0)
        return -1;
    if (summary.measured)
        print_summary(inspector, tensor, &summary);
    else
        puts("       its elements overlap too much to be counted");
    return 0;
}

static bool may_be_overrun(const struct kt_stretch *stretch)
{
    return stretch->place.relation != KT_RELATION_NONE && !stretch->place.distance &&
           !stretch->pointer;
}

static void print_outside(const struct kt_outside_changes *changes, bool all)
{
    size_t shown = kt_min(changes->stretches.count, all ? SIZE_MAX : STRETCHES_SHOWN);
    fputs(shown ? "\nchanges outside every tensor\n" : "", stdout);
    for (size_t i = 0; i < shown; i++) {
        const struct kt_stretch *stretch = &changes->stretches.items[i];
        printf("  %" PRIu64 " %s %s, at buffer %zu + %" PRIu64, stretch->size,
               kt_plural(stretch->size, "byte", "bytes"),
               kt_tensor_place_text(&stretch->place).text, stretch->buffer, stretch->offset);
        if (stretch->changed_bytes < stretch->size)
            printf("; %" PRIu64 " of them changed", stretch->changed_bytes);
        if (stretch->pointer)
            printf("\n       %s points there, as it would to a workspace", stretch->pointer->name);
        if (may_be_overrun(stretch))
            fputs("\n       no argument points there, so the kernel may have written out of bounds",
                  stdout);
        putchar('\n');
    }
    if (shown < changes->stretch_count)
        printf("  and %" PRIu64 " more; %" PRIu64 " bytes changed in all\n",
               changes->stretch_count - shown, changes->changed_bytes);
    if (shown)
        puts("  a library's workspace, or a tensor that ktrace was not told of, also appears here");
}

int kt_tensors_print(const struct kt_inspector *inspector, bool all, struct kt_error *err)
{
    const struct kt_operation *operation = &inspector->operation;
    size_t name_width = 0, role_width = 0, hidden = 0;
    struct kt_outside_changes outside;
    fputs(operation->tensors.count ? "\ntensors\n" : "", stdout);
    KT_EACH (tensor, operation->tensors) {
        name_width = kt_max(name_width, strlen(tensor->name) + 2);
        role_width = kt_max(role_width, role_of(tensor) ? strlen(role_of(tensor)) + 2 : 0);
    }
    KT_EACH (tensor, operation->tensors)
        if (!all && tensor - operation->tensors.items >= TENSORS_SHOWN)
            hidden++;
        else if (print_tensor(inspector, tensor, (int)name_width, (int)role_width, err) < 0)
            return -1;
    if (hidden)
        printf("  and %zu more, which --all lists\n", hidden);
    int status = kt_outside_changes_find(inspector, &outside, err);
    if (status == 0)
        print_outside(&outside, all);
    free(outside.stretches.items);
    return status;
}

static void put_dimensions(struct kt_json *json, const char *key, const uint64_t *numbers,
                           size_t count)
{
    kt_json_array(json, key);
    for (size_t i = 0; i < count; i++)
        kt_json_number(json, NULL, (int64_t)numbers[i]);
    kt_json_end(json);
}

void kt_statistics_json(struct kt_json *json, enum kt_phase phase, const struct kt_statistics *s,
                        enum kt_type type)
{
    kt_json_object(json, kt_phase_name(phase));
    kt_json_number(json, "nans", (int64_t)s->nans);
    if (s->numbers) {
        kt_json_value(json, "least", type, s->least_bits);
        kt_json_value(json, "greatest", type, s->greatest_bits);
    }
    kt_json_end(json);
}

struct element_writer {
    struct kt_json *json;
    struct kt_element_form form;
};

static bool put_elements(void *opaque, enum kt_type type, const unsigned char *parts, size_t count)
{
    const struct element_writer *w = opaque;
    for (size_t i = 0; i < count; i++) {
        if (w->form.parts > 1 && i % w->form.parts == 0)
            kt_json_array(w->json, NULL);
        if (w->form.kind == KT_ELEMENT_BOOL)
            kt_json_bool(w->json, NULL, parts[i]);
        else
            kt_json_value(w->json, NULL, type, parts + i * kt_type_size(type));
        if (w->form.parts > 1 && (i + 1) % w->form.parts == 0)
            kt_json_end(w->json);
    }
    return !ferror(w->json->out);
}

static int put_values(struct kt_json *json, const struct kt_inspector *inspector,
                      const struct kt_tensor_row *row, struct kt_error *err)
{
    struct element_writer writer = { json, kt_tensor_element_form(row) };
    struct kt_tensor tensor;
    bool held = kt_tensor_of_row(inspector, row, &tensor);
    int status = 0;
    for (enum kt_phase phase = KT_BEFORE; status == 0 && phase <= KT_AFTER; phase++) {
        if (!held || !kt_tensor_exists(inspector, &tensor, phase)) {
            kt_json_string(json, kt_phase_name(phase), NULL);
            continue;
        }
        kt_json_array(json, kt_phase_name(phase));
        status = kt_tensor_visit(inspector, &tensor, phase, put_elements, &writer, err);
        kt_json_end(json);
    }
    return status;
}

static int put_tensor(struct kt_json *json, const struct kt_inspector *inspector,
                      const struct kt_tensor_row *tensor, bool values, struct kt_error *err)
{
    struct kt_element_form form = kt_tensor_element_form(tensor);
    ptrdiff_t buffer = kt_tensor_buffer(inspector->capture, tensor);
    bool has_output = !inspector->no_output[0];
    struct kt_tensor_summary summary;
    if (kt_tensor_summarize(inspector, tensor, &summary, err) < 0)
        return -1;
    kt_json_object(json, NULL);
    kt_json_string(json, "name", tensor->name);
    kt_json_string(json, "dtype", tensor->dtype);
    put_dimensions(json, "shape", tensor->shape, tensor->rank);
    put_dimensions(json, "strides", tensor->strides, tensor->rank);
    kt_json_number_or_null(json, "buffer", buffer >= 0, (uint64_t)buffer);
    kt_json_number_or_null(
        json, "offset", buffer >= 0,
        buffer < 0 ? 0 : tensor->address - inspector->capture->buffers.items[buffer].address);
    kt_json_string(json, "role", role_of(tensor));
    kt_json_number(json, "element_size", tensor->element_size);
    kt_json_number_or_null(json, "changed_elements", summary.measured && has_output,
                           summary.changed);
    if (summary.measured && form.kind != KT_ELEMENT_BITS) {
        kt_json_object(json, "statistics");
        for (enum kt_phase phase = KT_BEFORE; phase <= (has_output ? KT_AFTER : KT_BEFORE); phase++)
            kt_statistics_json(json, phase, &summary.statistics[phase], form.type);
        kt_json_end(json);
    }
    if (values && put_values(json, inspector, tensor, err) < 0)
        return -1;
    kt_json_end(json);
    return 0;
}

void kt_tensor_place_json(struct kt_json *json, const struct kt_tensor_place *place)
{
    bool is_element = place->relation == KT_RELATION_ELEMENT;
    kt_json_string(json, "tensor", is_element ? place->name : NULL);
    if (is_element)
        put_dimensions(json, "index", place->index, place->rank);
    else
        kt_json_string(json, "index", NULL);
    kt_json_string(json, "place", place->relation ? kt_tensor_place_text(place).text : NULL);
}

static void put_outside(struct kt_json *json, const struct kt_outside_changes *changes)
{
    kt_json_object(json, "outside_tensors");
    kt_json_number(json, "changed_bytes", (int64_t)changes->changed_bytes);
    kt_json_number(json, "count", (int64_t)changes->stretch_count);
    kt_json_array(json, "stretches");
    KT_EACH (stretch, changes->stretches) {
        kt_json_object(json, NULL);
        kt_json_number(json, "buffer", (int64_t)stretch->buffer);
        kt_json_number(json, "offset", (int64_t)stretch->offset);
        kt_json_number(json, "size", (int64_t)stretch->size);
        kt_json_number(json, "changed_bytes", (int64_t)stretch->changed_bytes);
        kt_json_string(json, "nearest", stretch->place.relation ? stretch->place.name : NULL);
        kt_json_string(json, "place", kt_tensor_place_text(&stretch->place).text);
        kt_json_string(json, "pointer", stretch->pointer ? stretch->pointer->name : NULL);
        kt_json_bool(json, "may_be_overrun", may_be_overrun(stretch));
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_json_end(json);
}

int kt_tensors_json(struct kt_json *json, const struct kt_inspector *inspector, bool values,
                    struct kt_error *err)
{
    struct kt_outside_changes outside;
    kt_json_array(json, "tensors");
    KT_EACH (tensor, inspector->operation.tensors)
        if (put_tensor(json, inspector, tensor, values, err) < 0)
            return -1;
    kt_json_end(json);
    int status = kt_outside_changes_find(inspector, &outside, err);
    if (status == 0 && inspector->operation.tensors.count && !inspector->no_output[0])
        put_outside(json, &outside);
    else
        kt_json_string(json, "outside_tensors", NULL);
    free(outside.stretches.items);
    return status;
}
