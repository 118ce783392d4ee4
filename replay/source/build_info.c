#include "replay/source/build_info.h"

#include <elfutils/libdw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/cuda/symbols.h"
#include "common/util/paths.h"
#include "replay/source/cubin_elf.h"

#define FILE_LIMIT 4096
#define INSTRUCTION_SIZE 16
#define OPCODE_MASK 0xfff

/* Cubins of CUDA 12 for up to sm_90 have this version, and their architecture in the ELF flags. */
#define OLD_ABI 7
#define OLD_ABI_SUFFIX_A 0x800

/* The attributes in a kernel's .nv.info section. */
enum { MAX_THREADS = 0x05, REGISTER_LIMIT = 0x1b, TOOLKIT_VERSION = 0x37 };
#define SIZED_FORMAT 4
#define NO_REGISTER_LIMIT 255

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

/* Returns the first 16 bits of one of a kernel's attributes, or 0. Each has a format, an id, and
 * then its value or the size of that. */
static unsigned kernel_attribute(Elf *elf, const char *kernel, unsigned char id)
{
    for (struct kt_elf_section s = { 0 }; kt_elf_next_section(elf, ".nv.info.", &s);)
        for (size_t at = kt_symbols_agree(s.rest, kernel) ? 0 : s.size; at + 4 <= s.size;) {
            bool sized = s.bytes[at] == SIZED_FORMAT, wanted = (unsigned char)s.bytes[at + 1] == id;
            uint16_t value;
            memcpy(&value, s.bytes + at + 2, sizeof(value));
            if (wanted && sized && at + 6 <= s.size)
                memcpy(&value, s.bytes + at + 4, sizeof(value));
            if (wanted)
                return value;
            at += 4 + (sized ? (size_t)value : 0);
        }
    return 0;
}

static void read_architectures(struct kt_build_info *build, Elf *elf,
                               const struct kt_elf_section *note)
{
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) && header.e_ident[EI_ABIVERSION] == OLD_ABI) {
        const char *suffix = header.e_flags & OLD_ABI_SUFFIX_A ? "a" : "";
        unsigned real = header.e_flags & 0xff, virtual = header.e_flags >> 16 & 0xff;
        snprintf(build->real, sizeof(build->real), "%u%s", real, suffix);
        if (virtual && virtual < real)
            snprintf(build->virtual, sizeof(build->virtual), "%u", virtual);
    }
    word_after(note, "-arch sm_", build->real);
    for (struct kt_elf_section s = { 0 }; kt_elf_next_section(elf, ".nv_debug_ptx_txt", &s);) {
        word_after(&s, ".target sm_", build->virtual);
        build->linked |= *s.rest == '.';
    }
}

/* A linked cubin has a note for each object, the device runtime's among them, so there the kernel's
 * own attribute must tell its limit. Launch bounds set that attribute too. */
static int read_register_limit(struct kt_build_info *build, Elf *elf, const char *kernel,
                               const struct kt_elf_section *note)
{
    char noted[16] = "";
    unsigned limit = kernel_attribute(elf, kernel, REGISTER_LIMIT);
    if (note->size && !build->linked) {
        word_after(note, "-maxrregcount ", noted);
        limit = (unsigned)strtoul(noted, NULL, 10);
    } else if (limit == NO_REGISTER_LIMIT || kernel_attribute(elf, kernel, MAX_THREADS)) {
        limit = 0;
    }
    return limit && kt_strlist_format(&build->flags, "-maxrregcount=%u", limit) < 0 ? -1 : 0;
}

static int read_ptxas_options(struct kt_build_info *build, const struct kt_elf_section *note)
{
    static const struct {
        const char *noted, *flag;
    } options[] = {
        { "-fmad false", "-fmad=false" },   { "-O 0", "-Xptxas=-O0" },
        { "-O 1", "-Xptxas=-O1" },          { "-O 2", "-Xptxas=-O2" },
        { "-dlcm ca", "-Xptxas=-dlcm=ca" }, { "-dlcm cg", "-Xptxas=-dlcm=cg" },
        { "-dlcm cs", "-Xptxas=-dlcm=cs" }, { "-dlcm cv", "-Xptxas=-dlcm=cv" },
    };
    int status = 0;
    for (size_t i = 0; i < KT_COUNT(options); i++)
        if (contains(note, options[i].noted))
            status |= kt_paths_add(&build->flags, options[i].flag);
    return status;
}

/* Inline assembly and library functions keep their form under any flags, so the majority decides.
 * A kernel with no such arithmetic has the flags that the rest of its file shows. */
static int infer_fast_math(struct kt_build_info *build, Elf *elf)
{
    const uint64_t *own = build->traits.counts;
    const struct kt_ptx_traits traits =
        own[KT_PTX_FLUSHING] || own[KT_PTX_KEEPING] ? build->traits : kt_ptx_traits_read(elf, NULL);
    const uint64_t *counts = traits.counts;
    if (counts[KT_PTX_FLUSHING] <= counts[KT_PTX_KEEPING])
        return 0;
    bool exact = (counts[KT_PTX_EXACT_DIVISION] || counts[KT_PTX_EXACT_ROOT]) &&
                 !counts[KT_PTX_FAST_DIVISION];
    return kt_paths_add(&build->flags, exact ? "-ftz=true" : "--use_fast_math");
}

