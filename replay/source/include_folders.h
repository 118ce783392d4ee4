/* Guesses the -I folders that a build gave. One is added only when a header needs it, because a
 * needless one can hide another header of the same name, such as the toolkit's mma.h. */
#ifndef KT_INCLUDE_FOLDERS_H
#define KT_INCLUDE_FOLDERS_H

#include "replay/source/origin.h"

/* If the compiler's message is about a missing header, looks for that around the file `unit`, and
 * adds an -I for it. Returns whether it added one. */
bool kt_include_missing(struct kt_flags *flags, const struct kt_origin *origin, const char *unit,
                        const char *message);
/* An application may have its own copy of a library that the toolkit has too, such as CUB. If the
 * line table names such a copy of one of the headers that were `read`, adds an -I for it. Returns
 * whether it added one. */
bool kt_include_own_copy(struct kt_flags *flags, const struct kt_origin *origin,
                         const struct kt_strlist *read);

#endif
