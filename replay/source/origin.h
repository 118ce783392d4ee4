/* Finds a captured kernel's source files on this machine, and the flags to compile them with. */
#ifndef KT_ORIGIN_H
#define KT_ORIGIN_H

#include "common/read/inspector.h"
#include "replay/source/build_info.h"
#include "replay/source/database.h"

/* What the user gave with --source, --nvcc-flags and --compile-commands. Each may be NULL. */
struct kt_source_hints {
    const char *source, *nvcc_flags, *compile_commands;
};

struct kt_origin {
    const struct kt_inspector *inspector;
    struct kt_source_hints hints;
    struct kt_build_info build;
    struct kt_pathname toolkit; /* the CUDA toolkit's folder; empty without nvcc */
    /* The file on this machine that defines the kernel. Empty for a library's kernel, or if not
     * known. */
    struct kt_pathname kernel_file;
    struct kt_pathname nvrtc;  /* the folder of the kernel's saved NVRTC program, or empty */
    struct kt_strlist files;   /* the application's own files in the line table that exist here */
    struct kt_strlist changed; /* those of `files` that have changed since the build */
    struct kt_strlist
        resized;             /* those of `changed` that were surely edited, and not just touched */
    struct kt_strlist units; /* candidates for the file that was compiled, likeliest first */
    struct kt_database database;
    struct kt_error why; /* explains an empty `units` */
};

/* Fails only for a bad hint. Call kt_origin_free() afterwards, even after a failure. */
int kt_origin_find(struct kt_origin *origin, const struct kt_inspector *inspector,
                   const struct kt_source_hints *hints, struct kt_error *err);
/* A kernel of CUB or Thrust may hold no line of the application's. This adds to `units` the nearby
 * files of the name that the cubin's symbols give. Returns 0, or -1 when memory runs out. */
int kt_origin_find_library_user(struct kt_origin *origin);
/* Tells whether a file is the application's own, and not the system's or a CUDA toolkit's. */
bool kt_origin_owns(const struct kt_origin *origin, const char *path);
void kt_origin_free(struct kt_origin *origin);

#endif
