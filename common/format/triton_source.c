#include "common/format/triton_source.h"

#include <inttypes.h>

#include "common/util/numbers.h"

struct cubin_key {
    char text[17];
};

/* Digests stay the same wherever a capture is copied to, whereas the numbers of blobs may not. */
static struct cubin_key key_of(struct kt_blob cubin)
{
    struct cubin_key key;
    snprintf(key.text, sizeof(key.text), "%016" PRIx64,
             kt_hash(cubin.digests, kt_chunk_count(cubin.size) * sizeof(*cubin.digests)));
    return key;
}

static bool equals(const char *text, int length, const char *word)
{
    return strlen(word) == (size_t)length && memcmp(text, word, (size_t)length) == 0;
}

bool kt_triton_next(struct kt_triton_source *rest, const char *kind, struct kt_triton_field *field)
{
    while (rest->size) {
        const char *line = rest->text, *end = memchr(line, '\n', rest->size);
        size_t length = end ? (size_t)(end - line) : rest->size;
        rest->text += length + (end != NULL);
        rest->size -= length + (end != NULL);
        const char *first = length < KT_TRITON_SOURCE_LIMIT ? memchr(line, '\t', length) : NULL;
        const char *second =
            first ? memchr(first + 1, '\t', (size_t)(line + length - first - 1)) : NULL;
        if (!second || !equals(line, (int)(first - line), kind))
            continue;
        *field = (struct kt_triton_field){ .name = first + 1,
                                           .name_length = (int)(second - first - 1),
                                           .value = second + 1,
                                           .value_length = (int)(line + length - second - 1) };
        return true;
    }
    return false;
}

bool kt_triton_find(struct kt_triton_source source, const char *kind, const char *name,
                    struct kt_triton_field *field)
{
    while (kt_triton_next(&source, kind, field))
        if (equals(field->name, field->name_length, name))
            return true;
    return false;
}

static struct kt_triton_source whole_table(const struct kt_capture *capture)
{
    return (struct kt_triton_source){ (const char *)capture->triton.items, capture->triton.count };
}

/* A kernel's lines follow one of the kind `cubin`, which gives its key and their size. */
static bool next_source(struct kt_triton_source *rest, struct kt_triton_field *heading,
                        struct kt_triton_source *source)
{
    char digits[24];
    uint64_t size;
    if (!kt_triton_next(rest, "cubin", heading))
        return false;
    snprintf(digits, sizeof(digits), "%.*s", heading->value_length, heading->value);
    if (!kt_take_digits(&(const char *){ digits }, &size) ||
        size > kt_min(rest->size, KT_TRITON_SOURCE_LIMIT))
        return false;
    *source = (struct kt_triton_source){ rest->text, size };
    rest->text += size;
    rest->size -= size;
    return true;
}

struct kt_triton_source kt_triton_source_of_cubin(const struct kt_capture *capture,
                                                  struct kt_blob cubin)
{
    struct kt_triton_source rest = whole_table(capture), source;
    struct kt_triton_field heading;
    if (!rest.size)
        return rest;
    for (struct cubin_key key = key_of(cubin); next_source(&rest, &heading, &source);)
        if (equals(heading.name, heading.name_length, key.text))
            return source;
    return (struct kt_triton_source){ 0 };
}

struct kt_triton_source kt_triton_source_of(const struct kt_capture *capture)
{
    struct kt_triton_source rest = whole_table(capture), source = { 0 };
    struct kt_triton_field heading;
    if (!kt_capture_is_recording(capture))
        next_source(&rest, &heading, &source);
    return source;
}

bool kt_triton_source_add(struct kt_capture *capture, struct kt_blob cubin,
                          struct kt_triton_source source)
{
    char heading[64];
    if (!source.size)
        return true;
    int length =
        snprintf(heading, sizeof(heading), "cubin\t%s\t%zu\n", key_of(cubin).text, source.size);
    return kt_array_append(&capture->triton, 1, heading, (size_t)length) &&
           kt_array_append(&capture->triton, 1, source.text, source.size);
}

struct kt_triton_fact kt_triton_about(struct kt_triton_source source, const char *name)
{
    struct kt_triton_fact fact = { "" };
    struct kt_triton_field field;
    if (kt_triton_find(source, "about", name, &field))
        snprintf(fact.text, sizeof(fact.text), "%.*s", field.value_length, field.value);
    return fact;
}

bool kt_triton_has_text(struct kt_triton_source source)
{
    return kt_triton_next(&source, "line", &(struct kt_triton_field){ 0 });
}

void kt_triton_write_text(FILE *out, struct kt_triton_source source)
{
    for (struct kt_triton_field line; kt_triton_next(&source, "line", &line);)
        fprintf(out, "%.*s\n", line.value_length, line.value);
}

bool kt_triton_recorded_value(const struct kt_capture *capture, const char *name, int64_t *value)
{
    struct kt_triton_source source = kt_triton_source_of(capture);
    struct kt_triton_field field;
    char text[24];
    uint64_t magnitude;
    if (!kt_triton_find(source, "constexpr", name, &field) &&
        !kt_triton_find(source, "option", name, &field))
        return false;
    snprintf(text, sizeof(text), "%.*s", field.value_length, field.value);
    const char *at = text + (text[0] == '-');
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0)
        magnitude = text[0] == 'T';
    else if (!kt_take_digits(&at, &magnitude) || *at || magnitude > INT64_MAX)
        return false;
    *value = text[0] == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}
