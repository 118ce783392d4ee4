/* A build to test in the place of the recorded code, as the user named it with --with and --entry.
 * It lives in the supervisor, so a .cu file is compiled once however many workers there are. */
#ifndef KT_BUILD_H
#define KT_BUILD_H

#include <time.h>

#include "common/format/capture.h"
#include "replay/code/compile.h"
#include "replay/engine/replay.h"

struct kt_build {
    /* a .cu, .py, cubin, fatbin or PTX file, a program, or NULL for the recorded cubin */
    char *path;
    char *real_path;  /* or NULL; later workers need it if the working folder has changed */
    char *entry;      /* the kernel, named as for --kernel; NULL for the recorded one */
    char *nvcc_flags; /* or NULL */
    /* Words of the form NAME=VALUE, to add before it is compiled. For a .cu file each is a macro,
     * except that maxrregcount=N limits the registers, or with 0 does not. For a .py file each
     * overrides a constexpr, or one of num_warps, num_stages, num_ctas and maxnreg. */
    struct kt_strlist parameters;
    uint32_t capability; /* that `compiled` is for; 0 before a source file has been compiled */
    struct kt_digest compiled_for; /* a .py file: the digest of that capture's Triton source */
    struct kt_compiled compiled;
    struct timespec modified; /* the file's time at the start */
};

/* Copies the strings, any of which may be NULL. End it with kt_build_free(), also after a failure.
 */
int kt_build_init(struct kt_build *build, const char *path, const char *entry,
                  const char *nvcc_flags, struct kt_error *err);
/* Adds words of the form NAME=VALUE, which end with a NULL. `words` may be NULL. */
int kt_build_add_parameters(struct kt_build *build, const char *const *words, struct kt_error *err);
/* Whether it names anything but the recorded kernel in the recorded cubin. */
bool kt_build_is_given(const struct kt_build *build);
/* Any file but a .cu is read more than once. This fails once that has been rebuilt, so that the
 * verdicts of one build are not mixed with another's. */
int kt_build_check_unchanged(const struct kt_build *build, struct kt_error *err);

/* A .py file is compiled with the signature and the constexprs of a capture, which kt_group_open()
 * and kt_capture_file_capture() give. For any other build, `capture` may be NULL below. */
bool kt_build_depends_on_capture(const struct kt_build *build);
bool kt_build_needs_compiling(const struct kt_build *build, const struct kt_capture *capture,
                              uint32_t capability);
/* It needs no GPU and reads no capture's file, so a forked child or a thread may call it to fill
 * the cache. The compiler's messages are in `compiled` afterwards, also after a failure. */
int kt_build_compile(struct kt_build *build, const struct kt_capture *capture, uint32_t capability,
                     struct kt_error *err);
/* Returns the shape to launch a capture's kernel with, where the user gives none. That is the
 * recorded one, with the block and the shared size of a .py file that has been compiled for it. */
struct kt_shape kt_build_shape(const struct kt_build *build, const struct kt_capture *capture);
void kt_build_free(struct kt_build *build);

#endif
