/* Remembers, for the lines of Python that a compiler has generated, which lines and which module
 * their kernels were made from. The caller holds the link's lock. */
#ifndef KT_COMPILED_SOURCES_H
#define KT_COMPILED_SOURCES_H

#include "common/util/base.h"
#include "tracer/context/adapter_api.h"

/* Keeps a copy of `source`, or forgets the line if that is NULL. */
void kt_compiled_sources_set(const char *file, uint32_t line,
                             const struct kt_adapter_source *source);
/* Returns the number of a line's source, from 1, or 0 if it has none. */
uint32_t kt_compiled_sources_find(const char *file, uint32_t line);
/* The result is valid until a source is set. */
const struct kt_adapter_source *kt_compiled_source(uint32_t number);

#endif
