/* The base of the store's use of HDF5: ids, errors, the HDF5 types of layouts, attributes and the
 * transfer of rows. Only common/store includes this header and the other h5_ and table_ headers;
 * the rest of ktrace is built without HDF5's include path. */
#ifndef KT_H5_H
#define KT_H5_H

#include <hdf5.h>

#include "common/format/schema.h"
#include "common/util/error.h"

/* Releases an id of any sort and keeps errno. A negative id is accepted. */
void kt_h5_close(hid_t id);
/* Describes, from errno, a write that has just failed. Returns -1. */
int kt_h5_write_failed(struct kt_error *err);
/* Reports that the object `name` is missing or unreadable. Returns -1. */
int kt_h5_damaged(const char *name, struct kt_error *err);

/* The type of a layout's rows, and that of a UTF-8 text of `size` bytes. The caller closes it. */
hid_t kt_h5_type(const struct kt_layout *layout);
hid_t kt_h5_text_type(size_t size);
/* As kt_h5_type(), but its enums leave out the added names that these rows do not use, so that an
 * earlier ktrace can read the table. With NULL for `rows` they have every name. */
hid_t kt_h5_type_for_rows(const struct kt_layout *layout, const void *rows, size_t count);
/* Runs kt_layout_check() on rows that were read, and reports a bad value as damage. */
int kt_h5_check_rows(const struct kt_layout *layout, void *rows, size_t count,
                     struct kt_error *err);

/* These store and load one row as attributes of the file's root, with one attribute a field. */
int kt_h5_write_attributes(hid_t file, const struct kt_layout *layout, const void *row,
                           struct kt_error *err);
int kt_h5_read_attributes(hid_t file, const struct kt_layout *layout, void *row,
                          struct kt_error *err);
int kt_h5_write_text_attribute(hid_t file, const char *name, const char *text,
                               struct kt_error *err);

/* These transfer `count` rows of a one-dimensional dataset, starting at row `first`. */
herr_t kt_h5_read_rows(hid_t dataset, hid_t type, uint64_t first, uint64_t count, void *rows);
herr_t kt_h5_write_rows(hid_t dataset, hid_t type, uint64_t first, uint64_t count,
                        const void *rows);

#endif
