/* Knows nothing of ktrace's tables, so a new one is fuzzed as soon as a sample holds it. */
#include <hdf5.h>

#include "common/util/strlist.h"
#include "tests/fuzz/edits.h"

/* A dataset or an attribute, in memory. */
struct table {
    hid_t type;
    size_t rows, width;
    unsigned char *bytes;
};

static herr_t note_dataset(hid_t file, const char *name, const H5L_info_t *link, void *names)
{
    hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    (void)link;
    /* Memory and code have digests, so one dataset of each group is enough to test. */
    if (H5Iget_type(object) == H5I_DATASET && (!strchr(name, '/') || kt_ends_with(name, "/1")))
        kt_strlist_format(names, "/%s", name);
    return H5Oclose(object);
}

static herr_t note_attribute(hid_t file, const char *name, const H5A_info_t *info, void *names)
{
    (void)file, (void)info;
    return kt_strlist_add(names, name, SIZE_MAX) < 0 ? -1 : 0;
}

static struct table new_table(hid_t type, size_t rows)
{
    struct table table = { type, rows, H5Tget_size(type), calloc(rows + 1, H5Tget_size(type)) };
    FUZZ_REQUIRE(table.bytes);
    return table;
}

static size_t take_row_count(hid_t space)
{
    size_t rows = (size_t)H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    return rows;
}

/* Rows are repeated or cut to fit. Takes over the type. */
static void reshape(struct table *table, hid_t type, size_t rows)
{
    struct table new = new_table(type, rows);
    for (size_t i = 0; table->rows && i < rows; i++)
        memcpy(new.bytes + i *new.width, table->bytes + i % table->rows * table->width,
               kt_min(new.width, table->width));
    H5Tclose(table->type);
    free(table->bytes);
    *table = new;
}

static void edit_row(const struct fuzz_edit *edit, hid_t type, unsigned char *row)
{
    if (H5Tget_class(type) != H5T_COMPOUND) {
        fuzz_edit_field(edit, row, H5Tget_size(type));
        return;
    }
    unsigned members = (unsigned)H5Tget_nmembers(type), member = edit->field % members;
    hid_t field = H5Tget_member_type(type, member);
    size_t size = H5Tget_size(field), at = H5Tget_member_offset(type, member);
    if (H5Tget_class(field) == H5T_ARRAY) { /* all are of 32-bit words */
        at += edit->field / members % (size / 4) * 4;
        size = 4;
    }
    fuzz_edit_field(edit, row + at, size);
    H5Tclose(field);
}

static void edit_table(const struct fuzz_edit *edit, struct table *table)
{
    if (edit->change == FUZZ_RESIZE)
        reshape(table, H5Tcopy(table->type), edit->value);
    if (edit->text && H5Tget_class(table->type) == H5T_STRING &&
        strlen(edit->text) > table->width) {
        hid_t wider = H5Tcopy(table->type);
        H5Tset_size(wider, strlen(edit->text));
        reshape(table, wider, table->rows);
    }
    if (!table->rows)
        return;
    unsigned char *row = table->bytes + edit->row % table->rows * table->width;
    if (edit->change == FUZZ_COPY)
        memmove(row, table->bytes + edit->value % table->rows * table->width, table->width);
    edit_row(edit, table->type, row);
}

static void edit_attribute(hid_t file, const char *name, const struct fuzz_edit *edit)
{
    hid_t old = H5Aopen(file, name, H5P_DEFAULT);
    struct table table = new_table(H5Aget_type(old), take_row_count(H5Aget_space(old)));
    H5Aread(old, table.type, table.bytes);
    H5Aclose(old);
    FUZZ_REQUIRE(H5Adelete(file, name) >= 0);
    edit_table(edit, &table);
    if (edit->change != FUZZ_REMOVE) {
        hid_t space = table.rows == 1 ? H5Screate(H5S_SCALAR)
                                      : H5Screate_simple(1, &(hsize_t){ table.rows }, NULL);
        hid_t new = H5Acreate2(file, name, table.type, space, H5P_DEFAULT, H5P_DEFAULT);
        FUZZ_REQUIRE(new >= 0 && H5Awrite(new, table.type, table.bytes) >= 0);
        H5Aclose(new);
        H5Sclose(space);
    }
    H5Tclose(table.type);
    free(table.bytes);
}

static void edit_dataset(hid_t file, const char *name, const struct fuzz_edit *edit)
{
    hid_t old = H5Dopen2(file, name, H5P_DEFAULT), storage = H5Dget_create_plist(old);
    struct table table = new_table(H5Dget_type(old), take_row_count(H5Dget_space(old)));
    FUZZ_REQUIRE(H5Dread(old, table.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, table.bytes) >= 0);
    H5Dclose(old);
    FUZZ_REQUIRE(H5Ldelete(file, name, H5P_DEFAULT) >= 0);
    edit_table(edit, &table);
    if (edit->change != FUZZ_REMOVE) {
        hsize_t rows = table.rows;
        hsize_t limit = H5Pget_layout(storage) == H5D_CHUNKED ? H5S_UNLIMITED : rows;
        hid_t space = H5Screate_simple(1, &rows, &limit);
        hid_t new = H5Dcreate2(file, name, table.type, space, H5P_DEFAULT, storage, H5P_DEFAULT);
        FUZZ_REQUIRE(H5Dwrite(new, table.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, table.bytes) >= 0);
        H5Dclose(new);
        H5Sclose(space);
    }
    H5Pclose(storage);
    H5Tclose(table.type);
    free(table.bytes);
}

void fuzz_edit_hdf5(const char *path, struct fuzz_input *input)
{
    struct kt_strlist names = { 0 };
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, access);
    FUZZ_REQUIRE(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_dataset, &names) >= 0);
    H5Aiterate2(file, H5_INDEX_NAME, H5_ITER_INC, NULL, note_attribute, &names);
    while (input->size) {
        struct fuzz_edit edit = fuzz_take_edit(input);
        const char *name = names.items[edit.object % names.count];
        if (*name == '/' && H5Lexists(file, name, H5P_DEFAULT) > 0)
            edit_dataset(file, name, &edit);
        else if (H5Aexists(file, name) > 0)
            edit_attribute(file, name, &edit);
        free(edit.text);
    }
    FUZZ_REQUIRE(H5Fclose(file) >= 0);
    H5Pclose(access);
    kt_strlist_free(&names);
}
