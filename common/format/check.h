/* What --check found in a recording or a capture, as check.h5 holds it. The rows need neither the
 * recording nor the trace to be understood. */
#ifndef KT_CHECK_RESULT_H
#define KT_CHECK_RESULT_H

#include "common/format/schema.h"
#include "common/util/strlist.h"

enum kt_check { KT_CHECK_RACES = 1, KT_CHECK_BOUNDS = 2, KT_CHECK_INIT = 4, KT_CHECK_ALL = 7 };

/* A later kind is the graver, because it can bring the earlier ones about. */
enum kt_bug { KT_BUG_UNINITIALISED, KT_BUG_RACE, KT_BUG_USE_AFTER_FREE, KT_BUG_OVERRUN };
extern const struct kt_enum_names kt_bug_names;

enum kt_use { KT_USE_NONE, KT_USE_READ, KT_USE_WRITE, KT_USE_ATOMIC };
extern const struct kt_enum_names kt_use_names;

struct kt_check_summary {
    uint64_t launches;           /* that were replayed */
    uint64_t unchecked_launches; /* of those, the ones with accesses that could not be seen */
    uint64_t faulted_launch;     /* the id of the one at which the replay faulted, or 0 */
    int32_t error;               /* the CUresult of that fault */
    uint32_t checks;             /* a set of enum kt_check */
    char incomplete[1028];       /* why some selected work was not checked at all; or empty */
};
extern const struct kt_layout kt_check_summary_layout;

/* One of the operations of a finding. */
struct kt_check_side {
    uint64_t launch; /* its id; for another operation, that of the latest launch before it */
    uint64_t time;   /* during its call, or just after an allocation's; 0 if it is not known */
    uint32_t operation, access, stream, graph_node;
    uint32_t has_thread, block[3], thread[3], source_line; /* of the lowest thread that did it */
    char source_file[1024], label[256];
    char tensor[384]; /* the place, as this operation knows it: "at x[3, 4]" */
    char where[4096]; /* the text of common/format/where.h, with only the user's line */
};
extern const struct kt_layout kt_check_side_layout;

/* It describes one occurrence, and counts all that have the same kernels and stacks. */
struct kt_check_finding {
    uint64_t count, address;
    uint32_t kind, certainty;
    uint32_t first_side, side_count; /* one or two, in the order of the program's calls */
    char text[1024], evidence[384], remedy[512];
};
extern const struct kt_layout kt_check_finding_layout;

/* All zeros is empty. */
struct kt_check_result {
    struct kt_check_summary summary;
    KT_ARRAY(struct kt_check_finding) findings; /* in the order in which they happened */
    KT_ARRAY(struct kt_check_side) sides;
    struct kt_strlist unchecked; /* what could not be decided, and why */
};

#endif
