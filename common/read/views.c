#include "common/read/views.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The names that a view can use are those of the tensors, and then those of the pointers. */
static const char *name_at(const struct kt_inspector *inspector, size_t index)
{
    size_t tensors = inspector->operation.tensors.count;
    return index < tensors ? inspector->operation.tensors.items[index].name
                           : inspector->pointers.items[index - tensors].name;
}

/* Letter case matters only where it tells two names apart. */
static int find_name(const struct kt_inspector *inspector, const char *name, size_t *found,
                     struct kt_error *err)
{
    char names[400] = "";
    size_t listed = 0, matches = 0;
    for (size_t i = 0; i < inspector->pointers.count + inspector->operation.tensors.count; i++) {
        const char *other = name_at(inspector, i);
        if (strcasecmp(other, name) == 0) {
            if (!matches || strcmp(other, name_at(inspector, *found)) != 0) {
                *found = i;
                matches++;
            }
            if (strcmp(other, name) == 0)
                return 0;
        }
        if (listed < sizeof(names))
            listed += (size_t)snprintf(names + listed, sizeof(names) - listed, "%s%s",
                                       listed ? ", " : "", other);
    }
    if (matches == 1)
        return 0;
    return kt_fail(err,
                   "no pointer to captured memory has that name; there %s%s (names come from -G, "
                   "or from the source)",
                   listed ? "are " : "is none", names);
}

/* Fills in the tensor's name, and the place of its pointer among the arguments. For the name of a
 * framework's tensor, it gives that whole tensor. */
static int resolve_pointer(const struct kt_inspector *inspector, const struct kt_view_spec *spec,
                           struct kt_tensor *tensor, struct kt_error *err)
{
    size_t found = 0;
    if (!spec->name[0]) {
        tensor->argument = spec->argument;
        tensor->at = spec->at;
        snprintf(tensor->name, sizeof(tensor->name),
                 spec->at ? "arg%" PRIu64 "+%" PRIu64 : "arg%" PRIu64, spec->argument, spec->at);
        return 0;
    }
    if (find_name(inspector, spec->name, &found, err) < 0)
        return -1;
    if (found < inspector->operation.tensors.count)
        return kt_tensor_of_row(inspector, &inspector->operation.tensors.items[found], tensor)
                   ? 0
                   : kt_fail(err, "the capture does not hold that tensor's memory");
    const struct kt_pointer *named =
        &inspector->pointers.items[found - inspector->operation.tensors.count];
    tensor->argument = named->argument;
    tensor->at = named->at;
    memcpy(tensor->name, named->name, sizeof(tensor->name));
    return 0;
}

/* Fills in the buffer and the offset that the tensor's pointer points to. */
static int follow_pointer(const struct kt_inspector *inspector, struct kt_tensor *tensor,
                          struct kt_error *err)
{
    const struct kt_operation *operation = &inspector->operation;
    if (tensor->argument >= operation->parameters.count)
        return kt_fail(err, "the kernel has %zu arguments, counted from 0",
                       operation->parameters.count);
    uint32_t size = operation->parameters.items[tensor->argument].size;
    bool fits = size >= sizeof(uint64_t) && tensor->at <= size - sizeof(uint64_t);
    uint64_t address = fits ? kt_argument_word(operation, tensor->argument, tensor->at) : 0;
    ptrdiff_t buffer = kt_capture_buffer_at(inspector->capture, address);
    if (buffer < 0)
        return kt_fail(err, "no pointer to captured memory is there; 'ktrace show' lists them, and "
                            "one at byte 16 of a struct is ARG+16");
    tensor->view.region = (size_t)buffer;
    tensor->view.offset = address - inspector->capture->buffers.items[buffer].address;
    return 0;
}

static int fit_shape(const struct kt_capture *capture, const struct kt_view_spec *spec,
                     struct kt_tensor *tensor, struct kt_error *err)
{
    struct kt_view *view = &tensor->view;
    uint64_t unit = kt_type_size(spec->type);
    uint64_t room = (capture->buffers.items[view->region].size - view->offset) / unit;
    if (spec->rank > KT_RANK_LIMIT)
        return kt_fail(err, "a shape has at most %d dimensions", KT_RANK_LIMIT);
    if (view->offset % unit)
        return kt_fail(err, "the pointer is not aligned for that type");
    if (spec->elements > room)
        return kt_fail(
            err, "only %" PRIu64 " such elements lie between the pointer and its buffer's end",
            room);
    view->type = spec->type;
    tensor->shaped = spec->rank > 0;
    if (tensor->shaped) {
        tensor->rank = spec->rank;
        memcpy(tensor->shape, spec->shape, sizeof(tensor->shape));
        view->count = spec->elements;
    } else {
        tensor->rank = 1;
        view->count = tensor->shape[0] = room;
    }
    return 0;
}

/* Turns a framework's tensor into a view. Without a shape the view covers the tensor's memory, and
 * keeps its shape if the new elements lie where the old ones did. */
