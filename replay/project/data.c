#include "replay/project/data.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "common/util/files.h"

#define FILE_LIMIT (2 * KT_GIB)
#define VALUES_A_LINE 16

static uint64_t element_count(const struct kt_input *input)
{
    uint64_t count = 1;
    for (size_t i = 0; i < KT_RANK_LIMIT && input->shape[i]; i++)
        count *= input->shape[i];
    return count;
}

size_t kt_input_rank(const struct kt_input *input)
{
    size_t rank = 0;
    while (rank < KT_RANK_LIMIT && input->shape[rank])
        rank++;
    return rank;
}

bool kt_input_has_strides(const struct kt_input *input)
{
    return !kt_all_zero(input->strides, sizeof(input->strides));
}

struct kt_tensor_row kt_input_layout(const struct kt_input *input)
{
    struct kt_tensor_row layout = { .address = input->offset,
                                    .shape = { element_count(input) },
                                    .strides = { 1 },
                                    .rank = 1,
                                    .element_size = (uint32_t)kt_type_size(input->type) };
    if (kt_input_has_strides(input)) {
        layout.rank = (uint32_t)kt_input_rank(input);
        memcpy(layout.shape, input->shape, sizeof(layout.shape));
        memcpy(layout.strides, input->strides, sizeof(layout.strides));
    }
    return layout;
}

uint64_t kt_input_size(const struct kt_input *input)
{
    return element_count(input) * kt_type_size(input->type);
}

uint64_t kt_input_checksum(const struct kt_input *input, const unsigned char *values)
{
    uint64_t sum = 0xcbf29ce484222325; /* FNV-1a */
    for (uint64_t i = 0, size = kt_input_size(input); i < size; i++)
        sum = (sum ^ values[i]) * 0x100000001b3;
    return sum;
}

uint64_t kt_data_checksum(const void *bytes, struct kt_slice slice, enum kt_phase phase)
{
    uint64_t sum = 0, file = (2 * (uint64_t)slice.region + phase) << 44;
    for (uint64_t at = 0; at < slice.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (slice.size - at >= sizeof(word))
            memcpy(&word, (const char *)bytes + at, sizeof(word));
        else
            memcpy(&word, (const char *)bytes + at, slice.size - at);
        /* The factor is odd, so a change to any one word changes the sum. */
        sum += (word ^ word >> 32) * ((file + slice.offset + at + 1) * 0x9e3779b97f4a7c15);
    }
    return sum;
}

static bool is_wide_integer(enum kt_type type)
{
    return type == KT_U64 || type == KT_I64;
}

/* What no JSON number gives back exactly is a string: a NaN with a payload, as its bits. */
static void put_value(FILE *out, enum kt_type type, const unsigned char *bytes)
{
    struct kt_value_text value = kt_value_text(type, bytes);
    uint64_t bits = 0, again = 0;
    memcpy(&bits, bytes, kt_type_size(type));
    if (kt_type_is_float(type) &&
        (!kt_value_of_number(type, strtod(value.text, NULL), &again) || again != bits))
        fprintf(out, "\"0x%" PRIx64 "\"", bits);
    else if (!value.finite ||
             (is_wide_integer(type) && fabs(kt_value_number(type, bytes)) >= 0x1p53))
        fprintf(out, "\"%s\"", value.text);
    else
        fputs(value.text, out);
}

static void put_array(FILE *out, const struct kt_input *input, const unsigned char *bytes)
{
    uint64_t count = element_count(input), row = 1;
    for (size_t i = 0; i < KT_RANK_LIMIT && input->shape[i]; i++)
        fprintf(out, "%s%" PRIu64, i ? ", " : "\"shape\": [", row = input->shape[i]);
    fputs("], \"values\": [", out);
    for (uint64_t i = 0; i < count && !ferror(out); i++) {
        fputs(i ? "," : "", out);
        fputs(i % row % VALUES_A_LINE ? " " : "\n    ", out);
        put_value(out, input->type, bytes + i * kt_type_size(input->type));
    }
    fputs("\n  ]", out);
}

