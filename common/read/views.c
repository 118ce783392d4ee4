#include "common/read/views.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/options.h"

#define SYNTAX "write ARG=TYPE or ARG=TYPE[SHAPE], such as 0=f32[4,256], 2+16=bf16 or weights=f16"

static bool take_number(const char **text, uint64_t *value)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return false;
    *value = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

static bool take_word(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static int parse_shape(const char *text, struct kt_tensor *tensor, struct kt_error *err)
{
    tensor->view.count = 1;
    if (!*text)
        return 0;
    do {
        text++;
        if (tensor->rank == KT_RANK_LIMIT)
            return kt_fail(err, "a shape has at most %d dimensions", KT_RANK_LIMIT);
        uint64_t *size = &tensor->shape[tensor->rank++];
        if (!take_number(&text, size) || !*size)
            return kt_fail(err, SYNTAX);
        if (__builtin_mul_overflow(tensor->view.count, *size, &tensor->view.count))
            tensor->view.count = UINT64_MAX;
    } while (*text == ',' || *text == 'x');
    return strcmp(text, "]") == 0 ? 0 : kt_fail(err, SYNTAX);
}

static int place(const struct kt_inspector *inspector, uint64_t argument, uint64_t at,
                 struct kt_tensor *tensor, struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    const struct kt_operation *operation = &inspector->operation;
    struct kt_view *view = &tensor->view;
    if (argument >= operation->parameters.count)
        return kt_fail(err, "the kernel has %zu arguments, counted from 0",
                       operation->parameters.count);
    uint32_t size = operation->parameters.items[argument].size;
    uint64_t address = size >= 8 && at <= size - 8 ? kt_argument_word(operation, argument, at) : 0;
    ptrdiff_t buffer = kt_capture_buffer_at(capture, address);
    if (buffer < 0)
        return kt_fail(err, "no pointer to captured memory is there; 'ktrace show' lists them, and "
                            "one at byte 16 of a struct is ARG+16");
    uint64_t unit = kt_type_size(view->type);
    view->region = (size_t)buffer;
    view->offset = address - capture->buffers.items[buffer].address;
    uint64_t room = (capture->buffers.items[buffer].size - view->offset) / unit;
    if (view->offset % unit)
        return kt_fail(err, "the pointer is not aligned for that type");
    if (view->count > room)
        return kt_fail(
            err, "only %" PRIu64 " such elements lie between the pointer and its buffer's end",
            room);
    tensor->argument = argument;
    tensor->at = at;
    tensor->shaped = tensor->rank;
    if (!tensor->rank)
        view->count = tensor->shape[tensor->rank++] = room;
    snprintf(tensor->name, sizeof(tensor->name), at ? "arg%" PRIu64 "+%" PRIu64 : "arg%" PRIu64,
             argument, at);
    return 0;
}

/* Anything but a number, alone or after "arg". */
static bool names_a_pointer(const char *text)
{
    text += strspn(text, " \t");
    if (strncasecmp(text, "arg", 3) == 0 && isdigit((unsigned char)text[3 + strspn(text + 3, " ")]))
        return text[strspn(text, "argARG0123456789 ")] == '.';
    return (isalpha((unsigned char)*text) || *text == '_') && strchr(text, '=');
}

/* Letter case matters only where it tells two apart. */
static int find_pointer(const struct kt_inspector *inspector, const char *text,
                        const struct kt_pointer **found, struct kt_error *err)
{
    char name[KT_LABEL_SIZE] = "", names[400] = "";
    size_t length = 0, listed = 0, matches = 0;
    for (; *text && *text != '=' && length + 1 < sizeof(name); text++)
        if (!isspace((unsigned char)*text))
            name[length++] = *text;
    KT_EACH (pointer, inspector->pointers) {
        if (strcasecmp(pointer->name, name) == 0 && ++matches)
            *found = pointer;
        if (strcmp(pointer->name, name) == 0)
            return 0;
        if (listed < sizeof(names))
            listed += (size_t)snprintf(names + listed, sizeof(names) - listed, "%s%s",
                                       listed ? ", " : "", pointer->name);
    }
    if (matches == 1)
        return 0;
    return kt_fail(err,
                   "no pointer to captured memory has that name; there %s%s (names come from -G, "
                   "or from the source)",
                   listed ? "are " : "is none", names);
}

static int parse_squeezed(const struct kt_inspector *inspector, const char *text,
                          const struct kt_pointer *named, struct kt_tensor *tensor,
                          struct kt_error *err)
{
    uint64_t argument = named ? named->argument : 0, at = named ? named->at : 0;
    take_word(&text, "arg");
    if (named)
        text += strcspn(text, "=");
    if ((!named &&
         (!take_number(&text, &argument) || (take_word(&text, "+") && !take_number(&text, &at)))) ||
        !take_word(&text, "="))
        return kt_fail(err, SYNTAX);
    size_t length = strcspn(text, "[");
    if (kt_type_parse(text, length, &tensor->view.type, err) < 0 ||
        parse_shape(text + length, tensor, err) < 0 ||
        place(inspector, argument, at, tensor, err) < 0)
        return -1;
    if (named)
        memcpy(tensor->name, named->name, sizeof(tensor->name));
    return 0;
}

int kt_tensor_parse(const struct kt_inspector *inspector, const char *text,
                    struct kt_tensor *tensor, struct kt_error *err)
{
    const struct kt_pointer *named = NULL;
    char squeezed[KT_LABEL_SIZE + 256] = "";
    size_t length = 0;
    /* A space between digits stays, and is an error: [4 256] is not [4256]. */
    for (const char *c = text; *c && length + 1 < sizeof(squeezed); c++)
        if (!isspace((unsigned char)*c) ||
            (length && isdigit((unsigned char)squeezed[length - 1]) &&
             isdigit((unsigned char)c[1])))
            squeezed[length++] = (char)tolower((unsigned char)*c);
    *tensor = (struct kt_tensor){ 0 };
    if ((names_a_pointer(text) && find_pointer(inspector, text, &named, err) < 0) ||
        parse_squeezed(inspector, squeezed, named, tensor, err) < 0)
        return kt_error_wrap(err, "--as '%s'", text);
    return 0;
}

bool kt_tensors_need_names(const char *const *texts)
{
    for (; *texts; texts++)
        if (names_a_pointer(*texts))
            return true;
    return false;
}

int kt_tensors_parse(const struct kt_inspector *inspector, const char *const *texts,
                     struct kt_tensors *tensors, struct kt_error *err)
{
    for (; *texts; texts++) {
        struct kt_tensor *tensor = KT_PUSH(*tensors);
        if (!tensor)
            return kt_no_memory(err);
        if (kt_tensor_parse(inspector, *texts, tensor, err) < 0)
            return -1;
        for (const struct kt_tensor *earlier = tensors->items; earlier < tensor; earlier++)
            if (earlier->argument == tensor->argument && earlier->at == tensor->at)
                return kt_fail(err, "--as is given twice for %s", tensor->name);
    }
    return 0;
}

struct kt_tensor kt_tensor_as_declared(const struct kt_inspector *inspector, size_t buffer)
{
    struct kt_tensor tensor = kt_tensor_of_buffer(inspector, buffer);
    tensor.view.type = inspector->declared_types[buffer];
    tensor.shape[0] = tensor.view.count =
        inspector->capture->buffers.items[buffer].size / kt_type_size(tensor.view.type);
    return tensor;
}

struct kt_tensor kt_tensor_of_buffer(const struct kt_inspector *inspector, size_t buffer)
{
    struct kt_tensor tensor = { .view = kt_inspector_whole(inspector, buffer), .rank = 1 };
    tensor.shape[0] = tensor.view.count;
    snprintf(tensor.name, sizeof(tensor.name), "buffer%zu", buffer);
    return tensor;
}

bool kt_tensor_exists(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                      enum kt_phase phase)
{
    return kt_capture_memory(inspector->capture, tensor->view.region, phase).digests != NULL;
}

int kt_tensor_visit(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                    enum kt_phase phase, kt_element_visitor *visit, void *opaque,
                    struct kt_error *err)
{
    const struct kt_view *view = &tensor->view;
    uint64_t unit = kt_type_size(view->type), end = view->offset + view->count * unit;
    struct kt_progress progress = kt_progress_begin("reading", end - view->offset);
    unsigned char *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    for (uint64_t at = view->offset, size; status == 0 && at < end; at += size) {
        size = kt_min(kt_round_down(at, KT_CHUNK_SIZE) + KT_CHUNK_SIZE, end) - at;
        status = kt_inspector_read(inspector, view->region, phase, at, chunk, size, err);
        if (status == 0 && !visit(opaque, view->type, chunk, size / unit))
            break;
        kt_progress_add(&progress, size);
    }
    kt_progress_end(&progress);
    free(chunk);
    return status;
}

static bool tally(void *opaque, enum kt_type type, const unsigned char *elements, size_t count)
{
    struct kt_statistics *s = opaque;
    size_t unit = kt_type_size(type), looked_at = kt_all_zero(elements, count * unit) ? 1 : count;
    for (const unsigned char *element = elements; element < elements + looked_at * unit;
         element += unit) {
        double value = kt_value_number(type, element);
        if (isnan(value)) {
            s->nans++;
            continue;
        }
        if (!s->numbers || value < s->least) {
            s->least = value;
            memcpy(s->least_bits, element, unit);
        }
        if (!s->numbers++ || value > s->greatest) {
            s->greatest = value;
            memcpy(s->greatest_bits, element, unit);
        }
    }
    s->numbers += count - looked_at;
    return true;
}

int kt_tensor_statistics(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                         enum kt_phase phase, struct kt_statistics *statistics,
                         struct kt_error *err)
{
    const struct kt_view *view = &tensor->view;
    struct kt_blob blob = kt_capture_memory(inspector->capture, view->region, phase);
    uint64_t unit = kt_type_size(view->type), end = view->offset + view->count * unit;
    *statistics = (struct kt_statistics){ 0 };
    /* Each run of chunks that were not dropped. */
    for (uint64_t at = view->offset, stop; at < end;
         at = kt_max(stop, kt_round_down(at, KT_CHUNK_SIZE) + KT_CHUNK_SIZE)) {
        for (stop = at; stop < end && !kt_digest_is_dropped(blob.digests[stop / KT_CHUNK_SIZE]);)
            stop = kt_min(kt_round_down(stop, KT_CHUNK_SIZE) + KT_CHUNK_SIZE, end);
        struct kt_tensor part = { .view = { view->region, at, (stop - at) / unit, view->type } };
        if (stop > at && kt_tensor_visit(inspector, &part, phase, tally, statistics, err) < 0)
            return -1;
    }
    return 0;
}
