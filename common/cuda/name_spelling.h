/* One C++ name has many spellings. The demangler writes `k<4u, true>(float const*)`, source code
 * `k<4, true>(const float *__restrict__ in)`, and NVIDIA's tools `k<(unsigned int)4, (bool)1>(const
 * float *)`. This brings them to one form, which serves only to compare them. */
#ifndef KT_NAME_SPELLING_H
#define KT_NAME_SPELLING_H

#include <stdbool.h>

/* The result has a space only between two words. Returns NULL if memory runs out; otherwise the
 * caller frees it. */
char *kt_name_canonical(const char *text);
/* Returns whether a text has a sign of NVIDIA's spelling. */
bool kt_name_is_foreign(const char *text);

#endif
