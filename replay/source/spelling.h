/* Demangled names as C++. They may be a stranger's text, so only a plain subset passes. */
#ifndef KT_SPELLING_H
#define KT_SPELLING_H

#include <stdio.h>

#include "common/cuda/names.h"

/* False for a name with a lambda or a local type in it, which no code outside can write. */
bool kt_can_spell_text(const char *text);
/* The kernel and all its parameters' types. */
bool kt_can_spell(const struct kt_name *name);
/* Leaves out anonymous namespaces, and the inline ones of CUB and Thrust. */
void kt_spell(FILE *out, const char *text);
/* "const float *in", from "float const*" and "in". */
void kt_spell_declaration(FILE *out, const char *type, const char *name);

#endif
