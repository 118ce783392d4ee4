/* What a cubin tells of how it was built, and whether another holds the same kernel. */
#ifndef KT_BUILD_INFO_H
#define KT_BUILD_INFO_H

#include <libelf.h>

#include "common/util/error.h"
#include "common/util/strlist.h"

struct kt_line_table_file {
    char *path;
    uint64_t mtime, size; /* 0 when not known */
    bool in_kernel;       /* some of the kernel's code is from it */
};

/* A cubin without a line table has no files; none of this is an error. */
struct kt_build_info {
    KT_ARRAY(struct kt_line_table_file) files;
    const char *kernel_file; /* one of those paths, or NULL */
    unsigned kernel_line;
    char real[16], virtual[16]; /* "90a": what the code is for, and its PTX; or empty */
    bool debug, linked;         /* -G; -rdc */
    struct kt_strlist flags;    /* others that left a trace in the code */
};

/* Fails only when memory runs out. End it with kt_build_info_free() either way. */
int kt_build_info_read(struct kt_build_info *build, const void *cubin, size_t size,
                       const char *kernel, struct kt_error *err);
void kt_build_info_free(struct kt_build_info *build);

enum kt_code_match {
    KT_NO_KERNEL,
    KT_OTHER_INSTRUCTIONS,
    KT_OTHER_OPERANDS, /* as when variables lie elsewhere, or a constant has changed */
    KT_IDENTICAL,
};
/* Of the kernel, and of the device functions that both have. */
enum kt_code_match kt_compare_kernel_code(const void *cubin, size_t size, const void *other,
                                          size_t other_size, const char *kernel);

/* libelf writes to an image that it reads, so this is over a copy. */
struct kt_elf {
    Elf *elf; /* NULL when the image is unreadable */
    char *copy;
};
struct kt_elf kt_elf_open(const void *image, size_t size);
void kt_elf_close(struct kt_elf *elf);

#endif
