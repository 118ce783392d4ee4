/* Turns demangled names into C++ that compiles. The names come from a capture, which may be
 * untrusted, so only a harmless subset of the language is accepted. */
#ifndef KT_SPELLING_H
#define KT_SPELLING_H

#include <stdio.h>

#include "common/cuda/names.h"

/* Tells whether C++ code can write this name. It cannot if the name holds a lambda or a local
 * type. */
bool kt_can_spell_text(const char *text);
/* The same test for a kernel's name and the types of all its parameters. */
bool kt_can_spell(const struct kt_name *name);
/* Writes a name, leaving out anonymous namespaces and the inline namespaces of CUB and Thrust. */
void kt_spell(FILE *out, const char *text);
/* Writes a declaration: the type "float const*" and the name "in" give "const float *in". */
void kt_spell_declaration(FILE *out, const char *type, const char *name);

#endif
