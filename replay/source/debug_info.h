/* Reads a kernel's parameters and the module's variables from the DWARF of a cubin built with
 * -G. */
#ifndef KT_DEBUG_INFO_H
#define KT_DEBUG_INFO_H

#include "common/read/declaration.h"

/* Adds the parameters and variables to `declaration`. Returns whether the kernel was found. */
bool kt_debug_info_declare(const void *cubin, size_t size, const char *kernel,
                           struct kt_declaration *declaration);

#endif
