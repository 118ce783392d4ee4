/* Tells what a file is without opening it as a trace or a capture. */
#ifndef KT_FILE_KIND_H
#define KT_FILE_KIND_H

#include <stdbool.h>

/* Whether `path` is an HDF5 file of any sort. Commands ask before they replace a file with text,
 * because a mistyped argument must not destroy a capture. */
bool kt_is_hdf5_file(const char *path);

#endif
