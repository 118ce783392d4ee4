/* This file reads ELF by hand and not with libelf, because it runs inside the application, where
 * ktrace brings no libraries. */
#include "common/cuda/cubin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define STO_CUDA_ENTRY 0x10
#define STT_CUDA_OBJECT 13
#define R_CUDA_ABS32_LO_32 0x38 /* the low half of an address, as an operand */
#define R_CUDA_ABS32_LO_20 0x2b /* the same before sm_70 */
#define INSTRUCTION_SIZE 16

struct image {
    const unsigned char *bytes;
    size_t size;
    uint64_t sections_at, section_count;
    Elf64_Shdr section_names, symbols, symbol_names;
};

static bool in_bounds(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

static bool read_section(const struct image *image, uint64_t index, Elf64_Shdr *section)
{
    if (index >= image->section_count)
        return false;
    memcpy(section, image->bytes + image->sections_at + index * sizeof(*section), sizeof(*section));
    return true;
}

static bool has_bytes(const struct image *image, const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && in_bounds(image, section->sh_offset, section->sh_size);
}

static bool read_entry(const struct image *image, const Elf64_Shdr *table, uint64_t index,
                       void *entry, size_t size)
{
    if (!has_bytes(image, table) || index >= table->sh_size / size)
        return false;
    memcpy(entry, image->bytes + table->sh_offset + index * size, size);
    return true;
}

static const char *string_at(const struct image *image, const Elf64_Shdr *table, uint64_t offset)
{
    if (!has_bytes(image, table) || offset >= table->sh_size)
        return "";
    const char *text = (const char *)image->bytes + table->sh_offset + offset;
    return memchr(text, '\0', table->sh_size - offset) ? text : "";
}

static bool open_image(struct image *image)
{
    Elf64_Ehdr header;
    Elf64_Shdr first;
    if (!in_bounds(image, 0, sizeof(header)))
        return false;
    memcpy(&header, image->bytes, sizeof(header));
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != EM_CUDA || !in_bounds(image, header.e_shoff, sizeof(first)))
        return false;
    /* ELF keeps counts that are too large for its header in the first section. */
    memcpy(&first, image->bytes + header.e_shoff, sizeof(first));
    image->sections_at = header.e_shoff;
    image->section_count = header.e_shnum ? header.e_shnum : first.sh_size;
    if (image->section_count > (image->size - header.e_shoff) / sizeof(first) ||
        !read_section(image, header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx,
                      &image->section_names))
        return false;
    for (uint64_t i = 0; read_section(image, i, &image->symbols); i++)
        if (image->symbols.sh_type == SHT_SYMTAB)
            return has_bytes(image, &image->symbols) &&
                   read_section(image, image->symbols.sh_link, &image->symbol_names);
    return false;
}

static bool is_variable_section(const struct image *image, const Elf64_Shdr *section)
{
    const char *name = string_at(image, &image->section_names, section->sh_name);
    return !strcmp(name, ".nv.global") || !strcmp(name, ".nv.global.init") ||
           !strcmp(name, ".nv.constant3");
}

static int add_variable(struct kt_cubin *cubin, const struct image *image, const Elf64_Sym *symbol,
                        const char *name, struct kt_error *err)
{
    Elf64_Shdr section;
    if (!symbol->st_size || !read_section(image, symbol->st_shndx, &section) ||
        !is_variable_section(image, &section))
        return 0;
    if (symbol->st_value > section.sh_size || symbol->st_size > section.sh_size - symbol->st_value)
        return kt_fail(err, "the cubin's variable '%s' lies outside its section", name);
    struct kt_cubin_variable *variable = KT_PUSH(cubin->variables);
    if (!variable)
        return kt_no_memory(err);
    *variable = (struct kt_cubin_variable){ .name = name,
                                            .size = symbol->st_size,
                                            .section = symbol->st_shndx,
                                            .offset = symbol->st_value };
    if (has_bytes(image, &section))
        variable->initial = image->bytes + section.sh_offset + symbol->st_value;
    return 0;
}

static bool is_import(const Elf64_Sym *symbol, const char *name, enum kt_import import)
{
    if (symbol->st_shndx != SHN_UNDEF)
        return false;
    return import == KT_IMPORT_HEAP ? !strcmp(name, "malloc") || !strcmp(name, "free")
                                    : !strcmp(name, "cudaGraphSetConditional");
}

