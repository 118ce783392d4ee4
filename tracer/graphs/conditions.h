/* The conditional handles of the graphs that are being built. The driver numbers them from 1 in
 * each graph and its bodies, and has no call that reads their default values or their nodes back.
 * Only a prepared process follows them, and any thread may call these functions. */
#ifndef KT_CONDITIONS_H
#define KT_CONDITIONS_H

#include "tracer/core/hooks.h"

struct kt_condition {
    unsigned initial; /* its default value, or 0 if it has none */
    CUgraphConditionalNodeType type;
    unsigned bodies; /* 0 until a node of the graph itself uses it */
};

struct kt_conditions {
    size_t count;
    struct kt_condition items[KT_CONDITION_LIMIT];
};

extern const struct kt_hook_table kt_condition_hooks;

/* Returns none unless all are known: there may be too many, or some for nodes inside bodies. */
struct kt_conditions kt_conditions_of(CUgraph graph);
void kt_conditions_forget(CUgraph graph);

#endif
