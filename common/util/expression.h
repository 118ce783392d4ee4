/* Integer expressions that people type, such as `cdiv(n, TILE * 4)`. They have C's arithmetic,
 * shifts, comparisons and logic, and the functions cdiv(), min() and max(). A name may have members
 * and indexes, as `image.size[1]` has. */
#ifndef KT_EXPRESSION_H
#define KT_EXPRESSION_H

#include "common/util/base.h"
#include "common/util/error.h"

#define KT_EXPRESSION_NESTING_LIMIT 64

struct kt_variables {
    int (*find)(void *context, const char *name, int64_t *value, struct kt_error *err);
    void *context;
};

/* Evaluates up to `limit` expressions that are joined by commas, and leaves further values as they
 * are. With no variables it only checks the syntax. Messages quote the text. */
int kt_expression_evaluate(const char *text, const struct kt_variables *variables, int64_t *values,
                           size_t limit, struct kt_error *err);

#endif
