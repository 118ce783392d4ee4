/* The pointers among a launch's arguments, and what they tell of the buffers that they lead to. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/read/inspector.h"

static const struct kt_member *member_over(const struct kt_declared *declared, uint64_t at)
{
    KT_EACH (member, declared->members)
        if (member->offset < at + sizeof(uint64_t) && at < member->offset + kt_member_size(member))
            return member;
    return NULL;
}

static int list_pointers(struct kt_inspector *study, size_t index, struct kt_error *err)
{
    const struct kt_declared *declared = &study->declaration.parameters.items[index];
    for (uint64_t at = 0; at + sizeof(uint64_t) <= declared->size; at += 4) {
        uint64_t address = kt_argument_word(study->capture, index, at);
        ptrdiff_t buffer = kt_capture_buffer_at(study->capture, address);
        if (buffer < 0)
            continue;
        const struct kt_member *member = member_over(declared, at);
        bool exact = member && member->offset == at && !member->length;
        struct kt_pointer *pointer = KT_PUSH(study->pointers);
        if (!pointer)
            return kt_no_memory(err);
        *pointer =
            (struct kt_pointer){ .argument = index,
                                 .at = at,
                                 .buffer = (size_t)buffer,
                                 .offset = address - study->capture->buffers.items[buffer].address,
                                 .known = exact && member->form == KT_FORM_POINTER && member->known,
                                 .type = exact ? member->type : KT_U8 };
        int length = declared->name
                         ? snprintf(pointer->name, sizeof(pointer->name), "%s", declared->name)
                         : snprintf(pointer->name, sizeof(pointer->name), "arg%zu", index);
        if (exact)
            snprintf(pointer->name + length, sizeof(pointer->name) - (size_t)length, "%s",
                     member->path);
        else if (at)
            snprintf(pointer->name + length, sizeof(pointer->name) - (size_t)length, "+%" PRIu64,
                     at);
    }
    return 0;
}

static int describe_variable(struct kt_inspector *study, size_t index, struct kt_error *err)
{
    const struct kt_buffer *buffer = &study->capture->buffers.items[index];
    struct kt_name name;
    enum kt_type type = KT_U8;
    size_t namesakes = 0;
    int status =
        kt_name_parse(&name, study->capture->names.items[buffer->name]) < 0 ? kt_no_memory(err) : 0;
    KT_EACH (variable, study->declaration.variables)
        if (status == 0 && variable->name &&
            (!strcmp(variable->name, name.mangled) || !strcmp(variable->name, name.bare)))
            namesakes += kt_declared_element(variable, &type) ? 1 : 2;
    if (namesakes == 1 && buffer->size % kt_type_size(type) == 0)
        study->declared_types[index] = type;
    if (status == 0 && kt_is_identifier(name.bare) && !(study->labels[index] = strdup(name.bare)))
        status = kt_no_memory(err);
    kt_name_free(&name);
    return status;
}

/* Its type is the one on which all pointers into it agree, and its name that of the only one. */
static int describe_buffer(struct kt_inspector *study, size_t index, struct kt_error *err)
{
    const struct kt_buffer *buffer = &study->capture->buffers.items[index];
    const struct kt_pointer *first = NULL;
    bool agreed = true, alone = true;
    KT_EACH (pointer, study->pointers) {
        if (pointer->buffer != index)
            continue;
        first = first ? first : pointer;
        alone &= pointer->offset == first->offset;
        agreed &= pointer->known && pointer->type == first->type &&
                  (buffer->size | pointer->offset) % kt_type_size(pointer->type) == 0;
    }
    free(study->labels[index]);
    study->labels[index] = NULL;
    study->declared_types[index] =
        first && agreed && study->types[index] == KT_U8 ? first->type : study->types[index];
    if (buffer->memory == KT_MEMORY_VARIABLE)
        return describe_variable(study, index, err);
    if (first && alone && study->declaration.parameters.items[first->argument].name &&
        !(study->labels[index] = strdup(first->name)))
        return kt_no_memory(err);
    return 0;
}

int kt_inspector_declare(struct kt_inspector *study, const struct kt_declaration *declaration,
                         struct kt_error *err)
{
    kt_declaration_free(&study->declaration);
    study->declaration = *declaration;
    study->pointers.count = 0;
    if (kt_declaration_settle(&study->declaration, &study->name, study->capture, err) < 0)
        return -1;
    for (size_t i = 0; i < study->capture->parameters.count; i++)
        if (list_pointers(study, i, err) < 0)
            return -1;
    for (size_t i = 0; i < study->capture->buffers.count; i++)
        if (describe_buffer(study, i, err) < 0)
            return -1;
    return 0;
}
