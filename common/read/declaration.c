#include "common/read/declaration.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STEP_LIMIT (16 * KT_MEMBER_LIMIT)
#define NAME_LIMIT 100

bool kt_is_identifier(const char *text)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return *text && !isdigit((unsigned char)*text) && strlen(text) <= NAME_LIMIT;
}

bool kt_walk_into(const struct kt_walk *walk, const char *field, uint64_t index, uint64_t offset,
                  struct kt_walk *inner)
{
    *inner = *walk;
    inner->offset += offset;
    size_t used = strlen(walk->path), room = sizeof(inner->path) - used;
    int length = field ? snprintf(inner->path + used, room, "%s%s", *field ? "." : "", field)
                       : snprintf(inner->path + used, room, "[%" PRIu64 "]", index);
    return (size_t)length < room && (!field || !*field || kt_is_identifier(field)) &&
           ++inner->depth <= KT_NESTING_LIMIT && ++*walk->steps <= STEP_LIMIT;
}

void kt_walk_add(const struct kt_walk *walk, struct kt_member member)
{
    member.path = walk->declared->members.count < KT_MEMBER_LIMIT ? strdup(walk->path) : NULL;
    member.offset = walk->offset;
    member.setting = walk->settable ? member.setting : KT_SET_NEVER;
    struct kt_member *slot = member.path ? KT_PUSH(walk->declared->members) : NULL;
    if (slot)
        *slot = member;
    else
        free(member.path);
}

uint64_t kt_member_size(const struct kt_member *member)
{
    return member->form == KT_FORM_POINTER
               ? sizeof(uint64_t)
               : kt_type_size(member->type) * kt_min(kt_max(member->length, 1), UINT32_MAX);
}

bool kt_declared_element(const struct kt_declared *declared, enum kt_type *type)
{
    uint64_t covered = 0;
    KT_EACH (member, declared->members) {
        if (member->form != KT_FORM_NUMBER || member->type != declared->members.items[0].type)
            return false;
        covered += kt_member_size(member);
        *type = member->type;
    }
    return covered && covered == declared->size;
}

void kt_declared_free(struct kt_declared *declared)
{
    KT_EACH (member, declared->members)
        free(member->path);
    free(declared->members.items);
    free(declared->name);
    free(declared->type);
    *declared = (struct kt_declared){ 0 };
}

/* Drops members that overlap an earlier one or lie outside the parameter. */
static void drop_misplaced_members(struct kt_declared *declared)
{
    uint64_t end = 0;
    size_t kept = 0;
    KT_EACH (member, declared->members) {
        if (member->offset < end || member->offset > declared->size ||
            kt_member_size(member) > declared->size - member->offset) {
            free(member->path);
            continue;
        }
        end = member->offset + kt_member_size(member);
        declared->members.items[kept++] = *member;
    }
    declared->members.count = kept;
}

/* Returns the launch's parameter that a declared one corresponds to, or -1. Debug information
 * leaves out a __grid_constant__ parameter that is not used, so the two lists can differ. A
 * match is certain when pairing sizes from the front and from the back gives the same one. */
static ptrdiff_t match_parameter(const struct kt_declaration *declaration,
                                 const struct kt_operation *operation, size_t index)
{
    ptrdiff_t front = -1, back = (ptrdiff_t)operation->parameters.count, end = back;
    for (size_t i = 0; i <= index && front < end; i++)
        while (++front < end &&
               operation->parameters.items[front].size != declaration->parameters.items[i].size)
            continue;
    for (size_t i = declaration->parameters.count; i-- > index && back >= 0;)
        while (--back >= 0 &&
               operation->parameters.items[back].size != declaration->parameters.items[i].size)
            continue;
    return front == back ? front : -1;
}

