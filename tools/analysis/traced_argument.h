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

#endif
