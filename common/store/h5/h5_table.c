#include "common/store/h5/h5_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/store/h5/h5_storage.h"

#define CHUNK_LIMIT (64 * KT_MIB)

hid_t kt_h5_create_table(hid_t file, const char *name, hid_t type, uint64_t rows,
                         uint64_t chunk_rows, struct kt_error *err)
{
    hsize_t size = rows, limit = rows ? rows : H5S_UNLIMITED, chunk = chunk_rows;
    hid_t space = H5Screate_simple(1, &size, &limit), list = H5Pcreate(H5P_DATASET_CREATE);
    /* Without a chunk cache, a write that fails reports it at once, and closing has nothing left to
     * flush. */
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 0, 0, 1);
    H5Pset_chunk(list, 1, &chunk);
    if (H5Tget_class(type) == H5T_COMPOUND)
        H5Pset_shuffle(list);
    H5Pset_deflate(list, 1);
    H5Pset_fletcher32(list);
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, list, access);
    kt_h5_close(access);
    kt_h5_close(list);
    kt_h5_close(space);
    return dataset < 0 ? kt_h5_write_failed(err) : dataset;
}

/* HDF5 reports no error for a field that the file lacks, and just leaves its bytes unset. */
static bool has_fields(hid_t type, const struct kt_layout *layout)
{
    if (!layout)
        return H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0;
    if (!layout->fields[0].name)
        return H5Tequal(type, H5T_NATIVE_UINT8) > 0;
    for (size_t i = 0; i < layout->count; i++)
        if (H5Tget_class(type) != H5T_COMPOUND ||
            (!layout->fields[i].is_optional &&
             H5Tget_member_index(type, layout->fields[i].name) < 0))
            return false;
    return true;
}

hid_t kt_h5_open_unchecked(hid_t file, const char *name, const struct kt_layout *layout,
                           size_t cache, uint64_t *rows, struct kt_error *err)
{
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1021, cache, 0);
    hid_t dataset = H5Dopen2(file, name, access);
    hid_t space = H5Dget_space(dataset), type = H5Dget_type(dataset),
          list = H5Dget_create_plist(dataset);
    hsize_t size = 0, chunk = 1;
    bool good = H5Sget_simple_extent_ndims(space) == 1 &&
                H5Sget_simple_extent_dims(space, &size, NULL) == 1 && has_fields(type, layout) &&
                (H5Pget_layout(list) != H5D_CHUNKED || H5Pget_chunk(list, 1, &chunk) == 1) &&
                chunk <= CHUNK_LIMIT / kt_max(H5Tget_size(type), 1);
    kt_h5_close(list);
    kt_h5_close(type);
    kt_h5_close(space);
    kt_h5_close(access);
    if (!good) {
        kt_h5_close(dataset);
        return kt_h5_damaged(name, err);
    }
    *rows = size;
    return dataset;
}

hid_t kt_h5_open_table(hid_t file, const char *name, const struct kt_layout *layout, size_t cache,
                       uint64_t *rows, struct kt_error *err)
{
    hid_t dataset = kt_h5_open_unchecked(file, name, layout, cache, rows, err);
    if (dataset < 0 || kt_h5_check_storage(dataset, name, *rows, err) == 0)
        return dataset;
    kt_h5_close(dataset);
    return H5I_INVALID_HID;
}

hid_t kt_h5_open_blob(hid_t file, const char *name, uint64_t *size, struct kt_error *err)
{
    hid_t dataset = kt_h5_open_unchecked(file, name, &kt_byte_layout, 0, size, err);
    if (dataset < 0 || kt_h5_check_blob(dataset, name, *size, err) == 0)
        return dataset;
    kt_h5_close(dataset);
    return H5I_INVALID_HID;
}

bool kt_h5_has_layout(hid_t file, const char *name, const struct kt_layout *layout)
{
    struct kt_error ignored;
    uint64_t rows;
    hid_t dataset = kt_h5_open_unchecked(file, name, layout, 0, &rows, &ignored);
    kt_h5_close(dataset);
    return dataset >= 0;
}

