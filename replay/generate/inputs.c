#include "replay/generate/inputs.h"

#include <stdlib.h>

#include "common/util/log.h"
#include "replay/generate/files.h"
#include "replay/project/data.h"

#define DATA_LIMIT (100 * KT_MIB)

static int add_input(struct kt_project_plan *project, const char *name, const char *path,
                     struct kt_input input, struct kt_error *err)
{
    int index = kt_strlist_format(&project->texts, "%s%s", name, path);
    if (index < 0)
        return kt_no_memory(err);
    /* A module variable may have the same name as a parameter; the later key gets an underscore. */
    KT_EACH (other, project->inputs)
        if (strcmp(other->key, project->texts.items[index]) == 0)
            return add_input(project, other->key, "_", input, err);
    struct kt_input *slot = KT_PUSH(project->inputs);
    if (!slot)
        return kt_no_memory(err);
    *slot = input;
    slot->key = project->texts.items[index];
    return 0;
}

static bool holds_pointer(const struct kt_inspector *inspector, size_t argument, uint64_t offset,
                          uint64_t size)
{
    KT_EACH (pointer, inspector->pointers)
        if (pointer->argument == argument && pointer->at < offset + size &&
            offset < pointer->at + sizeof(uint64_t))
            return true;
    return false;
}

/* Bytes of unknown type are written as 32-bit words where they can be, which is shorter and easier
 * to read. */
static enum kt_type word_type(uint64_t offset, uint64_t size)
{
    return (offset | size) % 4 ? KT_U8 : KT_U32;
}

static int add_numbers(struct kt_project_plan *project, size_t index, struct kt_error *err)
{
    const struct kt_declared *declared = &project->inspector->declaration.parameters.items[index];
    struct kt_member whole = { "", .form = KT_FORM_NUMBER, .type = word_type(0, declared->size) };
    char name[32];
    snprintf(name, sizeof(name), "arg%zu", index);
    whole.length =
        declared->size > kt_type_size(whole.type) ? declared->size / kt_type_size(whole.type) : 0;
    for (size_t i = 0; i < kt_max(declared->members.count, declared->size > 1); i++) {
        const struct kt_member *m = declared->members.count ? &declared->members.items[i] : &whole;
        if (m->form == KT_FORM_NUMBER &&
            !holds_pointer(project->inspector, index, m->offset, kt_member_size(m)) &&
            add_input(project, declared->name ? declared->name : name, m->path,
                      (struct kt_input){ .type = m->type,
                                         .holder = KT_IN_ARGUMENT,
                                         .index = index,
                                         .offset = m->offset,
                                         .shape = { m->length } },
                      err) < 0)
            return -1;
    }
    return 0;
}

static int add_memory(struct kt_project_plan *project, const char *key, struct kt_view view,
                      const uint64_t *shape, struct kt_error *err)
{
    struct kt_input input = { .type = view.type,
                              .holder = KT_IN_BUFFER,
                              .index = view.region,
                              .offset = view.offset,
                              .shape = { view.count } };
    if (shape)
        memcpy(input.shape, shape, sizeof(input.shape));
    KT_EACH (other, project->inputs) {
        if (other->holder != KT_IN_BUFFER || other->index != view.region || !view.count)
            continue;
        if (other->offset == view.offset && !shape) /* two pointers to the same data share a key */
            return 0;
        if (other->offset < view.offset + kt_input_size(&input) &&
            view.offset < other->offset + kt_input_size(other))
            return kt_fail(err,
                           "--as: %s overlaps %s, so an edit to one would be lost; leave one out",
                           key, other->key);
    }
    return view.count ? add_input(project, key, "", input, err) : 0;
}

/* Data with no given shape extends to the next pointer into its buffer, or to the buffer's end. */
static uint64_t room_at(const struct kt_project_plan *project, size_t buffer, uint64_t offset)
{
    uint64_t end = project->inspector->capture->buffers.items[buffer].size;
    KT_EACH (pointer, project->inspector->pointers)
        if (pointer->buffer == buffer && pointer->offset > offset)
            end = kt_min(end, pointer->offset);
    return end - offset;
}

