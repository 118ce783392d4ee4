/* Lists the words of a launch's arguments that point into live allocations, and those allocations.
 * Argument types are unknown, so a listed word may be a number or an unused member of a struct.
 * --on-nan and --digest each keep one list for each context. The caller has closed the gate, and
 * the context is current. */
#ifndef KT_POINTER_LIST_H
#define KT_POINTER_LIST_H

#include "tracer/capture/capture_session.h"
#include "tracer/registry/allocations.h"

/* A word of a launch's arguments that points into a live allocation. */
struct kt_watch_pointer {
    uint64_t address;
    uint32_t argument, offset;
    size_t range; /* the index of its allocation in `allocations` */
};

struct kt_listed_allocation {
    uint64_t address, size; /* the address is a multiple of 16 */
};

/* A list of all zeros is empty. Its arrays are reused from launch to launch. */
struct kt_pointer_list {
    unsigned char argument_bytes[KT_ARGUMENT_LIMIT];
    KT_ARRAY(struct kt_watch_pointer) pointers;        /* in the order of the arguments */
    KT_ARRAY(struct kt_listed_allocation) allocations; /* in the order of their first pointers */
    struct kt_allocation_list live;                    /* all of the process's allocations */

    /* The rest is private to pointer_list.c. */
    uint64_t launch_count;
    KT_ARRAY(struct kt_listed_state) states; /* one for each of `live` */
    uint64_t states_version;
};

/* Replaces the list with that of the session's launch. The list is empty if the sizes of the
 * kernel's parameters are not known. */
int kt_pointer_list_fill(struct kt_pointer_list *list, const struct kt_capture_session *session,
                         struct kt_error *err);

#endif
