#include "common/store/suite_file.h"

#include <assert.h>
#include <stdlib.h>

#include "common/store/chunk_file.h"
#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"
#include "common/util/files.h"

#define TABLE_CACHE (4 * KT_MIB)
#define FIRST_TABLES 12 /* those that every suite has */

struct table {
    hid_t dataset, type;
    uint64_t rows;
};

struct kt_suite {
    char path[PATH_MAX];
    hid_t h5, data;
    uint64_t data_size;
    struct table cases, tables[KT_SUITE_TABLES];
    struct kt_suite_index index;
    KT_ARRAY(struct kt_chunk_row) chunks;
    struct kt_map by_digest;
    uint64_t cached; /* the number of the block in `block` plus 1, or 0 for none */
    unsigned char block[KT_CHUNK_SIZE];
};

struct kt_section kt_suite_table(size_t index)
{
    assert(kt_section_count - KT_RECORDING_SECTIONS + 1 == KT_SUITE_TABLES);
    return index ? kt_sections[index - 1] : (struct kt_section){ "names", 0, &kt_byte_layout };
}

const struct kt_layout *kt_extent_layout(void)
{
    static struct kt_field fields[1 + KT_SUITE_TABLES];
    static const struct kt_layout layout = { sizeof(struct kt_extent), fields, KT_COUNT(fields) };
    for (size_t i = 0; i < KT_COUNT(fields); i++)
        fields[i] = (struct kt_field){ i ? kt_suite_table(i - 1).name : "process",
                                       i * sizeof(uint64_t),
                                       sizeof(uint64_t),
                                       KT_FIELD_U64,
                                       NULL,
                                       false };
    return &layout;
}

bool kt_is_suite(const char *path)
{
    return kt_h5_is_of_kind(path, "suite");
}

static int open_table(const struct kt_suite *suite, struct kt_section section, struct table *table,
                      struct kt_error *err)
{
    table->type = kt_h5_type(section.layout);
    table->dataset =
        kt_h5_open_table(suite->h5, section.name, section.layout, TABLE_CACHE, &table->rows, err);
    return table->dataset < 0 ? -1 : 0;
}

static int check_extents(const struct kt_suite *suite, struct kt_error *err)
{
    struct kt_extent last = { 0 };
    KT_EACH (extent, suite->index.extents) {
        bool valid =
            extent->process >= last.process && extent->process < suite->index.processes.count;
        for (size_t i = 0; i < KT_SUITE_TABLES; i++)
            valid &=
                extent->ends[i] >= last.ends[i] && extent->ends[i] <= suite->tables[i].rows &&
                extent->ends[i] - last.ends[i] <= KT_TABLE_LIMIT / kt_suite_table(i).layout->size;
        if (!valid)
            return kt_h5_damaged("extents", err);
        last = *extent;
    }
    return suite->cases.rows == suite->index.extents.count ? 0 : kt_h5_damaged("cases", err);
}

static int read_index(struct kt_suite *suite, struct kt_error *err)
{
    if ((suite->h5 = kt_h5_open(suite->path, "suite", err)) < 0)
        return -1;
    /* An older suite lacks the last tables, and their columns of `extents`. */
    struct kt_layout extents = *kt_extent_layout();
    while (extents.count - 1 > FIRST_TABLES && !kt_h5_has_layout(suite->h5, "extents", &extents))
        extents.count--;
    if (kt_h5_read_strings(suite->h5, "processes", &suite->index.processes, err) < 0 ||
        kt_h5_read_table(suite->h5, "extents", &extents, &suite->index.extents, err) < 0 ||
        kt_h5_read_table(suite->h5, "chunks", &kt_chunk_layout, &suite->chunks, err) < 0 ||
        (suite->data = kt_h5_open_blob(suite->h5, "data", &suite->data_size, err)) < 0 ||
        open_table(suite, (struct kt_section){ "cases", 0, &kt_capture_info_layout }, &suite->cases,
                   err) < 0)
        return -1;
    KT_EACH (extent, suite->index.extents)
        for (size_t i = extents.count - 1; i < KT_SUITE_TABLES; i++)
            extent->ends[i] = 0;
    for (size_t i = 0; i < extents.count - 1; i++)
        if (open_table(suite, kt_suite_table(i), &suite->tables[i], err) < 0)
            return -1;
    if (kt_chunk_rows_index(suite->chunks.items, suite->chunks.count, &suite->by_digest, err) < 0)
        return -1;
    return check_extents(suite, err);
}

