/* Finds and runs other programs, above all nvcc. */
#ifndef KT_PROGRAMS_H
#define KT_PROGRAMS_H

#include "common/util/files.h"
#include "common/util/strlist.h"

/* Looks a program up as a shell would. Returns 0, or an errno value. */
int kt_find_program(const char *name, char path[PATH_MAX]);
/* Looks for nvcc where a generated Makefile does, so that both use the same one: $NVCC, the
 * PATH, $CUDA_HOME, and /usr/local/cuda. */
int kt_find_nvcc(char path[PATH_MAX], struct kt_error *err);

/* Runs a program to its end, in `folder` unless that is NULL. Its output goes to the file `log`, or
 * with none to stderr. Returns 0, 1 when the program fails, or -1 when it cannot be run. */
int kt_run_program(const struct kt_strlist *words, const char *folder, const char *log,
                   struct kt_error *err);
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
/* Runs such a command. */
int kt_compile(const char *source, const char *output, const char *options, struct kt_error *err);
/* Adds the files that `nvcc -M` lists: the source, and then all that it includes. */
int kt_parse_dependencies(const char *text, struct kt_strlist *files, struct kt_error *err);

#endif