static bool is_kernel(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           (symbol->st_other & STO_CUDA_ENTRY);
}

static int read_symbols(struct kt_cubin *cubin, const struct image *image, struct kt_error *err)
{
    Elf64_Sym symbol;
    for (uint64_t i = 0; read_entry(image, &image->symbols, i, &symbol, sizeof(symbol)); i++) {
        const char *name = string_at(image, &image->symbol_names, symbol.st_name);
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF) {
            for (enum kt_import import = 0; import < KT_IMPORT_COUNT; import++)
                cubin->imports[import].is_called |= is_import(&symbol, name, import);
        } else if (is_kernel(&symbol)) {
            const char **kernel = KT_PUSH(cubin->kernels);
            if (!kernel)
                return kt_no_memory(err);
            *kernel = name;
        } else if ((type == STT_OBJECT || type == STT_CUDA_OBJECT) &&
                   add_variable(cubin, image, &symbol, name, err) < 0) {
            return -1;
        }
    }
    return 0;
}

/* .nv.callgraph is a list of pairs of numbers. A pair that starts with 0 opens one of these parts.
 */
enum call_graph_part {
    DIRECT_CALLS = -1,  /* the symbols of a caller and its callee */
    ADDRESS_TAKEN = -2, /* the symbol of a function that can be called through a pointer */
};
#define CALL_DEPTH_LIMIT 64

/* Marks the direct callers of the marked symbols, and sets *grew if there were new ones. Returns
 * false if the call graph cannot tell all the callers, because a marked function has its address
 * taken. */
static bool mark_callers(const struct image *image, const Elf64_Shdr *graph, bool *marked,
                         size_t count, bool *grew)
{
    int32_t pair[2], part = 0;
    *grew = false;
    for (uint64_t i = 0; read_entry(image, graph, i, pair, sizeof(pair)); i++) {
        size_t first = (uint32_t)pair[0], second = (uint32_t)pair[1];
        if (!first)
            part = pair[1];
        else if (first >= count || (part == ADDRESS_TAKEN && marked[first]))
            return false;
        else if (part == DIRECT_CALLS && second < count && marked[second] && !marked[first])
            marked[first] = *grew = true;
    }
    return true;
}

static bool find_section(const struct image *image, const char *name, Elf64_Shdr *section)
{
    for (uint64_t i = 0; read_section(image, i, section); i++)
        if (!strcmp(string_at(image, &image->section_names, section->sh_name), name))
            return has_bytes(image, section);
    return false;
}

/* Lists no kernel unless the call graph proves that it never reaches the import. */
static int find_other_kernels(struct kt_cubin *cubin, const struct image *image,
                              enum kt_import import, struct kt_error *err)
{
    size_t count = image->symbols.sh_size / sizeof(Elf64_Sym), depth = 0;
    bool *marked = calloc(count + 1, sizeof(bool)), grew = true;
    Elf64_Shdr graph;
    Elf64_Sym symbol;
    if (!marked)
        return kt_no_memory(err);
    for (size_t i = 0; read_entry(image, &image->symbols, i, &symbol, sizeof(symbol)); i++)
        marked[i] =
            is_import(&symbol, string_at(image, &image->symbol_names, symbol.st_name), import);
    bool known = find_section(image, ".nv.callgraph", &graph);
    while (known && grew)
        known = ++depth <= CALL_DEPTH_LIMIT && mark_callers(image, &graph, marked, count, &grew);
    known = known && depth > 1; /* a graph in which nothing calls them is not understood */
    for (size_t i = 0; known && read_entry(image, &image->symbols, i, &symbol, sizeof(symbol));
         i++) {
        const char **slot =
            is_kernel(&symbol) && !marked[i] ? KT_PUSH(cubin->imports[import].other_kernels) : NULL;
        if (slot)
            *slot = string_at(image, &image->symbol_names, symbol.st_name);
    }
    free(marked);
    return 0;
}

static int by_position(const void *left, const void *right)
{
    const struct kt_cubin_variable *a = left, *b = right;
    return a->section != b->section ? kt_order(a->section, b->section)
                                    : kt_order(a->offset, b->offset);
}

