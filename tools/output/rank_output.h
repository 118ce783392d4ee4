/* Writes which ranks of a job differ from the rest. */
#ifndef KT_RANK_OUTPUT_H
#define KT_RANK_OUTPUT_H

#include "common/read/rank_groups.h"
#include "tools/output/json.h"

#define KT_SHOWN_RANK_GROUPS 8

/* Prints a line for each of the first KT_SHOWN_RANK_GROUPS groups and for the largest, and then an
 * empty line. It prints nothing if all ranks are alike. */
void kt_rank_groups_print(const struct kt_rank_groups *job);
void kt_rank_groups_json(struct kt_json *json, const struct kt_rank_groups *job);

#endif
