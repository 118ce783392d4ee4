/* Writes where a launch came from, as text and as JSON. */
#ifndef KT_WHERE_OUTPUT_H
#define KT_WHERE_OUTPUT_H

#include <limits.h>

#include "common/format/where.h"
#include "tools/output/json.h"

/* Both texts are safe to print, and empty if nothing is known. */
struct kt_where_text {
    char text[PATH_MAX];
};
/* For a column: "train.py:29  step 3  blocks.2  aten::mul [attention]", with only the newest range.
 */
struct kt_where_text kt_where_brief(const struct kt_where *where);
/* "from /src/train.py:29 in forward, step 3, module blocks.2, aten::mul, inside a > b". */
struct kt_where_text kt_where_phrase(const struct kt_where *where);
/* Prints that phrase, if there is one, on a line of its own. */
void kt_where_print(const char *indent, const struct kt_where *where);
/* Prints the lines of a compiled kernel, the operators, and the Python stack, the innermost frame
 * last, as Python does. */
void kt_where_print_stack(const struct kt_where *where);

/* The first adds `where` to an open object, and the second `operators`, `compiled_from` and
 * `stack`. */
void kt_where_json(struct kt_json *json, const struct kt_where *where);
void kt_where_json_stack(struct kt_json *json, const struct kt_where *where);

#endif