/* The note records the options of ptxas. Those of the earlier compiler stages, such as
 * --use_fast_math, can only be inferred from the embedded PTX. */
static int read_options(struct kt_build_info *build, Elf *elf, const char *kernel)
{
    struct kt_elf_section note;
    build->debug = kt_elf_find_section(elf, ".nv_debug_info_reg_sass", &note);
    if (!kt_elf_find_section(elf, ".note.nv.tkinfo", &note))
        note = (struct kt_elf_section){ .bytes = "" };
    build->has_ptxas_options = note.size > 0;
    build->linked = contains(&note, "nvlink");
    build->traits = kt_ptx_traits_read(elf, kernel);
    build->toolkit_version = kernel_attribute(elf, kernel, TOOLKIT_VERSION);
    read_architectures(build, elf, &note);
    return read_register_limit(build, elf, kernel, &note) | infer_fast_math(build, elf) |
           read_ptxas_options(build, &note);
}

/* A symbol with internal linkage holds _INTERNAL_<8 hex digits>_<length>_<the file's name>_. */
static void read_unit_name(struct kt_build_info *build, Elf *elf)
{
    static const char mark[] = "_INTERNAL_";
    struct kt_elf_section s;
    const char *at = kt_elf_find_section(elf, ".strtab", &s) && s.size && !s.bytes[s.size - 1]
                         ? memmem(s.bytes, s.size, mark, strlen(mark))
                         : NULL;
    char *name;
    if (!at || strlen(at += strlen(mark)) < 9)
        return;
    size_t length = strtoul(at + 9, &name, 10);
    if (length < sizeof(build->unit_name) && length < strlen(name))
        memcpy(build->unit_name, name + 1, length);
}

int kt_build_info_read(struct kt_build_info *build, const void *cubin, size_t size,
                       const char *kernel, struct kt_error *err)
{
    struct kt_elf image = kt_elf_open(cubin, size);
    *build = (struct kt_build_info){ 0 };
    int status = !image.copy || read_options(build, image.elf, kernel) < 0 ? kt_no_memory(err) : 0;
    if (image.elf) {
        kt_elf_relocate_kernel(image.elf, kernel);
        read_lines(build, image.elf);
        read_unit_name(build, image.elf);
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

/* Before sm_90, the compiler keeps a function's wider literals in a constant bank of its own. */
static bool have_same_literals(Elf *left, Elf *right, const char *function)
{
    struct kt_elf_section found[2] = { 0 };
    for (size_t i = 0; i < 2; i++) {
        bool more;
        while ((more = kt_elf_next_section(i ? right : left, ".nv.constant2.", &found[i])) &&
               !kt_symbols_agree(found[i].rest, function))
            continue;
        if (!more)
            return true;
    }
    return found[0].size == found[1].size &&
           memcmp(found[0].bytes, found[1].bytes, found[0].size) == 0;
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
                if (!have_same_literals(left.elf, right.elf, a.rest))
                    least = (enum kt_code_match)kt_min(least, KT_OTHER_OPERANDS);
                found |= is_kernel;
                break;
            }
    }
    kt_cubin_free(&symbols);
    kt_elf_close(&left);
    kt_elf_close(&right);
    return found ? least : KT_NO_KERNEL;
}

static bool start_alike(const struct kt_cubin_variable *a, const struct kt_cubin_variable *b)
{
    if (a->size != b->size)
        return false;
    if (a->initial && b->initial)
        return memcmp(a->initial, b->initial, a->size) == 0;
    return (!a->initial || kt_all_zero(a->initial, a->size)) &&
           (!b->initial || kt_all_zero(b->initial, b->size));
}

static bool holds_address(const struct kt_cubin *cubin, const struct kt_cubin_variable *variable)
{
    KT_EACH (slot, cubin->slots)
        if (&cubin->variables.items[slot->variable] == variable)
            return true;
    return false;
}

/* The compiler numbers its own variables, such as $str$1 and __unnamed_2, anew in each build. */
char *kt_find_other_initial_value(const void *cubin, size_t size, const void *other,
                                  size_t other_size)
{
    struct kt_cubin left = { 0 }, right = { 0 };
    char *name = NULL;
    bool readable = kt_cubin_read(&left, cubin, size, &(struct kt_error){ 0 }) == 0 &&
                    kt_cubin_read(&right, other, other_size, &(struct kt_error){ 0 }) == 0;
    KT_EACH (b, right.variables) {
        bool named = false, alike = false;
        if (!readable || name || strchr(b->name, '$') || kt_starts_with(b->name, "__") ||
            holds_address(&right, b))
            continue;
        KT_EACH (a, left.variables)
            if (kt_symbols_agree(a->name, b->name)) {
                named = true;
                alike |= start_alike(a, b);
            }
        name = named && !alike ? strdup(b->name) : NULL;
    }
    kt_cubin_free(&left);
    kt_cubin_free(&right);
    return name;
}
