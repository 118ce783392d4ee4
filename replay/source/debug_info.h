/* A kernel's declaration, from the DWARF of a cubin that was built with -G. */
#ifndef KT_DEBUG_INFO_H
#define KT_DEBUG_INFO_H

#include "common/read/declaration.h"

/* Adds what it finds. Returns whether the kernel is described. */
bool kt_debug_info_declare(const void *cubin, size_t size, const char *kernel,
                           struct kt_declaration *declaration);

#endif
