/* A build to test in the place of the recorded code, as the user named it with --with and --entry.
 * It lives in the supervisor, so a .cu file is compiled once however many workers there are. */
#ifndef KT_BUILD_H
#define KT_BUILD_H

#include <time.h>

#include "replay/code/compile.h"

struct kt_build {
    char *path; /* a .cu, cubin, fatbin or PTX file, or a program; NULL for the recorded cubin */
    char *real_path;     /* or NULL; later workers need it if the working folder has changed */
    char *entry;         /* the kernel, named as for --kernel; NULL for the recorded one */
    char *nvcc_flags;    /* or NULL */
    uint32_t capability; /* that `compiled` is for; 0 before a .cu file has been compiled */
    struct kt_compiled compiled;
    struct timespec modified; /* the file's time at the start */
};

/* Copies the strings, any of which may be NULL. End it with kt_build_free(), also after a failure.
 */
int kt_build_init(struct kt_build *build, const char *path, const char *entry,
                  const char *nvcc_flags, struct kt_error *err);
/* Whether it names anything but the recorded kernel in the recorded cubin. */
bool kt_build_is_given(const struct kt_build *build);
/* Each worker reads a file other than a .cu for itself. This fails once that has been rebuilt, so
 * that the verdicts of one build are not mixed with another's. */
int kt_build_check_unchanged(const struct kt_build *build, struct kt_error *err);
bool kt_build_needs_compiling(const struct kt_build *build, uint32_t capability);
/* The compiler's messages are in `compiled` afterwards, also after a failure. */
int kt_build_compile(struct kt_build *build, uint32_t capability, struct kt_error *err);
void kt_build_free(struct kt_build *build);

#endif