int kt_suite_open(const char *path, struct kt_suite **out, struct kt_error *err)
{
    struct kt_suite *suite = calloc(1, sizeof(*suite));
    if (!suite)
        return kt_no_memory(err);
    suite->h5 = suite->data = H5I_INVALID_HID;
    suite->cases = (struct table){ H5I_INVALID_HID, H5I_INVALID_HID, 0 };
    for (size_t i = 0; i < KT_SUITE_TABLES; i++)
        suite->tables[i] = suite->cases;
    if (kt_path(suite->path, err, "%s", path) < 0 || read_index(suite, err) < 0) {
        kt_suite_close(suite);
        return kt_error_wrap(err, "cannot read '%s'", path);
    }
    *out = suite;
    return 0;
}

void kt_suite_close(struct kt_suite *suite)
{
    if (!suite)
        return;
    for (size_t i = 0; i <= KT_SUITE_TABLES; i++) {
        const struct table *table = i ? &suite->tables[i - 1] : &suite->cases;
        kt_h5_close(table->dataset);
        kt_h5_close(table->type);
    }
    kt_h5_close(suite->data);
    kt_h5_close(suite->h5);
    kt_strlist_free(&suite->index.processes);
    kt_map_clear(&suite->by_digest);
    free(suite->index.extents.items);
    free(suite->chunks.items);
    free(suite);
}

const char *kt_suite_path(const struct kt_suite *suite)
{
    return suite->path;
}

const struct kt_suite_index *kt_suite_index(const struct kt_suite *suite)
{
    return &suite->index;
}

static int read_rows(const struct table *table, struct kt_section section, uint64_t first,
                     uint64_t count, void *rows, struct kt_error *err)
{
    if (!rows)
        return kt_no_memory(err);
    return kt_h5_read_rows(table->dataset, table->type, first, count, rows) < 0 ||
                   kt_layout_check(section.layout, rows, count)
               ? kt_h5_damaged(section.name, err)
               : 0;
}

int kt_suite_read_info(struct kt_suite *suite, size_t index, struct kt_capture_info *info,
                       struct kt_error *err)
{
    return read_rows(&suite->cases, (struct kt_section){ "cases", 0, &kt_capture_info_layout },
                     index, 1, info, err);
}

static int read_names(const struct kt_suite *suite, uint64_t first, uint64_t size,
                      struct kt_strlist *names, struct kt_error *err)
{
    char *bytes = calloc(size + 1, 1);
    int status = read_rows(&suite->tables[0], kt_suite_table(0), first, size, bytes, err);
    for (const char *name = bytes; status == 0 && name < bytes + size; name += strlen(name) + 1)
        if (kt_strlist_add(names, name, KT_NAME_LIMIT) < 0)
            status = kt_no_memory(err);
    free(bytes);
    return status;
}

int kt_suite_read_case(struct kt_suite *suite, size_t index, struct kt_capture *capture,
                       struct kt_error *err)
{
    const struct kt_extent *extent = &suite->index.extents.items[index],
                           start = index ? extent[-1] : (struct kt_extent){ 0 };
    if (kt_suite_read_info(suite, index, &capture->info, err) < 0 ||
        read_names(suite, start.ends[0], extent->ends[0] - start.ends[0], &capture->names, err) < 0)
        return -1;
    for (size_t i = 1; i < KT_SUITE_TABLES; i++) {
        struct kt_section section = kt_suite_table(i);
        uint64_t count = extent->ends[i] - start.ends[i];
        if (count && read_rows(&suite->tables[i], section, start.ends[i], count,
                               kt_section_extend(capture, &section, count), err) < 0)
            return -1;
    }
    return 0;
}

/* A chunk lies within one block of `data`. Small chunks share a block, so the latest such block is
 * cached, to inflate it only once. */
int kt_suite_read_chunk(struct kt_suite *suite, struct kt_digest digest, void *data, uint64_t size,
                        struct kt_error *err)
{
    const struct kt_chunk_row *chunk = kt_map_get(&suite->by_digest, digest.low, digest.high);
    uint64_t block = chunk ? chunk->offset / KT_CHUNK_SIZE : 0,
             at = chunk ? chunk->offset % KT_CHUNK_SIZE : 0;
    if (!chunk || size > chunk->size || at + size > KT_CHUNK_SIZE ||
        block >= suite->data_size / KT_CHUNK_SIZE)
        return kt_h5_damaged("chunks", err);
    if (size == KT_CHUNK_SIZE)
        return kt_h5_read_blob_chunk(suite->data, suite->data_size, block, data) < 0
                   ? kt_h5_damaged("data", err)
                   : 0;
    if (suite->cached != block + 1) {
        suite->cached = 0;
        if (kt_h5_read_blob_chunk(suite->data, suite->data_size, block, suite->block) < 0)
            return kt_h5_damaged("data", err);
        suite->cached = block + 1;
    }
    memcpy(data, suite->block + at, size);
    return 0;
}
