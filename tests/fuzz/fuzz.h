/* Harnesses for ktrace's own readers. Each gives one input to a reader, in a scratch folder that is
 * the current one. A fault is a sanitizer's report, a hang, or a broken FUZZ_REQUIRE. */
#ifndef KT_FUZZ_H
#define KT_FUZZ_H

#include <stdlib.h>

#include "common/util/files.h"

#define FIXTURES KT_SOURCE "/tests/fixtures/"
#define SAMPLES KT_SOURCE "/tests/fuzz/samples/"

struct fuzz_input {
    const unsigned char *bytes;
    size_t size;
};

typedef void fuzz_harness(struct fuzz_input input);
fuzz_harness fuzz_capture, fuzz_suite, fuzz_recording, fuzz_trace, fuzz_journal, fuzz_compacted,
    fuzz_check, fuzz_order;         /* stored.c */
fuzz_harness fuzz_cubin, fuzz_name; /* code.c */
fuzz_harness fuzz_option, fuzz_view, fuzz_element, fuzz_data, fuzz_tolerances, fuzz_suppressions,
    fuzz_database; /* typed.c */

_Noreturn void fuzz_give_up(const char *what, const char *file, int line);
#define FUZZ_REQUIRE(condition)                                                                    \
    ((condition) ? (void)0 : fuzz_give_up(#condition, __FILE__, __LINE__))

/* These take from the front of an input, which reads as zeros past its end. */
uint64_t fuzz_take_number(struct fuzz_input *input, size_t size);
char *fuzz_take_line(struct fuzz_input *input); /* the caller frees it */

void fuzz_write_file(const char *path, struct fuzz_input content);
/* Runs `ktrace WORD...` in this process, and checks its exit code and any JSON that it was asked
 * for. `words` ends with NULL. */
void fuzz_run_command(const char *const *words);

#endif
