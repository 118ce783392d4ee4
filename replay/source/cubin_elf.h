/* Reads a cubin's sections and its line table with libelf and libdw. */
#ifndef KT_CUBIN_ELF_H
#define KT_CUBIN_ELF_H

#include <gelf.h>
#include <limits.h>

#include "common/util/base.h"

#define KT_KERNEL_BASE ((uint64_t)1 << 40)

/* An ELF image opened with libelf. libelf writes to the memory that it reads, so it gets a copy. */
struct kt_elf {
    Elf *elf; /* NULL when the image is unreadable */
    char *copy;
};
struct kt_elf kt_elf_open(const void *image, size_t size);
void kt_elf_close(struct kt_elf *elf);

struct kt_elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *rest; /* the part of the section's name after the prefix */
    char *bytes;
    size_t size;
};

/* Advances to the next section that has data and whose name begins with `start`. For the first
 * call, *s must be all zeros. */
bool kt_elf_next_section(Elf *elf, const char *start, struct kt_elf_section *s);
bool kt_elf_find_section(Elf *elf, const char *name, struct kt_elf_section *s);

/* In a cubin every function starts at address 0, so the rows of the line table do not tell which
 * function they belong to. This relocates the kernel alone to KT_KERNEL_BASE, which marks its rows.
 */
void kt_elf_relocate_kernel(Elf *elf, const char *kernel);
/* Gives the true spelling of a path from the line table. */
void kt_elf_decode_path(const char *escaped, char path[PATH_MAX]);

/* Returns the line of the instruction at an offset in a kernel, and gives its file; or returns 0.
 * For code that was inlined from CUDA's or Triton's own headers, that is the line of the call. */
uint32_t kt_cubin_line(const void *cubin, size_t size, const char *kernel, uint64_t offset,
                       char path[PATH_MAX]);

#endif