static int add_guessed(struct kt_project_plan *project, const char *key, size_t buffer,
                       uint64_t offset, bool known, enum kt_type type, struct kt_error *err)
{
    uint64_t size = room_at(project, buffer, offset);
    type = known && offset % kt_type_size(type) == 0 ? type : word_type(offset, size);
    return add_memory(project, key,
                      (struct kt_view){ buffer, offset, size / kt_type_size(type), type }, NULL,
                      err);
}

/* Each value must have one place and each place one value, or an edit would be lost. An expanded
 * dimension therefore has the size 1, and a tensor whose elements overlap becomes its flat memory.
 * The parts of a complex element are a last dimension. */
static struct kt_input input_of_tensor(const struct kt_tensor *tensor)
{
    struct kt_element_form form = kt_tensor_element_form(tensor->row);
    struct kt_tensor_row parts = *tensor->row, sorted = kt_tensor_in_memory_order(tensor->row);
    struct kt_input input = { .type = form.type,
                              .holder = KT_IN_BUFFER,
                              .index = tensor->view.region,
                              .offset = tensor->view.offset };
    if (!kt_tensor_ascends(&sorted) || (form.parts > 1 && parts.rank == KT_RANK_LIMIT)) {
        input.shape[0] = kt_tensor_span(&sorted) / kt_type_size(form.type);
        return input;
    }
    for (uint32_t i = 0; i < parts.rank; i++) {
        parts.shape[i] = parts.strides[i] ? parts.shape[i] : 1;
        parts.strides[i] *= form.parts;
    }
    if (form.parts > 1) {
        parts.shape[parts.rank] = form.parts;
        parts.strides[parts.rank++] = 1;
    }
    memcpy(input.shape, parts.shape, parts.rank * sizeof(*parts.shape));
    if (!kt_tensor_is_contiguous(&parts))
        memcpy(input.strides, parts.strides, parts.rank * sizeof(*parts.strides));
    return input;
}

/* Slices of one tensor can interleave without sharing a byte, so each value is looked up. */
static bool share_memory(const struct kt_input *a, const struct kt_input *b)
{
    struct kt_tensor_row one = kt_input_layout(a), other = kt_input_layout(b);
    uint64_t index[KT_RANK_LIMIT];
    if (a->holder != b->holder || a->index != b->index ||
        (!kt_tensor_spans(&one, other.address) && !kt_tensor_spans(&other, one.address)))
        return false;
    for (uint64_t i = 0, count = kt_tensor_element_count(&one); i < count; i++)
        for (uint64_t at = kt_tensor_element_address(&one, i), end = at + one.element_size;
             at < end; at += other.element_size)
            if (kt_tensor_index_of(&other, at, index))
                return true;
    return false;
}

static int add_tensor(struct kt_project_plan *project, const struct kt_tensor_row *row,
                      struct kt_error *err)
{
    const struct kt_capture *capture = project->inspector->capture;
    struct kt_tensor tensor;
    if (!kt_tensor_of_row(project->inspector, row, &tensor) ||
        tensor.view.offset + kt_tensor_span(row) >
            capture->buffers.items[tensor.view.region].size) {
        kt_log("note: %s has no key in " KT_INPUTS_FILE ", because no one buffer holds it",
               row->name);
        return 0;
    }
    struct kt_input input = input_of_tensor(&tensor);
    KT_EACH (other, project->inputs)
        if (kt_input_size(&input) <= DATA_LIMIT && share_memory(&input, other)) {
            kt_log("note: %s has no key in " KT_INPUTS_FILE ", because it shares memory with %s",
                   row->name, other->key);
            return 0;
        }
    return add_input(project, row->name, "", input, err);
}

/* A view that is given by number gets its pointer's name. */
static int add_view(struct kt_project_plan *project, const struct kt_tensor *view,
                    struct kt_error *err)
{
    const char *key = view->name;
    KT_EACH (p, project->inspector->pointers)
        if (p->argument == view->argument && p->at == view->at && kt_starts_with(view->name, "arg"))
            key = p->name;
    if (view->shaped)
        return add_memory(project, key, view->view, view->shape, err);
    return add_guessed(project, key, view->view.region, view->view.offset, true, view->view.type,
                       err);
}

