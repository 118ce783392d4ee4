/* Finding other programs, and running nvcc. */
#ifndef KT_PROGRAMS_H
#define KT_PROGRAMS_H

#include "common/files.h"

/* Looks a program up as a shell would. Returns 0, or an errno value. */
int kt_find_program(const char *name, char path[PATH_MAX]);
/* Where a generated Makefile would: $NVCC, the PATH, $CUDA_HOME, /usr/local/cuda. */
int kt_find_nvcc(char path[PATH_MAX], struct kt_error *err);

bool kt_is_cuda_source(const char *path);
/* Compiles with -lineinfo. `options` and `flags` (which may be NULL) are split as by a shell. */
int kt_compile(const char *source, const char *output, const char *options, const char *flags,
               struct kt_error *err);

#endif
