/* Mangled names that survive a rebuild. nvcc puts a hash of the file into the names of anonymous
 * namespaces and of static things, and CUB and Thrust put their version and the architectures into
 * those of inline namespaces. */
#ifndef KT_SYMBOLS_H
#define KT_SYMBOLS_H

#include "common/util/base.h"

/* The name without those parts. The caller frees it; NULL when memory runs out. */
char *kt_symbol_key(const char *name);
bool kt_symbols_agree(const char *a, const char *b);

/* The next string in `bytes`, after `previous` (NULL at first), that is `name` as another build
 * spells it; or NULL. `bytes` is an uncompressed cubin or fatbin, or a program. */
const char *kt_symbol_respelled(const void *bytes, size_t size, const char *name,
                                const char *previous);

#endif
