/* What the unit tests share. Each file defines `unit_tests`, and main.c runs them. */
#ifndef UNIT_H
#define UNIT_H

#include <CUnit/CUnit.h>

#include "common/util/base.h"

extern const CU_TestInfo unit_tests[];
/* clang-format off */
#define TEST(function) { #function, function }
/* clang-format on */

/* Ends the test unless the condition holds. Unlike CU_ASSERT_FATAL, a static analyser sees that. */
#define REQUIRE(condition) ((condition) ? (void)0 : unit_give_up(#condition, __FILE__, __LINE__))
_Noreturn void unit_give_up(const char *condition, const char *file, unsigned line);

/* For rows of a table: a failure names the row. */
#define EXPECT(condition, row)                                                                     \
    CU_assertImplementation(!!(condition), __LINE__, (row), __FILE__, "", CU_FALSE)

/* Every test gets the same sequence, whichever tests ran before it. */
uint64_t unit_random(void);
uint64_t unit_below(uint64_t limit);
void unit_fill(void *data, size_t size);

/* A path at which no file exists when a test begins. */
const char *unit_scratch_file(void);

#endif
