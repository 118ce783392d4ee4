/* Creates, opens and closes ktrace's HDF5 files. All metadata is written with checksums. A file
 * that is opened is untrusted input, so it is refused if it refers to anything outside itself. */
#ifndef KT_H5_FILE_H
#define KT_H5_FILE_H

#include "common/store/h5/h5.h"

/* `kind` is "trace", "capture", "chunks", "suite", "fingerprints" or "check". Both functions return
 * a negative id on failure. Opening checks the file's kind and its format version. */
hid_t kt_h5_create(const char *path, const char *kind, uint32_t version, struct kt_error *err);
hid_t kt_h5_open(const char *path, const char *kind, struct kt_error *err);
/* Closes a file that was written. Returns `status`, or -1 if closing fails. */
int kt_h5_finish(hid_t file, int status, struct kt_error *err);

/* The format version of an open file. */
uint32_t kt_h5_version(hid_t file);
bool kt_h5_is_hdf5(const char *path);
bool kt_h5_is_of_kind(const char *path, const char *kind);

#endif
