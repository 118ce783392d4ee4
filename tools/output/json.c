#include "tools/output/json.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/error.h"
#include "common/util/utf8.h"

static void begin_member(struct kt_json *json, const char *key, bool container)
{
    uint64_t bit = (uint64_t)1 << json->depth;
    if (json->depth && (json->started & bit))
        fputc_unlocked(',', json->out);
    /* Each object in an array starts a line, which suits grep and diff. */
    if (json->depth && container && !key)
        fputc_unlocked('\n', json->out);
    json->started |= bit;
    if (key)
        fprintf(json->out, "\"%s\":", key);
}

static void open_container(struct kt_json *json, const char *key, bool array)
{
    begin_member(json, key, true);
    fputc_unlocked(array ? '[' : '{', json->out);
    uint64_t bit = (uint64_t)1 << ++json->depth;
    json->started &= ~bit;
    json->arrays = array ? json->arrays | bit : json->arrays & ~bit;
}

void kt_json_object(struct kt_json *json, const char *key)
{
    open_container(json, key, false);
}

void kt_json_array(struct kt_json *json, const char *key)
{
    open_container(json, key, true);
}

void kt_json_end(struct kt_json *json)
{
    fputc_unlocked(json->arrays >> json->depth & 1 ? ']' : '}', json->out);
    if (--json->depth == 0)
        fputc_unlocked('\n', json->out);
}

static void put_raw(struct kt_json *json, const char *key, const char *text, bool quoted)
{
    begin_member(json, key, false);
    if (quoted)
        fputc_unlocked('"', json->out);
    fputs_unlocked(text, json->out);
    if (quoted)
        fputc_unlocked('"', json->out);
}

void kt_json_string(struct kt_json *json, const char *key, const char *text)
{
    char *valid = text ? strdup(text) : NULL;
    if (valid)
        kt_utf8_repair(valid); /* paths and names are bytes, and JSON must be UTF-8 */
    char *quoted =
        valid ? cJSON_PrintUnformatted(&(cJSON){ .type = cJSON_String, .valuestring = valid })
              : NULL;
    put_raw(json, key, quoted ? quoted : "null", false);
    cJSON_free(quoted);
    free(valid);
}

void kt_json_strings(struct kt_json *json, const char *key, const struct kt_strlist *texts)
{
    kt_json_array(json, key);
    KT_EACH (text, *texts)
        kt_json_string(json, NULL, *text);
    kt_json_end(json);
}

void kt_json_path(struct kt_json *json, const char *key, const char *path)
{
    char *valid = path ? strdup(path) : NULL;
    if (!valid || strcmp(kt_utf8_repair(valid), path) == 0) {
        kt_json_string(json, key, path);
        free(valid);
        return;
    }
    put_raw(json, key, "\"", false);
    for (size_t i = 0; path[i]; i++) {
        unsigned char byte = (unsigned char)path[i];
        if (valid[i] != path[i])
            fprintf(json->out, "\\udc%02x", byte);
        else if (byte < ' ' || byte == '"' || byte == '\\')
            fprintf(json->out, "\\u%04x", byte);
        else
            fputc_unlocked(byte, json->out);
    }
    fputc_unlocked('"', json->out);
    free(valid);
}

void kt_json_number(struct kt_json *json, const char *key, int64_t number)
{
    put_raw(json, key, kt_value_text(KT_I64, &number).text, false);
}

void kt_json_number_or_null(struct kt_json *json, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        kt_json_number(json, key, (int64_t)number);
    else
        kt_json_string(json, key, NULL);
}

void kt_json_triple(struct kt_json *json, const char *key, const uint32_t *triple)
{
    if (!triple) {
        kt_json_string(json, key, NULL);
        return;
    }
    kt_json_array(json, key);
    for (int i = 0; i < 3; i++)
        kt_json_number(json, NULL, triple[i]);
    kt_json_end(json);
}

void kt_json_bool(struct kt_json *json, const char *key, bool truth)
{
    put_raw(json, key, truth ? "true" : "false", false);
}

void kt_json_address(struct kt_json *json, const char *key, uint64_t address)
{
    begin_member(json, key, false);
    fprintf(json->out, "\"0x%" PRIx64 "\"", address);
}

void kt_json_hex(struct kt_json *json, const char *key, const void *bytes, size_t size)
{
    put_raw(json, key, "\"", false);
    for (const unsigned char *byte = bytes; size--; byte++) {
        fputc_unlocked("0123456789abcdef"[*byte >> 4], json -> out);
        fputc_unlocked("0123456789abcdef"[*byte & 15], json -> out);
    }
    fputc_unlocked('"', json->out);
}

void kt_json_value(struct kt_json *json, const char *key, enum kt_type type, const void *bytes)
{
    struct kt_value_text value = kt_value_text(type, bytes);
    put_raw(json, key, value.text, !value.finite || type == KT_U64 || type == KT_I64);
}

static void put_unit(struct kt_json *json, const char *key, const struct kt_field *field,
                     const char *place)
{
    uint64_t bits = 0;
    memcpy(&bits, place, kt_min(kt_field_unit(field), sizeof(bits)));
    if (field->type == KT_FIELD_TEXT)
        kt_json_string(json, key, place);
    else if (field->type == KT_FIELD_ENUM)
        put_raw(json, key, field->enum_names->items[bits], true);
    else if (field->type == KT_FIELD_ADDRESS)
        kt_json_address(json, key, bits);
    else if (field->type == KT_FIELD_TIME && !bits)
        kt_json_string(json, key, NULL);
    else if (field->type == KT_FIELD_TIME && !json->epoch)
        kt_json_value(json, key, KT_U64, &bits);
    else if (field->type == KT_FIELD_TIME)
        kt_json_number(json, key, (int64_t)(bits - json->epoch));
    else
        kt_json_number(json, key, field->type == KT_FIELD_I32 ? (int32_t)bits : (int64_t)bits);
}

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

void kt_json_fields(struct kt_json *json, const struct kt_layout *layout, const void *row,
                    const char *omit)
{
    for (const struct kt_field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        const char *place = (const char *)row + field->offset;
        size_t unit = kt_field_unit(field);
        if (is_listed(omit, field->name))
            continue;
        if (unit == field->size) {
            put_unit(json, field->name, field, place);
            continue;
        }
        kt_json_array(json, field->name);
        for (size_t at = 0; at < field->size; at += unit)
            put_unit(json, NULL, field, place + at);
        kt_json_end(json);
    }
}

void kt_json_rows(struct kt_json *json, const char *key, const struct kt_layout *layout,
                  const void *rows, size_t count)
{
    kt_json_array(json, key);
    for (size_t i = 0; i < count; i++) {
        kt_json_object(json, NULL);
        kt_json_fields(json, layout, (const char *)rows + i * layout->size, "");
        kt_json_end(json);
    }
    kt_json_end(json);
}
