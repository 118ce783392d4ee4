/* Gives an inspector the names and types of a kernel's arguments, from debug information or
 * source. */
#ifndef KT_LOAD_TYPES_H
#define KT_LOAD_TYPES_H

#include "replay/source/origin.h"

struct kt_parse;

/* Finds and parses the source unless the cubin has debug information. Fails only for a bad hint.
 * With neither source nor debug information, the inspector keeps the types from the mangled
 * name. */
int kt_inspector_load_types(struct kt_inspector *inspector, const struct kt_source_hints *hints,
                            struct kt_error *err);
/* Like kt_inspector_load_types(), for source that is already parsed. If `parse` is NULL, only debug
 * information is used. */
int kt_inspector_load_types_from(struct kt_inspector *inspector, const struct kt_parse *parse,
                                 struct kt_error *err);
/* Loads the types only if they are not loaded yet, and one of these values of --as names its
 * pointer. `views` ends with NULL. */
int kt_inspector_load_types_for(struct kt_inspector *inspector, const char *const *views,
                                struct kt_error *err);

/* Loads the parser that reads types from source, and gives the path of that libclang. */
int kt_source_parser_path(const char **path, struct kt_error *err);

#endif