void kt_data_write(FILE *out, const struct kt_input *inputs, size_t count,
                   unsigned char *const *values)
{
    fputc('{', out);
    for (size_t i = 0, written = 0; i < count; i++) {
        if (!values[i])
            continue;
        /* Keys are made of identifiers, so they need no escapes. */
        fprintf(out, "%s\n  \"%s\": {\"type\": \"%s\", ", written++ ? "," : "", inputs[i].key,
                kt_type_name(inputs[i].type));
        if (inputs[i].shape[0]) {
            put_array(out, &inputs[i], values[i]);
        } else {
            fputs("\"value\": ", out);
            put_value(out, inputs[i].type, values[i]);
        }
        fputc('}', out);
    }
    fputs("\n}\n", out);
}

static bool is(const cJSON *item, int types)
{
    return item && (item->type & types);
}

static bool read_string(const char *text, enum kt_type type, unsigned char *bytes)
{
    char *end;
    size_t size = kt_type_size(type);
    bool hex = strncasecmp(text, "0x", 2) == 0;
    errno = 0;
    if (hex || is_wide_integer(type)) {
        uint64_t bits = hex || type == KT_U64 ? strtoull(text, &end, hex ? 16 : 10)
                                              : (uint64_t)strtoll(text, &end, 10);
        memcpy(bytes, &bits, size);
        return end != text && !*end && !errno && (size == sizeof(bits) || !(bits >> 8 * size)) &&
               (type == KT_I64 || !strchr(text, '-'));
    }
    double number = strtod(text, &end);
    return end != text && !*end && !(errno && isinf(number)) &&
           kt_value_of_number(type, number, bytes);
}

static int read_value(const cJSON *item, enum kt_type type, unsigned char *bytes,
                      struct kt_error *err)
{
    double number = is(item, cJSON_Number) ? item->valuedouble : is(item, cJSON_True);
    if (is(item, cJSON_String))
        return read_string(item->valuestring, type, bytes)
                   ? 0
                   : kt_fail(err, "\"%.40s\" is not of type %s", item->valuestring,
                             kt_type_name(type));
    if (!is(item, cJSON_Number | cJSON_True | cJSON_False))
        return kt_fail(err, "a number of type %s is wanted", kt_type_name(type));
    if (is_wide_integer(type) && fabs(number) >= 0x1p53)
        return kt_fail(err, "write an integer this large as a string, to keep its last digits");
    if (!isfinite(number) || !kt_value_of_number(type, number, bytes))
        return kt_fail(err, "%.15g is not of type %s", number, kt_type_name(type));
    return 0;
}

/* Rows may be nested. Counts on past the end, for the message. */
static int read_values(const cJSON *item, const struct kt_input *input, unsigned char *bytes,
                       uint64_t *seen, struct kt_error *err)
{
    if (!is(item, cJSON_Array)) {
        uint64_t index = (*seen)++;
        if (index < element_count(input) &&
            read_value(item, input->type, bytes + index * kt_type_size(input->type), err) < 0)
            return input->shape[0] ? kt_error_wrap(err, "element %" PRIu64, index) : -1;
        return 0;
    }
    for (const cJSON *child = item->child; child; child = child->next)
        if (read_values(child, input, bytes, seen, err) < 0)
            return -1;
    return 0;
}

static int check_description(const cJSON *member, const struct kt_input *input,
                             struct kt_error *err)
{
    double product = 1;
    if (strcasecmp(member->string, "type") == 0)
        return is(member, cJSON_String) &&
                       !strcasecmp(member->valuestring, kt_type_name(input->type))
                   ? 0
                   : kt_fail(err, "its type is %s; for another, generate again with --as",
                             kt_type_name(input->type));
    if (strcasecmp(member->string, "shape") != 0)
        return kt_fail(err, "\"%.40s\" is not one of type, shape, value and values",
                       member->string);
    for (const cJSON *size = member->child; size; size = size->next)
        product *= size->valuedouble;
    return product == (double)element_count(input)
               ? 0
               : kt_fail(err, "its shape must have %" PRIu64 " elements", element_count(input));
}

