/* Reads from a cubin how it was built: its source files, architecture and compiler flags. Also
 * compares a kernel's machine code in two cubins. */
#ifndef KT_BUILD_INFO_H
#define KT_BUILD_INFO_H

#include "common/util/error.h"
#include "common/util/strlist.h"
#include "replay/source/ptx_traits.h"

struct kt_line_table_file {
    char *path;
    uint64_t mtime, size; /* as the compiler saw the file; 0 if not known */
    bool in_kernel;       /* some of the kernel's code comes from this file */
};

/* Any member may be empty, and that is not an error. A cubin without a line table has no files. */
struct kt_build_info {
    KT_ARRAY(struct kt_line_table_file) files;
    const char *kernel_file; /* the path in `files` that defines the kernel, or NULL */
    unsigned kernel_line;
    char real[16], virtual[16];  /* architectures of the machine code and the PTX, such as "90a" */
    bool debug, linked;          /* built with -G; built with -rdc */
    bool has_ptxas_options;      /* CUDA 12 does not note them in code for sm_90 or earlier */
    struct kt_strlist flags;     /* other nvcc flags that can be recognised in the code */
    struct kt_ptx_traits traits; /* of the kernel */
    unsigned toolkit_version;    /* such as 124 for CUDA 12.4 */
    /* The name of the file that was compiled, with "_" for each character that an identifier cannot
     * hold. Only some symbols carry it. */
    char unit_name[256];
};

/* Fails only when memory runs out. Call kt_build_info_free() afterwards, even after a failure. */
int kt_build_info_read(struct kt_build_info *build, const void *cubin, size_t size,
                       const char *kernel, struct kt_error *err);
void kt_build_info_free(struct kt_build_info *build);

/* How closely two versions of a kernel's machine code agree, from worst to best. */
enum kt_code_match {
    KT_NO_KERNEL,
    KT_OTHER_INSTRUCTIONS,
    KT_OTHER_OPERANDS, /* the same opcodes, but a variable has moved or a constant changed */
    KT_IDENTICAL,
};
/* Compares the kernel and every device function that both cubins have, and gives the worst
 * match. */
enum kt_code_match kt_compare_kernel_code(const void *cubin, size_t size, const void *other,
                                          size_t other_size, const char *kernel);
/* Returns the name of a variable that both cubins have with different initial values, or NULL. The
 * caller frees it. Such code gives other results from the same instructions. */
char *kt_find_other_initial_value(const void *cubin, size_t size, const void *other,
                                  size_t other_size);

#endif
