/* What lies behind the public types, for the files of api/ and for the commands. It is not
 * installed, and nothing in it is exported. */
#ifndef KT_API_INTERNAL_H
#define KT_API_INTERNAL_H

#include <ktrace/reader.h>
#include <stdio.h>

#include "common/read/views.h"
#include "common/util/utf8.h"

struct kt_api_where {
    ktrace_where description;
    ktrace_frame line;
};

struct kt_api_tensor {
    ktrace_tensor description;
    struct kt_tensor tensor; /* owns the name and the shape */
    uint64_t strides[KT_RANK_LIMIT];
};

struct kt_api_operation {
    ktrace_operation description;
    ktrace_kernel kernel;
    struct kt_name name; /* owns the kernel's strings */
    ktrace_argument *arguments;
    struct kt_stored_where stored;
    struct kt_api_where where;
    ktrace_frame *frames;
    size_t frame_count;
};

struct ktrace_capture {
    struct kt_inspector inspector; /* without cubin and changes, until kt_inspector_load() */
    char *target;                  /* as the user would write it, for messages */
    /* Names the same capture to another process, also after the working folder has changed. */
    char *absolute_target;
    ktrace_run *run; /* kept open because its suite holds this capture's bytes; or NULL */

    ktrace_capture_info info;
    struct kt_api_operation **operations; /* each is NULL until it is asked for */
    ktrace_buffer *buffers;
    ktrace_gap *gaps;
    struct kt_api_tensor *tensors;
    size_t tensor_count;
    struct kt_api_tensor view; /* what ktrace_capture_view() last handed out */
};

/* Fills in the capture's `tensors`. */
int kt_api_describe_tensors(ktrace_capture *capture, struct kt_error *err);

_Static_assert((int)KTRACE_ERROR_DIFFERENT == KT_EXIT_DIFFERENT &&
                   (int)KTRACE_ERROR_BAD_INPUT == KT_EXIT_BAD_INPUT &&
                   (int)KTRACE_ERROR_UNAVAILABLE == KT_EXIT_UNAVAILABLE,
               "the kind of an error is its exit code");

/* Copies an internal error to the caller's, which may be NULL. Returns -1. */
static inline int kt_api_fail(ktrace_error *error, const struct kt_error *cause)
{
    if (error) {
        error->kind = (ktrace_error_kind)cause->exit_code;
        snprintf(error->message, sizeof(error->message), "%s", cause->message);
        kt_sanitize(error->message);
    }
    return -1;
}

/* Copies a public call's error to an internal one, for a command that made the call. Returns -1. */
static inline int kt_fail_from_api(struct kt_error *err, const ktrace_error *cause)
{
    kt_error_set(err, (enum kt_exit)cause->kind, "%s", cause->message);
    return -1;
}

#endif
