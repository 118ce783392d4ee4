/* The default mode, which captures every selected launch. A capture is published with its inputs
 * before the launch is made, so that it outlives a crash, and again with its outputs afterwards. */
#ifndef KT_SELECTED_H
#define KT_SELECTED_H

#include "tracer/capture/budget.h"
#include "tracer/modes/mode.h"

extern const struct kt_mode kt_selected_mode;
/* --budget, or else half of the free disk. */
extern const struct kt_budget_policy kt_selected_budget;

/* Begins or ends a block, which selects every launch and has a budget of its own. The caller has
 * closed the gate, and holds the link's lock. */
void kt_selected_set_block(bool open);

#endif
