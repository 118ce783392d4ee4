/* Declares a Triton kernel's parameters from the signature in its capture. */
#ifndef KT_TRITON_DECLARATION_H
#define KT_TRITON_DECLARATION_H

#include "common/read/declaration.h"

/* Adds an entry for each parameter of the launch, or none if the capture has no Triton source. A
 * tuple or a descriptor becomes several parameters, so those from there on get no names. */
int kt_triton_declare(const struct kt_capture *capture, const struct kt_operation *operation,
                      struct kt_declaration *declaration, struct kt_error *err);

#endif
