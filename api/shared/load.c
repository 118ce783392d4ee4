/* What happens as libktrace-api.so is loaded. The ktrace command links api/ without this file, and
 * so keeps its messages on stderr. */
#include <stdio.h>

#include "common/util/log.h"

/* Distributions compile their static HDF5 for position-independent executables. Such code can go
 * into a shared library if every variable that it uses is defined in that library, which leaves
 * libc's stdout and stderr. The linker's --wrap redirects those two to the variables below. */
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern FILE *__real_stderr;
FILE *__wrap_stdout, *__wrap_stderr;
// NOLINTEND(bugprone-reserved-identifier)

/* HDF5 prints its errors on each thread that has not told it otherwise, and a user may pass a
 * handle to any thread. A stream with no functions discards what is written to it. */
__attribute__((constructor)) static void silence_library(void)
{
    FILE *discard = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 });
    __wrap_stdout = __wrap_stderr = discard ? discard : __real_stderr;
    kt_log_set_sink(NULL, NULL);
}