static void declare_from_name(struct kt_declared *declared, struct kt_argument_type type)
{
    struct kt_walk walk = { declared, .settable = true, .steps = &(unsigned){ 0 } }, inner;
    struct kt_member member = {
        .form = type.form, .known = type.known, .type = type.type, .setting = KT_SET_PLAIN
    };
    if (type.form == KT_FORM_NUMBER)
        member.setting = !type.c_name                  ? KT_SET_CAST
                         : strcmp(type.c_name, "bool") ? KT_SET_PLAIN
                                                       : KT_SET_BOOL;
    if (type.form != KT_FORM_BYTES)
        kt_walk_add(&walk, member);
    size_t lanes = kt_signature_vector(type.text, declared->size, &member.type);
    member.form = KT_FORM_NUMBER;
    member.known = true;
    declared->plain |= lanes && strcmp(type.text, "dim3") != 0;
    for (size_t i = 0; i < lanes; i++)
        if (kt_walk_into(&walk, (char[]){ "xyzw"[i], '\0' }, 0, i * kt_type_size(member.type),
                         &inner))
            kt_walk_add(&inner, member);
}

/* Source that is parsed without the build's macros can give other types than were compiled. The
 * mangled name is then right, so the declared members are dropped. */
static void drop_if_contradicted(struct kt_declared *declared, struct kt_argument_type type)
{
    const struct kt_member *whole = declared->members.items;
    if (type.form == KT_FORM_BYTES || !type.known || !declared->members.count ||
        (whole->form == type.form && whole->type == type.type && !*whole->path))
        return;
    KT_EACH (member, declared->members)
        free(member->path);
    declared->members.count = 0;
}

/* Drops names that could not tell one parameter from another. The parameters of a pack, for
 * example, all share one name. */
static void drop_unusable_names(struct kt_declaration *declaration)
{
    KT_EACH (parameter, declaration->parameters) {
        bool good = parameter->name && kt_is_identifier(parameter->name);
        for (const struct kt_declared *other = declaration->parameters.items;
             good && other < parameter; other++)
            good = !other->name || strcmp(other->name, parameter->name) != 0;
        /* An unnamed parameter is called argN, so no other parameter may have that name. */
        if (good && kt_starts_with(parameter->name, "arg") &&
            isdigit((unsigned char)parameter->name[3]))
            good = strtoull(parameter->name + 3, NULL, 10) ==
                   (size_t)(parameter - declaration->parameters.items);
        if (!good) {
            free(parameter->name);
            parameter->name = NULL;
        }
    }
}

int kt_declaration_reconcile(struct kt_declaration *declaration, const struct kt_name *name,
                             const struct kt_capture *capture, const struct kt_operation *operation,
                             struct kt_error *err)
{
    size_t count = operation->parameters.count;
    struct kt_declared *matched = calloc(count + 1, sizeof(*matched));
    if (!matched)
        return kt_no_memory(err);
    for (size_t i = 0; i < declaration->parameters.count && declaration->parameters.count <= count;
         i++) {
        ptrdiff_t place = match_parameter(declaration, operation, i);
        struct kt_declared *parameter = &declaration->parameters.items[i];
        if (place < 0)
            continue;
        matched[place] = *parameter;
        *parameter = (struct kt_declared){ .size = parameter->size };
    }
    KT_EACH (parameter, declaration->parameters)
        kt_declared_free(parameter);
    free(declaration->parameters.items);
    declaration->parameters.items = matched;
    declaration->parameters.count = declaration->parameters.capacity = count;
    for (size_t i = 0; i < count; i++) {
        matched[i].size = operation->parameters.items[i].size;
        struct kt_argument_type type = kt_signature_captured(name, capture, operation, i);
        drop_if_contradicted(&matched[i], type);
        if (!matched[i].members.count)
            declare_from_name(&matched[i], type);
        drop_misplaced_members(&matched[i]);
    }
    drop_unusable_names(declaration);
    return 0;
}

void kt_declaration_free(struct kt_declaration *declaration)
{
    KT_EACH (parameter, declaration->parameters)
        kt_declared_free(parameter);
    KT_EACH (variable, declaration->variables)
        kt_declared_free(variable);
    free(declaration->parameters.items);
    free(declaration->variables.items);
    *declaration = (struct kt_declaration){ 0 };
}
