#include "replay/source/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "replay/source/cubin_elf.h"

static void walk_type(const struct kt_walk *walk, Dwarf_Die *type);

/* Gives the type of a DWARF entry, with typedefs and qualifiers removed. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static bool as_number(Dwarf_Die *type, enum kt_type *number)
{
    uint64_t encoding = number_of(type, DW_AT_encoding, DW_ATE_signed);
    if (dwarf_tag(type) != DW_TAG_base_type && dwarf_tag(type) != DW_TAG_enumeration_type)
        return dwarf_diename(type) && kt_signature_small_float(dwarf_diename(type), number);
    return kt_type_of_size(size_of(type), encoding == DW_ATE_float,
                           encoding == DW_ATE_signed || encoding == DW_ATE_signed_char, number);
}

static void describe(struct kt_declared *declared, Dwarf_Die *type, bool pointee)
{
    for (int depth = 0; pointee && dwarf_tag(type) == DW_TAG_array_type; depth++)
        if (depth == KT_NESTING_LIMIT || !type_of(type, type))
            return;
    declared->size = size_of(type);
    walk_type(&(struct kt_walk){ declared, .pointee = pointee, .steps = &(unsigned){ 0 } }, type);
}

static void walk_pointer(const struct kt_walk *walk, Dwarf_Die *type)
{
    struct kt_member member = { .form = KT_FORM_POINTER };
    struct kt_declared target = { 0 };
    Dwarf_Die pointee;
    if (!walk->pointee && type_of(type, &pointee))
        describe(&target, &pointee, true);
    member.known = kt_declared_element(&target, &member.type);
    kt_declared_free(&target);
    kt_walk_add(walk, member);
}

/* A multidimensional array is described as one flat array. */
static void walk_array(const struct kt_walk *walk, Dwarf_Die *type)
{
    struct kt_member member = { .form = KT_FORM_NUMBER, .known = true };
    struct kt_walk inner;
    Dwarf_Die element;
    uint64_t step = type_of(type, &element) ? size_of(&element) : 0;
    member.length = step ? size_of(type) / step : 0;
    if (member.length && as_number(&element, &member.type)) {
        kt_walk_add(walk, member);
        return;
    }
    for (uint64_t i = 0; i < member.length && kt_walk_into(walk, NULL, i, i * step, &inner); i++)
        walk_type(&inner, &element);
}

static bool offset_of(Dwarf_Die *field, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(field, DW_AT_data_member_location, &attribute) ||
        dwarf_getlocation(&attribute, &steps, &count) != 0 || count != 1)
        return false;
    *offset = steps->number;
    return steps->atom == DW_OP_plus_uconst;
}

static void walk_record(const struct kt_walk *walk, Dwarf_Die *type)
{
    Dwarf_Die field, field_type;
    for (int more = dwarf_child(type, &field); more == 0; more = dwarf_siblingof(&field, &field)) {
        const char *name = dwarf_diename(&field);
        struct kt_walk inner;
        uint64_t offset;
        /* nvcc describes a base class as a member named "__b_" and the type. Its fields are listed
         * as the derived class's own. */
        if ((dwarf_tag(&field) == DW_TAG_member || dwarf_tag(&field) == DW_TAG_inheritance) &&
            !dwarf_hasattr(&field, DW_AT_bit_size) && offset_of(&field, &offset) &&
            type_of(&field, &field_type) &&
            kt_walk_into(walk, name && !kt_starts_with(name, "__b_") ? name : "", 0, offset,
                         &inner))
            walk_type(&inner, &field_type);
    }
}

static void walk_type(const struct kt_walk *walk, Dwarf_Die *type)
{
    struct kt_member member = { .form = KT_FORM_NUMBER, .known = true };
    int tag = dwarf_tag(type);
    if (as_number(type, &member.type))
        kt_walk_add(walk, member);
    else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type)
        walk_pointer(walk, type);
    else if (tag == DW_TAG_array_type)
        walk_array(walk, type);
    else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
        walk_record(walk, type);
}

static const char *symbol_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    name =
        name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(die);
}

static void declare(struct kt_declared *declared, Dwarf_Die *die, const char *name, bool variable)
{
    Dwarf_Die type;
    if (!declared || !type_of(die, &type))
        return;
    declared->name = name ? strdup(name) : NULL;
    describe(declared, &type, variable);
}

static bool read_unit(Dwarf_Die *unit, const char *kernel, struct kt_declaration *declaration)
{
    Dwarf_Die die, child;
    bool found = false;
    for (int more = dwarf_child(unit, &die); more == 0; more = dwarf_siblingof(&die, &die)) {
        const char *symbol = symbol_of(&die);
        if (symbol && dwarf_tag(&die) == DW_TAG_variable)
            declare(KT_PUSH(declaration->variables), &die, symbol, true);
        if (!symbol || dwarf_tag(&die) != DW_TAG_subprogram || strcmp(symbol, kernel) != 0 ||
            declaration->parameters.count)
            continue;
        found = true;
        for (int inner = dwarf_child(&die, &child); inner == 0;
             inner = dwarf_siblingof(&child, &child))
            if (dwarf_tag(&child) == DW_TAG_formal_parameter)
                declare(KT_PUSH(declaration->parameters), &child, dwarf_diename(&child), false);
    }
    return found;
}

bool kt_debug_info_declare(const void *cubin, size_t size, const char *kernel,
                           struct kt_declaration *declaration)
{
    struct kt_elf image = kt_elf_open(cubin, size);
    Dwarf *dwarf = image.elf ? dwarf_begin_elf(image.elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Die unit;
    bool found = false;
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        found |= read_unit(&unit, kernel, declaration);
    dwarf_end(dwarf);
    kt_elf_close(&image);
    return found;
}
