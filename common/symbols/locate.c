#include "common/symbols/locate.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/format/build_id.h"
#include "common/util/files.h"

#define NESTING_LIMIT 256

struct symbol {
    uint64_t address, size;
    const char *name;
};

struct kt_host_file {
    int fd;
    Elf *elf;
    Dwarf *dwarf; /* NULL without debug information */
    KT_ARRAY(struct symbol) symbols;
};

static bool is_build(Elf *elf, const char *path, const char *wanted)
{
    char build[KT_BUILD_SIZE] = "";
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE
                             ? elf_rawdata(section, NULL)
                             : NULL;
        if (data && data->d_buf)
            kt_build_from_notes(data->d_buf, data->d_size, build);
    }
    if (!build[0])
        kt_build_from_file(path, build);
    return wanted[0] && strcmp(build, wanted) == 0;
}

static int by_address(const void *a, const void *b)
{
    return kt_order(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

static void read_symbols(struct kt_host_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        GElf_Sym entry;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(data, i, &entry); i++) {
            struct symbol *symbol = GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size
                                        ? KT_PUSH(file->symbols)
                                        : NULL;
            if (symbol)
                *symbol = (struct symbol){ entry.st_value, entry.st_size,
                                           elf_strptr(file->elf, header.sh_link, entry.st_name) };
        }
    }
    if (file->symbols.count)
        qsort(file->symbols.items, file->symbols.count, sizeof(struct symbol), by_address);
}

static struct kt_host_file *open_build(const char *path, const char *build)
{
    struct kt_host_file *file = kt_is_file(path) ? calloc(1, sizeof(*file)) : NULL;
    if (!file)
        return NULL;
    elf_version(EV_CURRENT);
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    if (!file->elf || !is_build(file->elf, path, build)) {
        kt_host_file_close(file);
        return NULL;
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    read_symbols(file);
    return file;
}

struct kt_host_file *kt_host_file_open(const char *path, const char *build)
{
    char separate[PATH_MAX];
    struct kt_error ignored;
    struct kt_host_file *file = NULL;
    if (strlen(build) > 2 && kt_path(separate, &ignored, "/usr/lib/debug/.build-id/%.2s/%s.debug",
                                     build, build + 2) == 0)
        file = open_build(separate, build);
    return file ? file : open_build(path, build);
}

void kt_host_file_close(struct kt_host_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    free(file->symbols.items);
    free(file);
}

static int holds_address(const void *key, const void *item)
{
    const struct symbol *symbol = item;
    uint64_t address = *(const uint64_t *)key;
    return address < symbol->address ? -1 : address - symbol->address >= symbol->size;
}

static const char *symbol_at(const struct kt_host_file *file, uint64_t address)
{
    const struct symbol *symbol = file->symbols.count
                                      ? bsearch(&address, file->symbols.items, file->symbols.count,
                                                sizeof(*symbol), holds_address)
                                      : NULL;
    return symbol ? symbol->name : NULL;
}

/* clang writes no .debug_aranges index, so every compilation unit is searched for the address. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    for (Dwarf_CU *each = NULL;
         dwarf && dwarf_get_units(dwarf, each, &each, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* The functions that contain an address, the outermost first. */
struct scopes {
    uint64_t address;
    Dwarf_Die items[KT_INLINE_LIMIT];
    size_t count;
};

/* This replaces dwarf_getscopes(), which misses a lambda: its DWARF entry is nested in a function
 * whose address range does not hold the lambda's code. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool descend(Dwarf_Die *parent, struct scopes *scopes, bool inside, int depth)
{
    Dwarf_Die child;
    if (depth > NESTING_LIMIT || dwarf_child(parent, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine,
             code = function || tag == DW_TAG_lexical_block;
        if (code && dwarf_haspc(&child, scopes->address) > 0) {
            /* At the limit, the innermost function replaces the one before it. */
            if (function && scopes->count == KT_INLINE_LIMIT)
                scopes->count--;
            if (function)
                scopes->items[scopes->count++] = child;
            descend(&child, scopes, true, depth + 1);
            return true;
        }
        if (!inside &&
            (code || tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
             tag == DW_TAG_class_type) &&
            descend(&child, scopes, false, depth + 1))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

size_t kt_host_file_locate(struct kt_host_file *file, uint64_t address,
                           struct kt_location locations[KT_INLINE_LIMIT])
{
    struct kt_location here = { .symbol = symbol_at(file, address) };
    struct scopes scopes = { .address = address };
    const char *outermost = here.symbol;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (find_unit(file->dwarf, address, &unit)) {
        Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
        here.file = dwarf_linesrc(line, NULL, NULL);
        here.folder = text_of(&unit, DW_AT_comp_dir);
        dwarf_lineno(line, &here.line);
        dwarf_getsrcfiles(&unit, &files, NULL);
        descend(&unit, &scopes, false, 0);
    }
    locations[0] = here;
    for (size_t i = 0; i < scopes.count; i++) {
        Dwarf_Die *function = &scopes.items[scopes.count - 1 - i];
        here.symbol = i + 1 == scopes.count ? outermost : NULL;
        here.symbol = here.symbol ? here.symbol : text_of(function, DW_AT_linkage_name);
        here.symbol = here.symbol ? here.symbol : text_of(function, DW_AT_name);
        locations[i] = here;
        here.file = dwarf_filesrc(files, number_of(function, DW_AT_call_file), NULL, NULL);
        here.line = (int)number_of(function, DW_AT_call_line);
    }
    return kt_max(scopes.count, 1);
}
