/* Matches mangled names across rebuilds. nvcc puts a hash of the file into the names of
 * anonymous namespaces and of static functions and variables. CUB and Thrust put their version
 * and the architectures into the names of inline namespaces. */
#ifndef KT_SYMBOLS_H
#define KT_SYMBOLS_H

#include "common/util/base.h"

/* Returns the name without those parts, or NULL when memory runs out. The caller frees it. */
char *kt_symbol_key(const char *name);
/* Returns whether two names differ at most in those parts. */
bool kt_symbols_agree(const char *a, const char *b);

/* Returns the next string in `bytes`, after `previous` (NULL at first), that is `name` as
 * another build spells it; or NULL. `bytes` is an uncompressed cubin or fatbin, or a program. */
const char *kt_symbol_respelled(const void *bytes, size_t size, const char *name,
                                const char *previous);

#endif