static int retype(const struct kt_capture *capture, struct kt_view_spec *spec,
                  struct kt_tensor *tensor, struct kt_error *err)
{
    const struct kt_tensor_row *row = tensor->row;
    uint64_t unit = kt_type_size(spec->type);
    tensor->row = NULL;
    if (!spec->rank) {
        spec->rank = 1;
        spec->shape[0] = spec->elements = kt_tensor_span(row) / unit;
        if (!spec->elements)
            return kt_fail(err, "the tensor is smaller than one element of that type");
        if (row->rank && unit == row->element_size && kt_tensor_is_contiguous(row)) {
            spec->rank = row->rank;
            memcpy(spec->shape, row->shape, row->rank * sizeof(*row->shape));
        }
    }
    return fit_shape(capture, spec, tensor, err);
}

static int place_view(const struct kt_inspector *inspector, struct kt_view_spec *spec,
                      struct kt_tensor *tensor, struct kt_error *err)
{
    if (tensor->row)
        return retype(inspector->capture, spec, tensor, err);
    if (follow_pointer(inspector, tensor, err) < 0)
        return -1;
    return fit_shape(inspector->capture, spec, tensor, err);
}

int kt_tensor_parse(const struct kt_inspector *inspector, const char *text,
                    struct kt_tensor *tensor, struct kt_error *err)
{
    struct kt_view_spec spec;
    *tensor = (struct kt_tensor){ 0 };
    if (kt_view_spec_parse(text, &spec, err) < 0 ||
        resolve_pointer(inspector, &spec, tensor, err) < 0 ||
        place_view(inspector, &spec, tensor, err) < 0)
        return kt_error_wrap(err, "--as '%s'", text);
    return 0;
}

int kt_tensor_locate(const struct kt_inspector *inspector, const char *pointer,
                     struct kt_tensor *tensor, struct kt_error *err)
{
    struct kt_view_spec spec;
    char text[KT_LABEL_SIZE + 8];
    snprintf(text, sizeof(text), "%s=u8", pointer);
    *tensor = (struct kt_tensor){ 0 };
    if (kt_view_spec_parse(text, &spec, err) < 0)
        return kt_fail(err, "'%s' is neither an argument's number nor a name", pointer);
    if (resolve_pointer(inspector, &spec, tensor, err) < 0)
        return -1;
    return tensor->row ? 0 : follow_pointer(inspector, tensor, err);
}

bool kt_tensor_of_pointer(const struct kt_inspector *inspector, const struct kt_pointer *pointer,
                          struct kt_tensor *tensor)
{
    *tensor = (struct kt_tensor){ .view = { .region = pointer->buffer, .offset = pointer->offset },
                                  .argument = pointer->argument,
                                  .at = pointer->at };
    memcpy(tensor->name, pointer->name, sizeof(tensor->name));
    return pointer->known &&
           fit_shape(inspector->capture, &(struct kt_view_spec){ .type = pointer->type }, tensor,
                     &(struct kt_error){ 0 }) == 0;
}

bool kt_tensor_of_row(const struct kt_inspector *inspector, const struct kt_tensor_row *row,
                      struct kt_tensor *tensor)
{
    ptrdiff_t buffer = kt_tensor_buffer(inspector->capture, row);
    if (buffer < 0)
        return false;
    *tensor = (struct kt_tensor){
        .view = { .region = (size_t)buffer,
                  .offset = row->address - inspector->capture->buffers.items[buffer].address,
                  .type = kt_tensor_element_form(row).type },
        .argument = row->argument,
        .at = row->argument_offset,
        .shaped = true,
        .rank = row->rank,
        .row = row,
    };
    snprintf(tensor->name, sizeof(tensor->name), "%s", row->name);
    memcpy(tensor->shape, row->shape, row->rank * sizeof(*row->shape));
    return true;
}

bool kt_tensors_need_names(const char *const *texts)
{
    struct kt_view_spec spec;
    for (; *texts; texts++)
        if (kt_view_spec_parse(*texts, &spec, &(struct kt_error){ 0 }) == 0 && spec.name[0])
            return true;
    return false;
}

int kt_tensors_parse(const struct kt_inspector *inspector, const char *const *texts,
                     struct kt_tensors *tensors, struct kt_error *err)
{
    for (; *texts; texts++) {
        struct kt_tensor *tensor = KT_PUSH(*tensors);
        if (!tensor)
            return kt_no_memory(err);
        if (kt_tensor_parse(inspector, *texts, tensor, err) < 0)
            return -1;
        for (const struct kt_tensor *earlier = tensors->items; earlier < tensor; earlier++)
            if (earlier->argument == tensor->argument && earlier->at == tensor->at)
                return kt_fail(err, "--as is given twice for %s", tensor->name);
    }
    return 0;
}

struct kt_tensor kt_tensor_as_declared(const struct kt_inspector *inspector, size_t buffer)
{
    struct kt_tensor tensor = kt_tensor_of_buffer(inspector, buffer);
    tensor.view.type = inspector->declared_types[buffer];
    tensor.shape[0] = tensor.view.count =
        inspector->capture->buffers.items[buffer].size / kt_type_size(tensor.view.type);
    return tensor;
}