/* Compares a range with a variable for bsearch(). They are equal when the variable contains the
 * whole range. */
static int by_containment(const void *key, const void *item)
{
    const struct kt_cubin_variable *place = key, *variable = item;
    bool inside = place->section == variable->section && place->offset >= variable->offset &&
                  variable->size >= place->size &&
                  place->offset - variable->offset <= variable->size - place->size;
    return inside ? 0 : by_position(key, item) < 0 ? -1 : 1;
}

static int add_slot(struct kt_cubin *cubin, uint32_t section, uint64_t offset, bool code,
                    struct kt_error *err)
{
    struct kt_cubin_variable place = { .section = section, .offset = offset, .size = 8 };
    const struct kt_cubin_variable *variable =
        cubin->variables.count ? bsearch(&place, cubin->variables.items, cubin->variables.count,
                                         sizeof(place), by_containment)
                               : NULL;
    if (!variable)
        return 0;
    struct kt_cubin_slot *slot = KT_PUSH(cubin->slots);
    if (!slot)
        return kt_no_memory(err);
    *slot = (struct kt_cubin_slot){ (uint32_t)(variable - cubin->variables.items),
                                    offset - variable->offset, code };
    return 0;
}

static int read_relocations(struct kt_cubin *cubin, const struct image *image,
                            const Elf64_Shdr *table, struct kt_error *err)
{
    size_t entry_size = table->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    Elf64_Shdr section;
    Elf64_Rela entry;
    Elf64_Sym target;
    if (!read_section(image, table->sh_info, &section) ||
        (!(section.sh_flags & SHF_EXECINSTR) && !is_variable_section(image, &section)))
        return 0;
    for (uint64_t i = 0; read_entry(image, table, i, &entry, entry_size); i++) {
        if (!read_entry(image, &image->symbols, ELF64_R_SYM(entry.r_info), &target, sizeof(target)))
            continue;
        bool code = ELF64_ST_TYPE(target.st_info) == STT_FUNC;
        /* An address in the function's own section is a return address, and not a function
         * pointer. */
        if (section.sh_flags & SHF_EXECINSTR)
            cubin->takes_code_addresses |= code &&
                                           (ELF64_R_TYPE(entry.r_info) == R_CUDA_ABS32_LO_32 ||
                                            ELF64_R_TYPE(entry.r_info) == R_CUDA_ABS32_LO_20) &&
                                           target.st_shndx != SHN_UNDEF &&
                                           target.st_shndx != table->sh_info;
        else if (add_slot(cubin, table->sh_info, entry.r_offset, code, err) < 0)
            return -1;
    }
    return 0;
}

int kt_cubin_read(struct kt_cubin *cubin, const void *bytes, size_t size, struct kt_error *err)
{
    struct image image = { .bytes = bytes, .size = size };
    Elf64_Shdr table;
    *cubin = (struct kt_cubin){ 0 };
    if (!open_image(&image))
        return kt_fail(err, "the kernel's code is not a readable cubin");
    if (read_symbols(cubin, &image, err) < 0)
        return -1;
    for (enum kt_import import = 0; import < KT_IMPORT_COUNT; import++)
        if (cubin->imports[import].is_called && find_other_kernels(cubin, &image, import, err) < 0)
            return -1;
    if (cubin->variables.count)
        qsort(cubin->variables.items, cubin->variables.count, sizeof(*cubin->variables.items),
              by_position);
    for (uint64_t i = 0; read_section(&image, i, &table); i++)
        if ((table.sh_type == SHT_RELA || table.sh_type == SHT_REL) &&
            read_relocations(cubin, &image, &table, err) < 0)
            return -1;
    return 0;
}

void kt_cubin_free(struct kt_cubin *cubin)
{
    free(cubin->kernels.items);
    for (size_t i = 0; i < KT_IMPORT_COUNT; i++)
        free(cubin->imports[i].other_kernels.items);
    free(cubin->variables.items);
    free(cubin->slots.items);
    *cubin = (struct kt_cubin){ 0 };
}

