#include "common/store/parsed_manifest.h"

#include <string.h>

static bool put(struct kt_parsed_manifest *parsed, const void *data, size_t size)
{
    if (size > sizeof(parsed->bytes) - parsed->size)
        return false;
    if (size)
        memcpy(parsed->bytes + parsed->size, data, size);
    parsed->size += size;
    return true;
}

static bool put_rows(struct kt_parsed_manifest *parsed, const void *rows, size_t count, size_t size)
{
    return put(parsed, &count, sizeof(count)) && put(parsed, rows, count * size);
}

void kt_manifest_encode(const struct kt_capture *capture, const struct kt_chunk_table *chunks,
                        struct kt_parsed_manifest *parsed)
{
    parsed->size = 0;
    bool fits =
        put(parsed, &capture->info, sizeof(capture->info)) &&
        put(parsed, &chunks->newest, sizeof(chunks->newest)) &&
        put_rows(parsed, chunks->rows.items, chunks->rows.count, sizeof(*chunks->rows.items));
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++) {
        struct kt_any_array rows = kt_section_rows(capture, s);
        fits = fits && put_rows(parsed, rows.items, rows.count, s->layout->size);
    }
    KT_EACH (name, capture->names)
        fits = fits && put(parsed, *name, strlen(*name) + 1);
    if (!fits)
        parsed->size = 0;
}

struct cursor {
    const unsigned char *next, *end;
};

static bool take(struct cursor *cursor, void *data, size_t size)
{
    if (size > (size_t)(cursor->end - cursor->next))
        return false;
    memcpy(data, cursor->next, size);
    cursor->next += size;
    return true;
}

static bool take_rows(struct cursor *cursor, void *array, size_t size)
{
    size_t count;
    if (!take(cursor, &count, sizeof(count)) || count > KT_PARSED_MANIFEST_LIMIT)
        return false;
    void *rows = count ? kt_array_extend(array, size, count) : NULL;
    return !count || (rows && take(cursor, rows, count * size));
}

int kt_manifest_decode(const struct kt_parsed_manifest *parsed, struct kt_capture *capture,
                       struct kt_chunk_table *chunks, struct kt_error *err)
{
    struct cursor cursor = { parsed->bytes,
                             parsed->bytes + kt_min(parsed->size, sizeof(parsed->bytes)) };
    bool whole = take(&cursor, &capture->info, sizeof(capture->info)) &&
                 take(&cursor, &chunks->newest, sizeof(chunks->newest)) &&
                 take_rows(&cursor, &chunks->rows, sizeof(*chunks->rows.items));
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++)
        whole = whole && take_rows(&cursor, (char *)capture + s->offset, s->layout->size);
    while (whole && cursor.next < cursor.end) {
        const unsigned char *end = memchr(cursor.next, 0, (size_t)(cursor.end - cursor.next));
        whole = end && kt_strlist_add(&capture->names, (const char *)cursor.next,
                                      (size_t)(end - cursor.next)) >= 0;
        cursor.next = end ? end + 1 : cursor.end;
    }
    return whole ? 0 : kt_fail_unavailable(err, "its tables could not be passed on");
}
