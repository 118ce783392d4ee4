/* A JSON writer that streams, so that large output costs no memory. Inside an array, pass NULL
 * as the key. */
#ifndef KT_JSON_H
#define KT_JSON_H

#include <stdio.h>

#include "common/format/schema.h"
#include "common/util/strlist.h"
#include "common/util/values.h"

struct kt_json {
    FILE *out;
    unsigned depth;
    uint64_t started; /* a bit for each depth: it has a member already */
    uint64_t arrays;  /* a bit for each depth: it is an array */
    uint64_t epoch;   /* times are written as nanoseconds since this */
};

void kt_json_object(struct kt_json *json, const char *key);
void kt_json_array(struct kt_json *json, const char *key);
void kt_json_end(struct kt_json *json);

void kt_json_string(struct kt_json *json, const char *key, const char *text); /* NULL gives null */
void kt_json_strings(struct kt_json *json, const char *key, const struct kt_strlist *texts);
/* Writes a path so that a reader can open it. A byte that is not UTF-8 becomes one of the escapes
 * \udc80 to \udcff, which is how Python spells such a file name. NULL gives null. */
void kt_json_path(struct kt_json *json, const char *key, const char *path);
void kt_json_number(struct kt_json *json, const char *key, int64_t number);
void kt_json_number_or_null(struct kt_json *json, const char *key, bool is_known, uint64_t number);
/* Writes the three dimensions of a grid or a block, or a place in one. NULL gives null. */
void kt_json_triple(struct kt_json *json, const char *key, const uint32_t *triple);
void kt_json_bool(struct kt_json *json, const char *key, bool truth);
/* These two write strings, because many JSON parsers hold a number as a double and would lose
 * bits. */
void kt_json_address(struct kt_json *json, const char *key, uint64_t address);
void kt_json_hex(struct kt_json *json, const char *key, const void *bytes, size_t size);
/* Writes a number, or a string for a 64-bit integer, NaN and the infinities, which JSON numbers
 * cannot carry. */
void kt_json_value(struct kt_json *json, const char *key, enum kt_type type, const void *bytes);
/* Writes a row's fields as members of the open object, apart from those in `omit`, which has the
 * form " name name ". */
void kt_json_fields(struct kt_json *json, const struct kt_layout *layout, const void *row,
                    const char *omit);
/* Writes an array that has an object for each row. */
void kt_json_rows(struct kt_json *json, const char *key, const struct kt_layout *layout,
                  const void *rows, size_t count);

#endif
