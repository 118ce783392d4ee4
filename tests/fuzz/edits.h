/* Changes to stored files that keep their checksums right. Changes to a file's bytes would stop at
 * the first checksum, or else test HDF5's parser.
 *
 * Inputs in regressions/ depend on this encoding: add to it only at the ends. */
#ifndef KT_FUZZ_EDITS_H
#define KT_FUZZ_EDITS_H

#include "tests/fuzz/fuzz.h"

enum fuzz_change {
    FUZZ_SET,    /* a field, to `value` */
    FUZZ_ADD,    /* to a field, `value` as a signed byte */
    FUZZ_BORDER, /* a field, to a power of two or near one */
    FUZZ_COPY,   /* row `value` over this one */
    FUZZ_RESIZE, /* to `value` rows, at most 255, by cutting or repeating */
    FUZZ_REMOVE,
    FUZZ_TEXT, /* a field, to the next line of the input */
    FUZZ_CHANGE_COUNT,
};

struct fuzz_edit {
    enum fuzz_change change;
    size_t object, row, field; /* each is taken modulo how many there are */
    uint64_t value;
    char *text; /* for FUZZ_TEXT; the caller frees it */
};

struct fuzz_edit fuzz_take_edit(struct fuzz_input *input);
/* Does those changes that concern one field. */
void fuzz_edit_field(const struct fuzz_edit *edit, unsigned char *field, size_t size);

/* Both use up the input. An object is a dataset or an attribute of the one, a record of the other.
 */
void fuzz_edit_hdf5(const char *path, struct fuzz_input *input);
void fuzz_edit_journal(const char *path, struct fuzz_input *input);

#endif
