#include "replay/source/build_info.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/cuda/symbols.h"
#include "common/util/files.h"
#include "common/util/utf8.h"

#define FILE_LIMIT 4096
#define KERNEL_BASE ((uint64_t)1 << 40)
#define INSTRUCTION_SIZE 16
#define OPCODE_MASK 0xfff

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

struct section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *rest; /* the part of the section's name after the prefix */
    char *bytes;
    size_t size;
};

/* Advances to the next section that has data and whose name begins with `start`. For the first
 * call, *s must be all zeros. */
static bool next_section(Elf *elf, const char *start, struct section *s)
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

static bool find_section(Elf *elf, const char *name, struct section *s)
{
    for (*s = (struct section){ 0 }; next_section(elf, name, s);)
        if (!*s->rest)
            return true;
    return false;
}

/* In a cubin every function starts at address 0, so the rows of the line table do not tell which
 * function they belong to. This relocates the kernel alone to KERNEL_BASE, which marks its rows. */
static void relocate_kernel(Elf *elf, const char *kernel)
{
    struct section lines, symbols, table;
    bool addends = find_section(elf, ".rela.debug_line", &table);
    size_t step = addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    if ((!addends && !find_section(elf, ".rel.debug_line", &table)) ||
        !find_section(elf, ".debug_line", &lines) || !find_section(elf, ".symtab", &symbols))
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
                   &(uint64_t){ KERNEL_BASE + (uint32_t)entry.r_addend }, 8);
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
static void decode_path(const char *escaped, char path[PATH_MAX])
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

static struct kt_line_table_file *note_file(struct kt_build_info *build, const char *escaped)
{
    char path[PATH_MAX];
    decode_path(escaped, path);
    KT_EACH (file, build->files)
        if (strcmp(file->path, path) == 0)
            return file;
    char *copy = build->files.count < FILE_LIMIT ? strdup(path) : NULL;
    struct kt_line_table_file *file = copy ? KT_PUSH(build->files) : NULL;
    if (file)
        file->path = copy;
    else
        free(copy);
    return file;
}

static void read_rows(struct kt_build_info *build, Dwarf_Lines *lines, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        int line;
        if (dwarf_lineaddr(row, &address) || address < KERNEL_BASE || dwarf_lineno(row, &line))
            continue;
        const char *path = dwarf_linesrc(row, NULL, NULL);
        struct kt_line_table_file *file = path ? note_file(build, path) : NULL;
        if (file)
            file->in_kernel = true;
        if (file && !build->kernel_file) {
            build->kernel_file = file->path;
            build->kernel_line = (unsigned)line;
        }
    }
}

static void read_lines(struct kt_build_info *build, Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t file_count, line_count;
    for (Dwarf_Off at = 0; dwarf && dwarf_next_lines(dwarf, at, &at, &unit, &files, &file_count,
                                                     &lines, &line_count) == 0;) {
        for (size_t i = 1; i < file_count; i++) {
            Dwarf_Word mtime, size;
            const char *path = dwarf_filesrc(files, i, &mtime, &size);
            struct kt_line_table_file *file = path ? note_file(build, path) : NULL;
            if (file) {
                file->mtime = mtime;
                file->size = size;
            }
        }
        read_rows(build, lines, line_count);
    }
    dwarf_end(dwarf);
}

static bool contains(const struct section *s, const char *text)
{
    return memmem(s->bytes, s->size, text, strlen(text)) != NULL;
}

/* Copies the number that follows `text` in a section, with any "a" or "f" suffix, as in "90a". */
static void word_after(const struct section *s, const char *text, char word[16])
{
    const char *at = memmem(s->bytes, s->size, text, strlen(text)), *end = s->bytes + s->size;
    size_t length = 0;
    for (at = at ? at + strlen(text) : end;
         at < end && length < 15 && *at && strchr("0123456789af", *at); at++)
        word[length++] = *at;
    if (length)
        word[length] = '\0';
}

/* The .note.nv.tkinfo section records the options of ptxas. Options of the earlier compiler stages,
 * such as --use_fast_math, can only be inferred from the embedded PTX. */