const unsigned char *kt_cubin_code(const void *bytes, size_t size, const char *kernel,
                                   size_t *code_size)
{
    struct image image = { .bytes = bytes, .size = size };
    Elf64_Shdr section;
    if (!open_image(&image))
        return NULL;
    for (uint64_t i = 0; read_section(&image, i, &section); i++) {
        const char *name = string_at(&image, &image.section_names, section.sh_name);
        if (kt_starts_with(name, ".text.") && strcmp(name + strlen(".text."), kernel) == 0 &&
            has_bytes(&image, &section)) {
            *code_size = section.sh_size;
            return image.bytes + section.sh_offset;
        }
    }
    return NULL;
}

bool kt_cubin_has_kernel(const struct kt_cubin *cubin, const char *name)
{
    KT_EACH (kernel, cubin->kernels)
        if (strcmp(*kernel, name) == 0)
            return true;
    return false;
}

bool kt_cubin_kernel_calls(const struct kt_cubin *cubin, const char *name, enum kt_import import)
{
    KT_EACH (kernel, cubin->imports[import].other_kernels)
        if (strcmp(*kernel, name) == 0)
            return false;
    return cubin->imports[import].is_called;
}

static bool find_code(const struct image *image, Elf64_Shdr *code)
{
    for (uint64_t i = 0; read_section(image, i, code); i++)
        if (code->sh_flags & SHF_EXECINSTR)
            return has_bytes(image, code) && code->sh_size >= INSTRUCTION_SIZE;
    return false;
}

/* Adjusts a stretch of the file for `padding` bytes that were inserted after the code. */
static void make_room(Elf64_Off *offset, Elf64_Xword *size, const Elf64_Shdr *code, size_t padding)
{
    if (*offset >= code->sh_offset + code->sh_size)
        *offset += padding;
    else if (*offset + *size > code->sh_offset)
        *size += padding;
}

static void lengthen_kernel(unsigned char *symbols, size_t size, size_t padding)
{
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof(symbol) <= size; at += sizeof(symbol)) {
        memcpy(&symbol, symbols + at, sizeof(symbol));
        if (is_kernel(&symbol))
            symbol.st_size += padding;
        memcpy(symbols + at, &symbol, sizeof(symbol));
    }
}

static void adjust_tables(unsigned char *copy, const Elf64_Shdr *code, size_t padding)
{
    Elf64_Ehdr *header = (void *)copy;
    header->e_shoff += padding;
    header->e_phoff += padding;
    for (size_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr *section = (Elf64_Shdr *)(void *)(copy + header->e_shoff) + i;
        Elf64_Xword none = 0;
        make_room(&section->sh_offset, section->sh_type == SHT_NOBITS ? &none : &section->sh_size,
                  code, padding);
        if (section->sh_type == SHT_SYMTAB)
            lengthen_kernel(copy + section->sh_offset, section->sh_size, padding);
    }
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr *segment = (Elf64_Phdr *)(void *)(copy + header->e_phoff) + i;
        Elf64_Xword before = segment->p_filesz;
        make_room(&segment->p_offset, &segment->p_filesz, code, padding);
        segment->p_memsz += segment->p_filesz - before;
    }
}

/* The compiler ends a kernel's code with instructions that do nothing, so the last is repeated. */
void *kt_cubin_pad(const void *bytes, size_t size, size_t padding)
{
    struct image image = { .bytes = bytes, .size = size };
    Elf64_Ehdr header;
    Elf64_Shdr code;
    if (!open_image(&image) || !find_code(&image, &code))
        return NULL;
    memcpy(&header, bytes, sizeof(header));
    size_t end = code.sh_offset + code.sh_size;
    bool has_tables_last = header.e_shoff >= end && header.e_phoff >= end &&
                           (header.e_shoff | header.e_phoff) % _Alignof(Elf64_Shdr) == 0 &&
                           in_bounds(&image, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    unsigned char *copy = has_tables_last ? malloc(size + padding) : NULL;
    if (!copy)
        return NULL;
    memcpy(copy, image.bytes, end);
    for (size_t at = end; at < end + padding; at += INSTRUCTION_SIZE)
        memcpy(copy + at, image.bytes + end - INSTRUCTION_SIZE, INSTRUCTION_SIZE);
    memcpy(copy + end + padding, image.bytes + end, size - end);
    adjust_tables(copy, &code, padding);
    return copy;
}
