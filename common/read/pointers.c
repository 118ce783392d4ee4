#include "common/read/pointers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns the first member that overlaps the eight bytes at `at`, or NULL. */
static const struct kt_member *overlapping_member(const struct kt_declared *declared, uint64_t at)
{
    KT_EACH (member, declared->members)
        if (member->offset < at + sizeof(uint64_t) && at < member->offset + kt_member_size(member))
            return member;
    return NULL;
}

/* `member` is the one that the pointer is, or NULL when it is known only by its offset. */
static void name_pointer(struct kt_pointer *pointer, const struct kt_declared *declared,
                         const struct kt_member *member)
{
    char *name = pointer->name;
    size_t length =
        (size_t)(declared->name ? snprintf(name, KT_LABEL_SIZE, "%s", declared->name)
                                : snprintf(name, KT_LABEL_SIZE, "arg%zu", pointer->argument));
    if (member)
        snprintf(name + length, KT_LABEL_SIZE - length, "%s", member->path);
    else if (pointer->at)
        snprintf(name + length, KT_LABEL_SIZE - length, "+%" PRIu64, pointer->at);
}

static int find_in_argument(struct kt_pointers *pointers, const struct kt_capture *capture,
                            const struct kt_operation *operation,
                            const struct kt_declared *declared, size_t index, struct kt_error *err)
{
    for (uint64_t at = 0; at + sizeof(uint64_t) <= declared->size; at += 4) {
        uint64_t address = kt_argument_word(operation, index, at);
        ptrdiff_t buffer = kt_capture_buffer_at(capture, address);
        if (buffer < 0)
            continue;
        const struct kt_member *member = overlapping_member(declared, at);
        if (member && (member->offset != at || member->length))
            member = NULL;
        struct kt_pointer *pointer = KT_PUSH(*pointers);
        if (!pointer)
            return kt_no_memory(err);
        *pointer = (struct kt_pointer){
            .argument = index,
            .at = at,
            .buffer = (size_t)buffer,
            .offset = address - capture->buffers.items[buffer].address,
            .known = member && member->form == KT_FORM_POINTER && member->known,
            .type = member ? member->type : KT_U8,
        };
        name_pointer(pointer, declared, member);
    }
    return 0;
}

int kt_pointers_find(struct kt_pointers *pointers, const struct kt_capture *capture,
                     const struct kt_operation *operation, const struct kt_declaration *declaration,
                     struct kt_error *err)
{
    pointers->count = 0;
    for (size_t i = 0; i < declaration->parameters.count; i++)
        if (find_in_argument(pointers, capture, operation, &declaration->parameters.items[i], i,
                             err) < 0)
            return -1;
    return 0;
}

/* Returns the declared variable of this name, or NULL if there is none or more than one. */
static const struct kt_declared *find_variable(const struct kt_declaration *declaration,
                                               const struct kt_name *name)
{
    const struct kt_declared *found = NULL;
    KT_EACH (variable, declaration->variables) {
        if (!variable->name ||
            (strcmp(variable->name, name->mangled) != 0 && strcmp(variable->name, name->bare) != 0))
            continue;
        if (found)
            return NULL;
        found = variable;
    }
    return found;
}

static int describe_variable(const struct kt_capture *capture,
                             const struct kt_declaration *declaration,
                             const struct kt_buffer *buffer, enum kt_type *type, char **label,
                             struct kt_error *err)
{
    struct kt_name name;
    enum kt_type element = KT_U8;
    int status =
        kt_name_parse(&name, capture->names.items[buffer->name]) < 0 ? kt_no_memory(err) : 0;
    const struct kt_declared *variable = status == 0 ? find_variable(declaration, &name) : NULL;
    if (variable && kt_declared_element(variable, &element) &&
        buffer->size % kt_type_size(element) == 0)
        *type = element;
    if (status == 0 && kt_is_identifier(name.bare) && !(*label = strdup(name.bare)))
        status = kt_no_memory(err);
    kt_name_free(&name);
    return status;
}

/* A buffer gets a type if all pointers into it agree on one. It gets the first pointer's name if
 * they all point to the same place, since otherwise it is an arena that holds several tensors. */
int kt_pointers_describe_buffer(const struct kt_pointers *pointers,
                                const struct kt_capture *capture,
                                const struct kt_declaration *declaration, size_t buffer,
                                enum kt_type *type, char **label, struct kt_error *err)
{
    const struct kt_buffer *row = &capture->buffers.items[buffer];
    const struct kt_pointer *first = NULL;
    bool same_type = true, same_offset = true;
    KT_EACH (pointer, *pointers) {
        if (pointer->buffer != buffer)
            continue;
        if (!first)
            first = pointer;
        same_offset &= pointer->offset == first->offset;
        same_type &= pointer->known && pointer->type == first->type &&
                     (row->size | pointer->offset) % kt_type_size(pointer->type) == 0;
    }
    *label = NULL;
    if (first && same_type && *type == KT_U8)
        *type = first->type;
    if (row->memory == KT_MEMORY_VARIABLE)
        return describe_variable(capture, declaration, row, type, label, err);
    if (first && same_offset && declaration->parameters.items[first->argument].name &&
        !(*label = strdup(first->name)))
        return kt_no_memory(err);
    return 0;
}