static int read_options(struct kt_build_info *build, Elf *elf)
{
    struct section s;
    char registers[16] = "";
    bool flushes = false, keeps = false, unfused = false;
    build->debug = find_section(elf, ".nv_debug_info_reg_sass", &s);
    if (find_section(elf, ".note.nv.tkinfo", &s)) {
        word_after(&s, "-arch sm_", build->real);
        word_after(&s, "-maxrregcount ", registers);
        build->linked = contains(&s, "nvlink");
        unfused = contains(&s, "-fmad false");
    }
    for (s = (struct section){ 0 }; next_section(elf, ".nv_debug_ptx_txt", &s);) {
        word_after(&s, ".target sm_", build->virtual);
        build->linked |= *s.rest == '.';
        flushes |= contains(&s, "mul.ftz.f32") || contains(&s, "add.ftz.f32") ||
                   contains(&s, "fma.rn.ftz.f32") || contains(&s, "div.approx.ftz.f32");
        keeps |= contains(&s, "mul.f32") || contains(&s, "add.f32") || contains(&s, "fma.rn.f32") ||
                 contains(&s, "div.rn.");
    }
    return (*registers && kt_strlist_format(&build->flags, "-maxrregcount=%s", registers) < 0) ||
                   (flushes && !keeps && kt_strlist_format(&build->flags, "--use_fast_math") < 0) ||
                   (unfused && kt_strlist_format(&build->flags, "-fmad=false") < 0)
               ? -1
               : 0;
}

int kt_build_info_read(struct kt_build_info *build, const void *cubin, size_t size,
                       const char *kernel, struct kt_error *err)
{
    struct kt_elf image = kt_elf_open(cubin, size);
    *build = (struct kt_build_info){ 0 };
    int status = !image.copy || read_options(build, image.elf) < 0 ? kt_no_memory(err) : 0;
    if (image.elf) {
        relocate_kernel(image.elf, kernel);
        read_lines(build, image.elf);
    }
    kt_elf_close(&image);
    return status;
}

void kt_build_info_free(struct kt_build_info *build)
{
    KT_EACH (file, build->files)
        free(file->path);
    free(build->files.items);
    kt_strlist_free(&build->flags);
}

static enum kt_code_match compare_code(const struct section *a, const struct section *b)
{
    if (a->size != b->size)
        return KT_OTHER_INSTRUCTIONS;
    for (size_t at = 0; at + INSTRUCTION_SIZE <= a->size; at += INSTRUCTION_SIZE) {
        uint16_t left, right;
        memcpy(&left, a->bytes + at, sizeof(left));
        memcpy(&right, b->bytes + at, sizeof(right));
        if ((left ^ right) & OPCODE_MASK)
            return KT_OTHER_INSTRUCTIONS;
    }
    return memcmp(a->bytes, b->bytes, a->size) ? KT_OTHER_OPERANDS : KT_IDENTICAL;
}

enum kt_code_match kt_compare_kernel_code(const void *cubin, size_t size, const void *other,
                                          size_t other_size, const char *kernel)
{
    struct kt_elf left = kt_elf_open(cubin, size), right = kt_elf_open(other, other_size);
    struct kt_cubin symbols;
    enum kt_code_match least = KT_IDENTICAL;
    bool found = false,
         readable = kt_cubin_read(&symbols, other, other_size, &(struct kt_error){ 0 }) == 0;
    for (struct section b = { 0 }; readable && next_section(right.elf, ".text.", &b);) {
        bool is_kernel = kt_symbols_agree(b.rest, kernel);
        if (!is_kernel && kt_cubin_has_kernel(&symbols, b.rest))
            continue;
        for (struct section a = { 0 }; next_section(left.elf, ".text.", &a);)
            if (kt_symbols_agree(a.rest, b.rest)) {
                least = (enum kt_code_match)kt_min(least, compare_code(&a, &b));
                found |= is_kernel;
                break;
            }
    }
    kt_cubin_free(&symbols);
    kt_elf_close(&left);
    kt_elf_close(&right);
    return found ? least : KT_NO_KERNEL;
}
