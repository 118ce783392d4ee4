/* Reads a kernel's parameters and the module's variables from source that libclang has parsed. */
#ifndef KT_DECLARED_H
#define KT_DECLARED_H

#include "replay/source/parser.h"

/* Adds what it finds. Returns whether the kernel is described. */
bool kt_parse_declare(const struct kt_parse *parse, const struct kt_capture *capture,
                      struct kt_declaration *declaration);

#endif
