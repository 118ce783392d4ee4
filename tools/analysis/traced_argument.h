/* Finds the type of each argument of a traced launch, and its place in the launch's bytes. */
#ifndef KT_TRACED_ARGUMENT_H
#define KT_TRACED_ARGUMENT_H

#include "common/format/signature.h"
#include "common/store/trace_file.h"

struct kt_traced_argument {
    struct kt_argument_type type;
    uint32_t offset, size;
};

/* Returns false past the last argument, and for one that the launch's bytes do not hold. */
bool kt_traced_argument(const struct kt_trace *trace, const struct kt_launch_row *launch,
                        uint32_t index, struct kt_traced_argument *argument);

/* Eight bytes of a launch's arguments that may be a pointer. */
struct kt_traced_pointer {
    uint32_t argument, offset;
    bool declared; /* false inside a struct, where the bytes may be left over in padding */
    uint64_t address;
};
typedef int kt_traced_pointer_visitor(void *opaque, const struct kt_launch_row *launch,
                                      const struct kt_traced_pointer *pointer,
                                      struct kt_error *err);
/* Visits each such word of a launch. Returning -1 stops it. */
int kt_traced_pointers(struct kt_trace *trace, const struct kt_launch_row *launch,
                       kt_traced_pointer_visitor *visit, void *opaque, struct kt_error *err);

#endif
