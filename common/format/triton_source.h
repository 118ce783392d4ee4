/* The Python source of a Triton kernel and all that it was compiled with, as a capture's table
 * `triton` holds them. docs/format.md describes that text, and tracer/adapters/triton_builds.py
 * writes it. Each line is KIND, NAME and VALUE, separated by tabs. */
#ifndef KT_TRITON_SOURCE_H
#define KT_TRITON_SOURCE_H

#include <stdio.h>

#include "common/format/capture.h"

#define KT_TRITON_SOURCE_LIMIT KT_MIB /* of one kernel's text */

/* It borrows from a capture, and has no zero at its end. The size is 0 for any other kernel. */
struct kt_triton_source {
    const char *text;
    size_t size;
};

struct kt_triton_field {
    const char *name, *value;
    int name_length, value_length;
};

/* Gives nothing for a recording, whose kernels have a source each. */
struct kt_triton_source kt_triton_source_of(const struct kt_capture *capture);
struct kt_triton_source kt_triton_source_of_cubin(const struct kt_capture *capture,
                                                  struct kt_blob cubin);
/* Returns false when memory runs out. */
bool kt_triton_source_add(struct kt_capture *capture, struct kt_blob cubin,
                          struct kt_triton_source source);

/* Finds the next line of a kind, and moves `rest` past it. */
bool kt_triton_next(struct kt_triton_source *rest, const char *kind, struct kt_triton_field *field);
bool kt_triton_find(struct kt_triton_source source, const char *kind, const char *name,
                    struct kt_triton_field *field);

/* Returns the value of a line of the kind `about`, which is empty if there is none. */
struct kt_triton_fact {
    char text[1024];
};
struct kt_triton_fact kt_triton_about(struct kt_triton_source source, const char *name);
/* Whether the Python text is there. If only its lack is, `about lack` tells why. */
bool kt_triton_has_text(struct kt_triton_source source);
void kt_triton_write_text(FILE *out, struct kt_triton_source source);

/* Gives the recorded value of a constexpr, or of an option such as num_warps or num_stages. Returns
 * false if the capture has none of that name, or it is not an integer or a bool. */
bool kt_triton_recorded_value(const struct kt_capture *capture, const char *name, int64_t *value);

#endif
