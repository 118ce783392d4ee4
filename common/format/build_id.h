/* What tells one build of an executable or a library from the next, so that a stack is never
 * explained by the wrong file. */
#ifndef KT_BUILD_ID_H
#define KT_BUILD_ID_H

#include "common/format/schema.h"

#define KT_BUILD_SIZE sizeof(((struct kt_module_row *)0)->build)

/* The GNU build id in a segment of ELF notes, in hexadecimal. False when it has none. */
bool kt_build_from_notes(const void *notes, size_t size, char build[KT_BUILD_SIZE]);
/* For a file with no such id: "SIZE@TIME" of its last change, or nothing if it is gone. */
void kt_build_from_file(const char *path, char build[KT_BUILD_SIZE]);

#endif