struct kt_tensor kt_tensor_of_buffer(const struct kt_inspector *inspector, size_t buffer)
{
    struct kt_tensor tensor = { .view = kt_inspector_whole(inspector, buffer), .rank = 1 };
    tensor.shape[0] = tensor.view.count;
    snprintf(tensor.name, sizeof(tensor.name), "buffer%zu", buffer);
    return tensor;
}

bool kt_tensor_exists(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                      enum kt_phase phase)
{
    return kt_capture_memory(inspector->capture, tensor->view.region, phase).digests != NULL;
}

static int visit_row(const struct kt_inspector *inspector, const struct kt_tensor_row *row,
                     enum kt_phase phase, kt_element_visitor *visit, void *opaque,
                     struct kt_error *err)
{
    struct kt_element_form form = kt_tensor_element_form(row);
    struct kt_gatherer gatherer = { .file = inspector->file, .tensor = *row, .phase = phase };
    uint64_t total = kt_tensor_element_count(row);
    struct kt_progress progress = kt_progress_begin("reading", total * row->element_size);
    unsigned char *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    for (uint64_t at = 0, count; status == 0 && at < total; at += count) {
        count = kt_min(total - at, KT_CHUNK_SIZE / row->element_size);
        status = kt_gather(&gatherer, at, count, chunk, err);
        if (status == 0 && !visit(opaque, form.type, chunk, count * form.parts))
            break;
        kt_progress_add(&progress, count * row->element_size);
    }
    kt_progress_end(&progress);
    kt_gatherer_clear(&gatherer);
    free(chunk);
    return status;
}

int kt_tensor_visit(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                    enum kt_phase phase, kt_element_visitor *visit, void *opaque,
                    struct kt_error *err)
{
    if (tensor->row)
        return visit_row(inspector, tensor->row, phase, visit, opaque, err);
    const struct kt_view *view = &tensor->view;
    uint64_t unit = kt_type_size(view->type), end = view->offset + view->count * unit;
    struct kt_progress progress = kt_progress_begin("reading", end - view->offset);
    unsigned char *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    for (uint64_t at = view->offset, size; status == 0 && at < end; at += size) {
        size = kt_min(kt_round_down(at, KT_CHUNK_SIZE) + KT_CHUNK_SIZE, end) - at;
        status = kt_inspector_read(inspector, view->region, phase, at, chunk, size, err);
        if (status == 0 && !visit(opaque, view->type, chunk, size / unit))
            break;
        kt_progress_add(&progress, size);
    }
    kt_progress_end(&progress);
    free(chunk);
    return status;
}

static bool copy_elements(void *opaque, enum kt_type type, const unsigned char *elements,
                          size_t count)
{
    unsigned char **to = opaque;
    *to = mempcpy(*to, elements, count * kt_type_size(type));
    return true;
}

int kt_tensor_copy(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                   enum kt_phase phase, void *data, struct kt_error *err)
{
    unsigned char *to = data;
    return kt_tensor_visit(inspector, tensor, phase, copy_elements, &to, err);
}

/* Of a piece that is all zeros, only the first element needs a look. */
void kt_statistics_add(struct kt_statistics *s, enum kt_type type, const unsigned char *elements,
                       size_t count)
{
    if (!count)
        return;
    size_t unit = kt_type_size(type), looked_at = kt_all_zero(elements, count * unit) ? 1 : count;
    for (const unsigned char *element = elements; element < elements + looked_at * unit;
         element += unit) {
        double value = kt_value_number(type, element);
        if (isnan(value)) {
            s->nans++;
            continue;
        }
        if (!s->numbers || value < s->least) {
            s->least = value;
            memcpy(s->least_bits, element, unit);
        }
        if (!s->numbers++ || value > s->greatest) {
            s->greatest = value;
            memcpy(s->greatest_bits, element, unit);
        }
    }
    s->numbers += count - looked_at;
}

static bool add_to_statistics(void *opaque, enum kt_type type, const unsigned char *elements,
                              size_t count)
{
    kt_statistics_add(opaque, type, elements, count);
    return true;
}

int kt_tensor_statistics(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                         enum kt_phase phase, struct kt_statistics *statistics,
                         struct kt_error *err)
{
    const struct kt_view *view = &tensor->view;
    struct kt_blob blob = kt_capture_memory(inspector->capture, view->region, phase);
    uint64_t unit = kt_type_size(view->type), end = view->offset + view->count * unit;
    *statistics = (struct kt_statistics){ 0 };
    /* Each turn visits one run of consecutive chunks that were not dropped. */
    for (uint64_t at = view->offset, stop; at < end;
         at = kt_max(stop, kt_round_down(at, KT_CHUNK_SIZE) + KT_CHUNK_SIZE)) {
        for (stop = at; stop < end && !kt_digest_is_dropped(blob.digests[stop / KT_CHUNK_SIZE]);)
            stop = kt_min(kt_round_down(stop, KT_CHUNK_SIZE) + KT_CHUNK_SIZE, end);
        struct kt_tensor part = { .view = { view->region, at, (stop - at) / unit, view->type } };
        if (stop > at &&
            kt_tensor_visit(inspector, &part, phase, add_to_statistics, statistics, err) < 0)
            return -1;
    }
    return 0;
}
