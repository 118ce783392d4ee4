/* Identifies the build of an executable or a library, so that the addresses of a stack are never
 * looked up in a file that has been rebuilt since. */
#ifndef KT_BUILD_ID_H
#define KT_BUILD_ID_H

#include "common/format/schema.h"

#define KT_BUILD_SIZE sizeof(((struct kt_module_row *)0)->build)

/* Finds the GNU build id in a segment of ELF notes, in hexadecimal. False if there is none. */
bool kt_build_from_notes(const void *notes, size_t size, char build[KT_BUILD_SIZE]);
/* For a file with no build id, gives "SIZE@TIME" with the time of its last change. Gives an empty
 * text if the file is gone. */
void kt_build_from_file(const char *path, char build[KT_BUILD_SIZE]);

#endif