/* The keys are the user's views, or else the framework's tensors, or else guesses. */
static int add_buffers(struct kt_project_plan *project, struct kt_error *err)
{
    const struct kt_inspector *inspector = project->inspector;
    bool guesses = !project->views->count && !inspector->operation.tensors.count;
    KT_EACH (view, *project->views)
        if (add_view(project, view, err) < 0)
            return -1;
    KT_EACH (row, inspector->operation.tensors)
        if (!project->views->count && add_tensor(project, row, err) < 0)
            return -1;
    KT_EACH (p, inspector->pointers)
        if (guesses && !inspector->as_loaded[p->buffer] &&
            add_guessed(project, p->name, p->buffer, p->offset, p->known, p->type, err) < 0)
            return -1;
    for (size_t i = 0; i < inspector->capture->buffers.count; i++) {
        char name[32];
        bool variable = inspector->capture->buffers.items[i].memory == KT_MEMORY_VARIABLE,
             pointed_to = false;
        snprintf(name, sizeof(name), "buffer%zu", i);
        KT_EACH (pointer, inspector->pointers)
            pointed_to |= pointer->buffer == i;
        /* A variable that still had its initial value gets no key, because the source holds that
         * value. */
        if (!pointed_to && !inspector->as_loaded[i] &&
            (variable ? !(project->plan.regions[i].flags & KT_REGION_UNUSED) : guesses) &&
            add_guessed(project, inspector->labels[i] ? inspector->labels[i] : name, i, 0,
                        inspector->declared_types[i] != KT_U8, inspector->declared_types[i],
                        err) < 0)
            return -1;
    }
    return 0;
}

int kt_project_plan_list_inputs(struct kt_project_plan *project, struct kt_error *err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < project->inspector->declaration.parameters.count; i++)
        if (add_numbers(project, i, err) < 0)
            return -1;
    if (add_buffers(project, err) < 0)
        return -1;
    KT_EACH (input, project->inputs)
        total += input->holder == KT_IN_BUFFER ? kt_input_size(input) : 0;
    if (total > DATA_LIMIT)
        return kt_fail(
            err,
            "--data json: the inputs are %s, and the limit is %s; name the parts that "
            "you want with a view, such as --as '%s=f32[8,768]'",
            kt_size_text(total).text, kt_size_text(DATA_LIMIT).text,
            project->inspector->pointers.count ? project->inspector->pointers.items[0].name : "0");
    return 0;
}

static int read_input(const struct kt_project_plan *project, struct kt_input *input,
                      unsigned char **values, struct kt_error *err)
{
    uint64_t size = kt_input_size(input);
    unsigned char *to = *values = malloc(size);
    struct kt_tensor_row layout = kt_input_layout(input);
    struct kt_tensor tensor = { .view = { input->index, input->offset, size, KT_U8 } };
    if (!to)
        return kt_no_memory(err);
    if (kt_input_has_strides(input)) {
        layout.address += project->inspector->capture->buffers.items[input->index].address;
        tensor.row = &layout;
    }
    if (input->holder == KT_IN_ARGUMENT)
        memcpy(to, (const char *)project->plan.arguments[input->index].value + input->offset, size);
    else if (kt_tensor_copy(project->inspector, &tensor, KT_BEFORE, to, err) < 0)
        return -1;
    input->checksum = kt_input_checksum(input, *values);
    return 0;
}

struct document {
    const struct kt_project_plan *project;
    unsigned char **values;
};

static int write_document(FILE *out, const void *what, struct kt_error *err)
{
    const struct document *d = what;
    (void)err;
    kt_data_write(out, d->project->inputs.items, d->project->inputs.count, d->values);
    return 0;
}

int kt_project_plan_write_inputs(struct kt_project_plan *project, const char *folder,
                                 struct kt_error *err)
{
    struct document document = { project,
                                 calloc(project->inputs.count + 1, sizeof(*document.values)) };
    int status = document.values ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < project->inputs.count; i++)
        status = read_input(project, &project->inputs.items[i], &document.values[i], err);
    if (status == 0)
        status = kt_write_in(folder, KT_INPUTS_FILE, write_document, &document, err);
    for (size_t i = 0; document.values && i < project->inputs.count; i++)
        free(document.values[i]);
    free(document.values);
    return status;
}
