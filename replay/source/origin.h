/* Where a captured kernel's source is, and how to compile it. */
#ifndef KT_ORIGIN_H
#define KT_ORIGIN_H

#include "common/read/inspector.h"
#include "replay/source/build_info.h"
#include "replay/source/database.h"

/* From the command line; each may be NULL. */
struct kt_source_hints {
    const char *source, *nvcc_flags, *compile_commands;
};

struct kt_origin {
    const struct kt_inspector *inspector;
    struct kt_source_hints hints;
    struct kt_build_info build;
    struct kt_pathname toolkit; /* empty without nvcc */
    /* On this machine; empty for a library's kernel, or if not known. */
    struct kt_pathname kernel_file;
    struct kt_pathname nvrtc;  /* the folder of what the application gave NVRTC, or empty */
    struct kt_strlist files;   /* those of the line table that are here, and the project's own */
    struct kt_strlist changed; /* those among them that are not as the compiler saw them */
    struct kt_strlist units;   /* files that may have been compiled to get it, likeliest first */
    struct kt_database database;
    struct kt_error why; /* there are no units */
};

/* Fails only for a bad hint. End it with kt_origin_free() either way. */
int kt_origin_find(struct kt_origin *origin, const struct kt_inspector *inspector,
                   const struct kt_source_hints *hints, struct kt_error *err);
/* The flags of one of its units. Returns 1 if they are the build's or the user's, 0 if they are
 * guessed, or -1. */
int kt_origin_flags(const struct kt_origin *origin, const char *unit, struct kt_flags *flags,
                    struct kt_error *err);
/* False for the files of the system and the toolkit. */
bool kt_origin_owns(const struct kt_origin *origin, const char *path);
void kt_origin_free(struct kt_origin *origin);

#endif
