/* A scope is what a framework says of a launch: its module, its operators, and whether it belongs
 * to a backward pass. A process's scopes are kept with its Python frames, and share their names. */
#ifndef KT_SCOPE_H
#define KT_SCOPE_H

#include "common/format/python_frames.h"

#define KT_SCOPE_LIMIT (1u << 20) /* in a process */

/* It borrows its texts. All zeros says that no framework was asked. */
struct kt_scope {
    const char *module; /* its path, which is empty for the model itself; NULL outside any */
    /* These are lists whose items are separated by tabs, or else NULL. */
    const char *operators; /* the outermost first */
    const char *sources;   /* "FILE:LINE" for each line that a compiled kernel was made from */
    enum kt_pass pass;
};

/* Returns the innermost operator, or NULL. */
const char *kt_scope_operator(const struct kt_scope *scope);
/* Copies the first item of such a list, cut to `size`, and moves on. Returns false at the end. */
bool kt_scope_list_next(const char **list, char *item, size_t size);

/* `number` is from 1 to the count of scopes, or 0 for none. The texts are valid until a frame or a
 * scope is added. */
struct kt_scope kt_scope_of(const struct kt_python_frames *frames, uint32_t number);
/* Adds a KT_RECORD_SCOPE. Scopes whose records were lost say nothing. */
int kt_scopes_add_record(struct kt_python_frames *frames, const void *payload, size_t size,
                         struct kt_error *err);
/* Checks the rows that the caller has read from a file. */
int kt_scopes_check(const struct kt_python_frames *frames, struct kt_error *err);

#endif
