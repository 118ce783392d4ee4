#include "replay/buildsystems/variables.h"

#include <stdlib.h>

#include "common/util/digest.h"

#define BUDGET (256 * KT_MIB)
#define STEP_COST 64

const struct kt_build_variable *kt_build_variable_find(const struct kt_map *variables,
                                                       const char *name, size_t length)
{
    struct kt_digest key = kt_hash_wide(name, length);
    return kt_map_get(variables, key.low, key.high);
}

bool kt_build_variable_set(struct kt_map *variables, const char *name, const char *value,
                           bool is_expanded)
{
    struct kt_digest key = kt_hash_wide(name, strlen(name));
    struct kt_build_variable *variable = malloc(sizeof(*variable) + strlen(value) + 1);
    struct kt_map_entry *entry = variable ? kt_map_put(variables, key.low, key.high) : NULL;
    if (!entry) {
        free(variable);
        return false;
    }
    variable->is_expanded = is_expanded;
    memcpy(variable->value, value, strlen(value) + 1);
    free(entry->pointer);
    entry->pointer = variable;
    return true;
}

void kt_build_variables_free(struct kt_map *variables)
{
    for (struct kt_map_entry *entry = NULL; (entry = kt_map_next(variables, entry));)
        free(entry->pointer);
    kt_map_clear(variables);
}

bool kt_expansion_charge(struct kt_expansion_budget *budget, size_t bytes)
{
    budget->spent += STEP_COST + bytes;
    return budget->spent <= BUDGET && !budget->out_of_memory;
}

int kt_expansion_check(const struct kt_expansion_budget *budget, const char *path,
                       struct kt_error *err)
{
    if (budget->out_of_memory)
        return kt_no_memory(err);
    return budget->spent > BUDGET
               ? kt_fail(err, "'%s' expands to more than %s", path, kt_size_text(BUDGET).text)
               : 0;
}
