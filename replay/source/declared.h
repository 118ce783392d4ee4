/* Reads a kernel's parameters and the module's variables from source that libclang has parsed. */
#ifndef KT_DECLARED_H
#define KT_DECLARED_H

#include "replay/source/parser.h"

/* Adds the parameters and variables to `declaration`. Returns whether the kernel was found. */
bool kt_parse_declare(const struct kt_parse *parse, const struct kt_capture *capture,
                      struct kt_declaration *declaration);

#endif
