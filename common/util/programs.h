/* Finds and runs other programs, above all nvcc. */
#ifndef KT_PROGRAMS_H
#define KT_PROGRAMS_H

#include <sys/types.h>

#include "common/util/files.h"
#include "common/util/strlist.h"

/* Looks a program up as a shell would. Returns 0, or an errno value. */
int kt_find_program(const char *name, char path[PATH_MAX]);
/* Looks for nvcc where a generated Makefile does, so that both use the same one: $NVCC, the
 * PATH, $CUDA_HOME, and /usr/local/cuda. */
int kt_find_nvcc(char path[PATH_MAX], struct kt_error *err);

/* Runs a program to its end, in `folder` unless that is NULL. Its output goes to the file `log`, or
 * with none to stderr. Its TMPDIR is the caller's folder `scratch`, so that whatever it leaves goes
 * with that folder. Returns 0, or 1 when the program fails. Returns -1 when it cannot be run, or
 * fails for lack of room in `scratch`. */
int kt_run_program(const struct kt_strlist *words, const char *folder, const char *scratch,
                   const char *log, struct kt_error *err);
/* Returns the process that kt_run_program() is waiting for, or 0. A signal handler may call it. */
pid_t kt_running_program(void);
/* Adds the words of --nvcc-flags. They are the user's own, so quotes, ~, variables and patterns
 * work as in a shell. Command substitution is refused. */
int kt_split_flags(const char *flags, struct kt_strlist *words, struct kt_error *err);

bool kt_is_cuda_source(const char *path);
/* Fails for a path that nvcc would misread. nvcc hands file names to a shell inside double
 * quotes, where some characters keep their special meaning. */
int kt_check_for_nvcc(const char *path, struct kt_error *err);
/* Adds the words of a command that compiles a file with -lineinfo, apart from its output. `options`
 * and `flags` (which may be NULL) are split as by a shell. */
int kt_nvcc_command(const char *source, const char *options, const char *flags,
                    struct kt_strlist *words, struct kt_error *err);
/* Runs such a command. `scratch` is as for kt_run_program(). */
int kt_compile(const char *source, const char *output, const char *options, const char *scratch,
               struct kt_error *err);
/* Adds the files that `nvcc -M` lists: the source, and then all that it includes. */
int kt_parse_dependencies(const char *text, struct kt_strlist *files, struct kt_error *err);

#endif
