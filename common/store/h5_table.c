/* Layouts as HDF5 types, attributes and tables. */
#include "common/store/h5.h"

#include <stdlib.h>
#include <string.h>

#define CHUNK_LIMIT (64 * KT_MIB)

static hid_t text_type(size_t size)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

static hid_t unit_type(const struct kt_field *field)
{
    switch (field->type) {
    case KT_FIELD_U8:
        return H5Tcopy(H5T_NATIVE_UINT8);
    case KT_FIELD_U32:
        return H5Tcopy(H5T_NATIVE_UINT32);
    case KT_FIELD_I32:
        return H5Tcopy(H5T_NATIVE_INT32);
    case KT_FIELD_TEXT:
        return text_type(field->size);
    case KT_FIELD_ENUM: {
        hid_t type = H5Tenum_create(H5T_NATIVE_UINT32);
        for (uint32_t i = 0; i < field->words->count; i++)
            H5Tenum_insert(type, field->words->items[i], &i);
        return type;
    }
    default:
        return H5Tcopy(H5T_NATIVE_UINT64);
    }
}

hid_t kt_h5_type(const struct kt_layout *layout)
{
    if (!layout->fields[0].name)
        return unit_type(layout->fields);
    hid_t type = H5Tcreate(H5T_COMPOUND, layout->size);
    for (size_t i = 0; i < layout->count; i++) {
        const struct kt_field *field = &layout->fields[i];
        hsize_t length = field->size / kt_field_unit(field);
        hid_t unit = unit_type(field), array = length > 1 ? H5Tarray_create2(unit, 1, &length) : -1;
        H5Tinsert(type, field->name, field->offset, length > 1 ? array : unit);
        kt_h5_close(array);
        kt_h5_close(unit);
    }
    return type;
}

/* Takes over `type`. */
static int write_attribute(hid_t file, const char *name, hid_t type, hsize_t length,
                           const void *value, struct kt_error *err)
{
    hid_t space = length > 1 ? H5Screate_simple(1, &length, NULL) : H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    int status = H5Awrite(attribute, type, value) < 0 ? kt_h5_write_failed(err) : 0;
    kt_h5_close(attribute);
    kt_h5_close(space);
    kt_h5_close(type);
    return status;
}

int kt_h5_write_text_attribute(hid_t file, const char *name, const char *text, struct kt_error *err)
{
    return write_attribute(file, name, text_type(kt_max(strlen(text), 1)), 1, text, err);
}

int kt_h5_write_attributes(hid_t file, const struct kt_layout *layout, const void *row,
                           struct kt_error *err)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < layout->count; i++) {
        const struct kt_field *field = &layout->fields[i];
        const char *value = (const char *)row + field->offset;
        status = field->type == KT_FIELD_TEXT
                     ? kt_h5_write_text_attribute(file, field->name, value, err)
                     : write_attribute(file, field->name, unit_type(field),
                                       field->size / kt_field_unit(field), value, err);
    }
    return status;
}

static int check_rows(const struct kt_layout *layout, void *rows, size_t count,
                      struct kt_error *err)
{
    const struct kt_field *bad = kt_layout_check(layout, rows, count);
    return bad ? kt_fail(err, "it is damaged: '%s' has an unknown value", bad->name) : 0;
}

int kt_h5_read_attributes(hid_t file, const struct kt_layout *layout, void *row,
                          struct kt_error *err)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct kt_field *field = &layout->fields[i];
        hid_t attribute = H5Aopen(file, field->name, H5P_DEFAULT);
        hid_t space = H5Aget_space(attribute), type = unit_type(field);
        bool good =
            H5Sget_simple_extent_npoints(space) == (hssize_t)(field->size / kt_field_unit(field)) &&
            H5Aread(attribute, type, (char *)row + field->offset) >= 0;
        kt_h5_close(type);
        kt_h5_close(space);
        kt_h5_close(attribute);
        if (!good)
            return kt_h5_damaged(field->name, err);
    }
    return check_rows(layout, row, 1, err);
}

hid_t kt_h5_create_table(hid_t file, const char *name, hid_t type, uint64_t rows,
                         uint64_t chunk_rows, struct kt_error *err)
{
    hsize_t size = rows, limit = rows ? rows : H5S_UNLIMITED, chunk = chunk_rows;
    hid_t space = H5Screate_simple(1, &size, &limit), list = H5Pcreate(H5P_DATASET_CREATE);
    /* With no cache a write that fails says so at once, and leaves nothing to flush at close. */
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

/* HDF5 would leave a missing field unread, and say nothing. */
static bool has_fields(hid_t type, const struct kt_layout *layout)
{
    if (!layout)
        return H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0;
    if (!layout->fields[0].name)
        return H5Tequal(type, H5T_NATIVE_UINT8) > 0;
    for (size_t i = 0; i < layout->count; i++)
        if (H5Tget_class(type) != H5T_COMPOUND ||
            H5Tget_member_index(type, layout->fields[i].name) < 0)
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

/* No layout stands for strings. */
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

static herr_t transfer(hid_t dataset, hid_t type, hsize_t first, hsize_t count, void *into,
                       const void *from)
{
    hid_t memory = H5Screate_simple(1, &count, NULL), space = H5Dget_space(dataset);
    herr_t result = H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL);
    if (result >= 0)
        result = into ? H5Dread(dataset, type, memory, space, H5P_DEFAULT, into)
                      : H5Dwrite(dataset, type, memory, space, H5P_DEFAULT, from);
    kt_h5_close(space);
    kt_h5_close(memory);
    return result;
}

herr_t kt_h5_read_rows(hid_t dataset, hid_t type, uint64_t first, uint64_t count, void *rows)
{
    return count ? transfer(dataset, type, first, count, rows, NULL) : 0;
}

herr_t kt_h5_write_rows(hid_t dataset, hid_t type, uint64_t first, uint64_t count, const void *rows)
{
    return transfer(dataset, type, first, count, NULL, rows);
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
    return count ? write_whole(file, name, kt_h5_type(layout), rows, count, err) : 0;
}

/* Appends to `array`, which has items of `*size` bytes: for strings, of the size found. */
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
    /* Deflate shrinks by at most 1032 to 1; beyond that, rows were never written. */
    if (count > KT_TABLE_LIMIT / *size || count * *size / 1100 > H5Dget_storage_size(dataset))
        status =
            kt_fail(err, "'%s' claims more rows than it stores, or than the limit of 2 GiB", name);
    else if (!(rows = kt_array_extend(array, *size, count)))
        status = kt_no_memory(err);
    else if (kt_h5_read_rows(dataset, type, 0, count, rows) < 0)
        status = kt_h5_damaged(name, err);
    else if (layout)
        status = check_rows(layout, rows, count, err);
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
    int status = write_whole(file, name, text_type(width), rows, texts->count, err);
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