/* {"type": ..., "values": ...}, or the values alone. */
static int read_input(const cJSON *entry, const struct kt_input *input, unsigned char *bytes,
                      struct kt_error *err)
{
    uint64_t seen = 0;
    if (!is(entry, cJSON_Object) && read_values(entry, input, bytes, &seen, err) < 0)
        return -1;
    for (const cJSON *m = is(entry, cJSON_Object) ? entry->child : NULL; m; m = m->next)
        if ((strcasecmp(m->string, "value") == 0 || strcasecmp(m->string, "values") == 0
                 ? read_values(m, input, bytes, &seen, err)
                 : check_description(m, input, err)) < 0)
            return -1;
    if (seen != element_count(input))
        return kt_fail(err, "it has %" PRIu64 " %s, and needs %" PRIu64, seen,
                       kt_plural(seen, "value", "values"), element_count(input));
    return 0;
}

static int read_inputs(const cJSON *root, const struct kt_input *inputs, size_t count,
                       unsigned char *const *values, bool *found, struct kt_error *err)
{
    if (!is(root, cJSON_Object))
        return kt_fail(err, "it must hold one object, with a key for each input");
    for (const cJSON *entry = root->child; entry; entry = entry->next) {
        size_t i = 0;
        while (i < count && strcmp(inputs[i].key, entry->string) != 0)
            i++;
        if (i == count || found[i])
            return kt_fail(err, "\"%.100s\" is %s", entry->string,
                           i == count ? "not an input of this launch" : "there twice");
        found[i] = true;
        if (read_input(entry, &inputs[i], values[i], err) < 0)
            return kt_error_wrap(err, "\"%s\"", inputs[i].key);
    }
    for (size_t i = 0; i < count; i++)
        if (!found[i])
            return kt_fail(err, "\"%s\" is missing", inputs[i].key);
    return 0;
}

static int explain_syntax(const char *text, size_t size, const char *stop, struct kt_error *err)
{
    size_t line = 1;
    if (strlen(text) < size)
        return kt_fail(err, "it is not UTF-8 text");
    for (const char *c = text; c < stop; c++)
        line += *c == '\n';
    return kt_fail(err, "line %zu is not JSON, at '%.*s'", line,
                   (int)kt_min(strcspn(stop, "\r\n"), 20), stop);
}

int kt_data_read(const char *path, const char *library, const struct kt_input *inputs, size_t count,
                 unsigned char *const *values, struct kt_error *err)
{
    /* Loaded by hand, so that the project needs no path of its own in its link line. */
    void *cjson = dlopen(library, RTLD_NOW);
    __typeof__(cJSON_ParseWithOpts) *parse = cjson ? dlsym(cjson, "cJSON_ParseWithOpts") : NULL;
    __typeof__(cJSON_Delete) *discard = cjson ? dlsym(cjson, "cJSON_Delete") : NULL;
    char *text;
    size_t size;
    if (!parse || !discard)
        return kt_fail_unavailable(err, "cannot load cJSON: %s", dlerror());
    if (kt_read_file(path, FILE_LIMIT, &text, &size, err) < 0)
        return -1;
    const char *stop = text;
    cJSON *root = parse(text, &stop, true);
    bool *found = calloc(count + 1, sizeof(*found));
    int status = !found  ? kt_no_memory(err)
                 : !root ? explain_syntax(text, size, stop, err)
                         : read_inputs(root, inputs, count, values, found, err);
    discard(root);
    free(found);
    free(text);
    return status < 0 ? kt_error_wrap(err, KT_INPUTS_FILE) : 0;
}
