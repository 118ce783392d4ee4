#include "common/store/h5/h5.h"

#include <errno.h>
#include <string.h>

void kt_h5_close(hid_t id)
{
    int saved_errno = errno;
    if (id >= 0)
        H5Idec_ref(id);
    errno = saved_errno;
}

int kt_h5_write_failed(struct kt_error *err)
{
    return kt_fail_unavailable(err, "%s", errno ? strerror(errno) : "HDF5 failed to write it");
}

int kt_h5_damaged(const char *name, struct kt_error *err)
{
    return kt_fail(err, "it is damaged: '%s' is missing or unreadable", name);
}

hid_t kt_h5_text_type(size_t size)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

/* The type of an enum with only its first `count` names. */
static hid_t enum_type(const struct kt_enum_names *names, uint32_t count)
{
    hid_t type = H5Tenum_create(H5T_NATIVE_UINT32);
    for (uint32_t i = 0; i < count; i++)
        H5Tenum_insert(type, names->items[i], &i);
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
        return kt_h5_text_type(field->size);
    case KT_FIELD_ENUM:
        return enum_type(field->enum_names, field->enum_names->count);
    default:
        return H5Tcopy(H5T_NATIVE_UINT64);
    }
}

/* The type of an enum field, without the added names that none of the rows needs. */
static hid_t oldest_enum_type(const struct kt_field *field, const char *rows, size_t row_size,
                              size_t count)
{
    const struct kt_enum_names *names = field->enum_names;
    uint32_t needed = names->count - names->added;
    for (size_t i = 0; needed < names->count && i < count; i++) {
        uint32_t value;
        memcpy(&value, rows + i * row_size + field->offset, sizeof(value));
        if (value >= needed && value < names->count)
            needed = value + 1;
    }
    return enum_type(names, needed);
}

hid_t kt_h5_type(const struct kt_layout *layout)
{
    return kt_h5_type_for_rows(layout, NULL, 0);
}

hid_t kt_h5_type_for_rows(const struct kt_layout *layout, const void *rows, size_t count)
{
    if (!layout->fields[0].name)
        return unit_type(layout->fields);
    hid_t type = H5Tcreate(H5T_COMPOUND, layout->size);
    for (size_t i = 0; i < layout->count; i++) {
        const struct kt_field *field = &layout->fields[i];
        hsize_t length = field->size / kt_field_unit(field);
        hid_t unit = rows && field->type == KT_FIELD_ENUM
                         ? oldest_enum_type(field, rows, layout->size, count)
                         : unit_type(field);
        hid_t array = length > 1 ? H5Tarray_create2(unit, 1, &length) : -1;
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
    return write_attribute(file, name, kt_h5_text_type(kt_max(strlen(text), 1)), 1, text, err);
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

int kt_h5_check_rows(const struct kt_layout *layout, void *rows, size_t count, struct kt_error *err)
{
    const struct kt_field *bad = kt_layout_check(layout, rows, count);
    return bad ? kt_fail(err, "it is damaged: '%s' has an unknown value", bad->name) : 0;
}

int kt_h5_read_attributes(hid_t file, const struct kt_layout *layout, void *row,
                          struct kt_error *err)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct kt_field *field = &layout->fields[i];
        if (field->is_optional && H5Aexists(file, field->name) == 0) {
            memset((char *)row + field->offset, 0, field->size);
            continue;
        }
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
    return kt_h5_check_rows(layout, row, 1, err);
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
