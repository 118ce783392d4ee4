/* The variables of a Makefile or a Ninja file, and the budget that bounds their expansion. */
#ifndef KT_BUILD_VARIABLES_H
#define KT_BUILD_VARIABLES_H

#include "common/util/error.h"
#include "common/util/map.h"

struct kt_build_variable {
    bool is_expanded; /* otherwise its references are expanded at each use */
    char value[];
};

/* In a map of variables, all zeros is the empty one. A result is valid until that name is set. */
const struct kt_build_variable *kt_build_variable_find(const struct kt_map *variables,
                                                       const char *name, size_t length);
/* Returns false when memory runs out. `value` may be the variable's present one. */
bool kt_build_variable_set(struct kt_map *variables, const char *name, const char *value,
                           bool is_expanded);
void kt_build_variables_free(struct kt_map *variables);

/* Variables can refer to each other so that a short file expands without end. All zeros is a full
 * budget. */
struct kt_expansion_budget {
    uint64_t spent;
    bool out_of_memory;
};
/* Charges for one step that handles so many bytes. Returns whether the work may go on. */
bool kt_expansion_charge(struct kt_expansion_budget *budget, size_t bytes);
/* Fails if the work on this file was cut short. */
int kt_expansion_check(const struct kt_expansion_budget *budget, const char *path,
                       struct kt_error *err);

#endif
