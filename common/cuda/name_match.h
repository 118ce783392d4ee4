/* Decides whether a name that a person typed or pasted refers to a kernel. */
#ifndef KT_NAME_MATCH_H
#define KT_NAME_MATCH_H

#include "common/cuda/names.h"

/* `query` is the mangled name, the whole label, or the whole function name. Namespaces, leading
 * template arguments and the parameter list are optional, and narrow the match. They may be spelled
 * as in source code or by a profiler, which may have cut the name short with "...". Spaces do not
 * matter. */
bool kt_name_matches(const struct kt_name *name, const char *query);
/* Returns how far `query` is from the bare name, for suggestions. It is 0 when they differ only
 * in letter case. */
size_t kt_name_distance(const struct kt_name *name, const char *query);
/* Does the same for the label, without its brackets. */
size_t kt_name_label_distance(const struct kt_name *name, const char *query);

#endif
