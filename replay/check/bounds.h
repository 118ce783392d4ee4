/* Finds an operation's accesses outside the memory that it was given, and those to memory that is
 * free or has since gone to another owner. An operation is given the owners that its arguments
 * point into, and those to which it reads a pointer. */
#ifndef KT_BOUNDS_H
#define KT_BOUNDS_H

#include "replay/check/checker.h"

/* Call this right after the operation. With `is_stray`, the footprint is an access outside the
 * replay's memory, after which that has faulted. *is_breached says whether it found anything. */
int kt_bounds_check(struct kt_checker *checker, size_t operation,
                    const struct kt_footprint *footprint, bool is_stray, bool *is_breached,
                    struct kt_error *err);
/* Counts all that a launch was given as written, because its writes could not be seen. */
void kt_bounds_assume_written(struct kt_checker *checker, size_t operation);

#endif
