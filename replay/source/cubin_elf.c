#include "replay/source/cubin_elf.h"

#include <elfutils/libdw.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/files.h"
#include "common/util/utf8.h"

struct kt_elf kt_elf_open(const void *image, size_t size)
{
    struct kt_elf out = { .copy = malloc(size + 1) };
    elf_version(EV_CURRENT);
    if (out.copy)
        out.elf = elf_memory(memcpy(out.copy, image, size), size);
    return out;
}

void kt_elf_close(struct kt_elf *elf)
{
    elf_end(elf->elf);
    free(elf->copy);
}

bool kt_elf_next_section(Elf *elf, const char *start, struct kt_elf_section *s)
{
    size_t names;
    while (elf && elf_getshdrstrndx(elf, &names) == 0 &&
           (s->handle = elf_nextscn(elf, s->handle))) {
        const char *name =
            gelf_getshdr(s->handle, &s->header) ? elf_strptr(elf, names, s->header.sh_name) : NULL;
        Elf_Data *data = name && kt_starts_with(name, start) ? elf_getdata(s->handle, NULL) : NULL;
        if (!data || !data->d_buf)
            continue;
        s->rest = name + strlen(start);
        s->bytes = data->d_buf;
        s->size = data->d_size;
        return true;
    }
    return false;
}

bool kt_elf_find_section(Elf *elf, const char *name, struct kt_elf_section *s)
{
    for (*s = (struct kt_elf_section){ 0 }; kt_elf_next_section(elf, name, s);)
        if (!*s->rest)
            return true;
    return false;
}

void kt_elf_relocate_kernel(Elf *elf, const char *kernel)
{
    struct kt_elf_section lines, symbols, table;
    bool addends = kt_elf_find_section(elf, ".rela.debug_line", &table);
    size_t step = addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    if ((!addends && !kt_elf_find_section(elf, ".rel.debug_line", &table)) ||
        !kt_elf_find_section(elf, ".debug_line", &lines) ||
        !kt_elf_find_section(elf, ".symtab", &symbols))
        return;
    for (size_t at = 0; at + step <= table.size; at += step) {
        Elf64_Rela entry = { 0 };
        Elf64_Sym symbol;
        memcpy(&entry, table.bytes + at, step);
        if (ELF64_R_SYM(entry.r_info) >= symbols.size / sizeof(symbol) || lines.size < 8 ||
            entry.r_offset > lines.size - 8)
            continue;
        memcpy(&symbol, symbols.bytes + ELF64_R_SYM(entry.r_info) * sizeof(symbol), sizeof(symbol));
        const char *name = elf_strptr(elf, symbols.header.sh_link, symbol.st_name);
        if (name && strcmp(name, kernel) == 0)
            memcpy(lines.bytes + entry.r_offset,
                   &(uint64_t){ KT_KERNEL_BASE + (uint32_t)entry.r_addend }, 8);
    }
}

/* The line table spells file names as the PTX did, with an octal escape for each non-ASCII byte. */
static void unescape(const char *text, char path[PATH_MAX])
{
    size_t length = 0;
    for (; *text && length < PATH_MAX - 1; text++) {
        bool octal = text[0] == '\\' && strspn(text + 1, "01234567") >= 3;
        path[length++] =
            (char)(octal ? (text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0') : *text);
        text += octal ? 3 : 0;
    }
    path[length] = '\0';
}

static bool is_utf8(const char *path)
{
    char repaired[PATH_MAX];
    snprintf(repaired, sizeof(repaired), "%s", path);
    return strcmp(kt_utf8_repair(repaired), path) == 0;
}

/* The compiler splits a path into folder and file at its last slash or backslash. If the file's own
 * name is not ASCII, that is the backslash of an escape, and libdw then joins the two parts with a
 * slash. A real file may have a name such as "237.cu" too, so the backslash is restored only if
 * that gives a file that exists, or mends the path's UTF-8. */
void kt_elf_decode_path(const char *escaped, char path[PATH_MAX])
{
    char rejoined[PATH_MAX], other[PATH_MAX];
    unescape(escaped, path);
    snprintf(rejoined, sizeof(rejoined), "%s", escaped);
    char *slash = strrchr(rejoined, '/');
    if (!slash || strspn(slash + 1, "01234567") < 3 || kt_is_file(path))
        return;
    *slash = '\\';
    unescape(rejoined, other);
    if (kt_is_file(other) || (!is_utf8(path) && is_utf8(other)))
        memcpy(path, other, strlen(other) + 1);
}

static Dwarf_Line *find_row(Dwarf_Lines *lines, size_t count, uint64_t offset)
{
    Dwarf_Line *found = NULL;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        if (dwarf_lineaddr(row, &address) == 0 && address - KT_KERNEL_BASE <= offset)
            found = row;
    }
    return found;
}

/* The compiler counts a row's context from the first row of its function, and libdw from the first
 * of the whole table. */
static Dwarf_Line *caller_of(Dwarf_Lines *lines, size_t count, Dwarf_Line *row)
{
    Dwarf_Line *context = dwarf_linecontext(lines, row);
    size_t index = 0, first = 0;
    Dwarf_Addr address;
    while (context && index < count && dwarf_onesrcline(lines, index) != context)
        index++;
    while (dwarf_lineaddr(dwarf_onesrcline(lines, first), &address) == 0 &&
           address < KT_KERNEL_BASE)
        first++;
    return context ? dwarf_onesrcline(lines, first + index) : NULL;
}

static bool is_library_header(const char *path)
{
    return strstr(path, "/triton/language/") ||
           (strstr(path, "/include/") && (strstr(path, "/cuda") || strstr(path, "/targets/")));
}

uint32_t kt_cubin_line(const void *cubin, size_t size, const char *kernel, uint64_t offset,
                       char path[PATH_MAX])
{
    struct kt_elf image = kt_elf_open(cubin, size);
    Dwarf_CU *unit = NULL;
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t file_count, line_count;
    int line = 0;
    kt_elf_relocate_kernel(image.elf, kernel);
    Dwarf *dwarf = image.elf ? dwarf_begin_elf(image.elf, DWARF_C_READ, NULL) : NULL;
    for (Dwarf_Off at = 0;
         dwarf && !line &&
         dwarf_next_lines(dwarf, at, &at, &unit, &files, &file_count, &lines, &line_count) == 0;) {
        Dwarf_Line *row = find_row(lines, line_count, offset);
        for (size_t depth = 0; row && depth < line_count; depth++) {
            const char *source = dwarf_linesrc(row, NULL, NULL);
            if (!source || dwarf_lineno(row, &line) < 0)
                break;
            kt_elf_decode_path(source, path);
            row = is_library_header(path) ? caller_of(lines, line_count, row) : NULL;
        }
    }
    dwarf_end(dwarf);
    kt_elf_close(&image);
    return (uint32_t)line;
}
