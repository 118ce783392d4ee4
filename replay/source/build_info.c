#include "replay/source/build_info.h"

#include <elfutils/libdw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/cuda/symbols.h"
#include "common/util/files.h"
#include "replay/source/cubin_elf.h"

#define FILE_LIMIT 4096
#define INSTRUCTION_SIZE 16
#define OPCODE_MASK 0xfff

static struct kt_line_table_file *note_file(struct kt_build_info *build, const char *escaped)
{
    char path[PATH_MAX];
    kt_elf_decode_path(escaped, path);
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
        if (dwarf_lineaddr(row, &address) || address < KT_KERNEL_BASE || dwarf_lineno(row, &line))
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

static bool contains(const struct kt_elf_section *s, const char *text)
{
    return memmem(s->bytes, s->size, text, strlen(text)) != NULL;
}

/* Copies the number that follows `text` in a section, with any "a" or "f" suffix, as in "90a". */
static void word_after(const struct kt_elf_section *s, const char *text, char word[16])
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
    struct kt_elf_section s;
    char registers[16] = "";
    bool flushes = false, keeps = false, unfused = false;
    build->debug = kt_elf_find_section(elf, ".nv_debug_info_reg_sass", &s);
    if (kt_elf_find_section(elf, ".note.nv.tkinfo", &s)) {
        word_after(&s, "-arch sm_", build->real);
        word_after(&s, "-maxrregcount ", registers);
        build->linked = contains(&s, "nvlink");
        unfused = contains(&s, "-fmad false");
    }
    for (s = (struct kt_elf_section){ 0 }; kt_elf_next_section(elf, ".nv_debug_ptx_txt", &s);) {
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
        kt_elf_relocate_kernel(image.elf, kernel);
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

static enum kt_code_match compare_code(const struct kt_elf_section *a,
                                       const struct kt_elf_section *b)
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
    for (struct kt_elf_section b = { 0 };
         readable && kt_elf_next_section(right.elf, ".text.", &b);) {
        bool is_kernel = kt_symbols_agree(b.rest, kernel);
        if (!is_kernel && kt_cubin_has_kernel(&symbols, b.rest))
            continue;
        for (struct kt_elf_section a = { 0 }; kt_elf_next_section(left.elf, ".text.", &a);)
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
