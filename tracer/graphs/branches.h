/* Tells a recording what orders the nodes of a graph that is run node by node. The few streams on
 * which they really run would order more than the graph does. Each chain of nodes is therefore a
 * branch, which counts as a stream of its own, and an edge between two branches is a record and a
 * wait. Branch 0 is the stream of the graph's launch. */
#ifndef KT_BRANCHES_H
#define KT_BRANCHES_H

#include "tracer/graphs/executables.h"

struct kt_branches {
    uint32_t stream;
    bool are_recorded; /* otherwise every node is on branch 0 */
    uint32_t count, marks;
};

/* The end of a node, or the start of a graph. All zeros is one that has not been reached. */
struct kt_branch_mark {
    uint32_t branch, number;
    bool is_last; /* on its branch, which a later node may therefore continue */
};

struct kt_branches kt_branches_begin(struct kt_executable *executable, uint32_t stream);
struct kt_branch_mark kt_branches_mark(struct kt_branches *branches, uint32_t branch);
/* Returns the branch of a node that follows a mark, which may be NULL. */
uint32_t kt_branches_continue(struct kt_branches *branches, struct kt_branch_mark *mark);
void kt_branches_wait(const struct kt_branches *branches, uint32_t branch,
                      const struct kt_branch_mark *mark);

#endif