/* Takes over `type`. */
static int write_whole(hid_t file, const char *name, hid_t type, const void *rows, size_t count,
                       struct kt_error *err)
{
    uint64_t chunk_rows = kt_min(count, kt_max(KT_MIB / H5Tget_size(type), 1));
    hid_t dataset = kt_h5_create_table(file, name, type, count, chunk_rows, err);
    int status = dataset < 0 ? -1 : 0;
    if (status == 0 && kt_h5_write_rows(dataset, type, 0, count, rows) < 0)
        status = kt_h5_write_failed(err);
    kt_h5_close(dataset);
    kt_h5_close(type);
    return status;
}

int kt_h5_write_table(hid_t file, const char *name, const struct kt_layout *layout,
                      const void *rows, size_t count, struct kt_error *err)
{
    return count
               ? write_whole(file, name, kt_h5_type_for_rows(layout, rows, count), rows, count, err)
               : 0;
}

/* Appends the rows to `array`, and sets *size to the size of a row. Without a layout the rows are
 * strings, as wide as the file has them. */
static int read_whole(hid_t file, const char *name, const struct kt_layout *layout, void *array,
                      size_t *size, struct kt_error *err)
{
    uint64_t count = 0;
    if (H5Lexists(file, name, H5P_DEFAULT) == 0)
        return 0;
    hid_t dataset = kt_h5_open_table(file, name, layout, 0, &count, err);
    if (dataset < 0)
        return -1;
    hid_t type = layout ? kt_h5_type(layout) : H5Dget_type(dataset);
    void *rows = NULL;
    int status = 0;
    *size = kt_max(H5Tget_size(type), 1);
    /* Deflate compresses by at most 1032 to 1, so a higher ratio means that rows were never
     * written. Believing the count would let a small file claim gigabytes of memory. */
    if (count > KT_TABLE_LIMIT / *size || count * *size / 1100 > H5Dget_storage_size(dataset))
        status =
            kt_fail(err, "'%s' claims more rows than it stores, or than the limit of 2 GiB", name);
    else if (!(rows = kt_array_extend(array, *size, count)))
        status = kt_no_memory(err);
    else if (kt_h5_read_rows(dataset, type, 0, count, rows) < 0)
        status = kt_h5_damaged(name, err);
    else if (layout)
        status = kt_h5_check_rows(layout, rows, count, err);
    kt_h5_close(type);
    kt_h5_close(dataset);
    return status;
}

int kt_h5_read_table(hid_t file, const char *name, const struct kt_layout *layout, void *array,
                     struct kt_error *err)
{
    size_t size;
    return read_whole(file, name, layout, array, &size, err);
}

int kt_h5_write_strings(hid_t file, const char *name, const struct kt_strlist *texts,
                        struct kt_error *err)
{
    size_t width = 1;
    if (!texts->count)
        return 0;
    for (size_t i = 0; i < texts->count; i++)
        width = kt_max(width, strlen(texts->items[i]));
    char *rows = calloc(texts->count, width);
    if (!rows)
        return kt_no_memory(err);
    for (size_t i = 0; i < texts->count; i++)
        strncpy(rows + i * width, texts->items[i], width);
    int status = write_whole(file, name, kt_h5_text_type(width), rows, texts->count, err);
    free(rows);
    return status;
}

int kt_h5_read_strings(hid_t file, const char *name, struct kt_strlist *texts, struct kt_error *err)
{
    struct kt_any_array rows = { 0 };
    size_t width = 0;
    int status = read_whole(file, name, NULL, &rows, &width, err);
    if (status == 0 && width > KT_NAME_LIMIT)
        status = kt_fail(err, "'%s' holds a text longer than the limit of 256 KiB", name);
    for (size_t i = 0; status == 0 && i < rows.count; i++)
        if (kt_strlist_add(texts, (char *)rows.items + i * width, width) < 0)
            status = kt_no_memory(err);
    free(rows.items);
    return status;
}
