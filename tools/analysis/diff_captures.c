#include "tools/analysis/diff_captures.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/format/signature.h"
#include "common/format/tensor_place.h"
#include "common/read/target.h"

#define ADDRESS_BITS 57 /* a value with a higher bit set is no address, and needs no lookup */

struct pair {
    struct kt_inspector inspectors[2];
    struct kt_capture_diff *diff;
    bool out_of_memory;
    unsigned char chunks[2][KT_CHUNK_SIZE];
};

static void add_difference(struct pair *p, const char *what, ptrdiff_t index, const char *text)
{
    struct kt_capture_difference *difference = KT_PUSH(*p->diff);
    if (!difference) {
        p->out_of_memory = true;
        return;
    }
    *difference = (struct kt_capture_difference){ .what = what, .index = index };
    snprintf(difference->text, sizeof(difference->text), "%s", text);
}

/* Overwrites each pointer in `b` that agrees with the one in `a`, so that the bytes compare equal.
 * A pointer is looked for every `step` bytes. */
static void align_pointers(const struct pair *p, const unsigned char *a, unsigned char *b,
                           size_t size, size_t step)
{
    const struct kt_capture *left = p->inspectors[0].capture, *right = p->inspectors[1].capture;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += step) {
        uint64_t x, y;
        memcpy(&x, a + at, sizeof(x));
        memcpy(&y, b + at, sizeof(y));
        if (x == y || x >> ADDRESS_BITS)
            continue;
        ptrdiff_t buffer = kt_capture_buffer_at(left, x);
        if (buffer >= 0 && (size_t)buffer < right->buffers.count &&
            x - left->buffers.items[buffer].address == y - right->buffers.items[buffer].address)
            memcpy(b + at, &x, sizeof(x));
    }
}

static void compare_argument(struct pair *p, size_t index)
{
    const struct kt_operation *a = &p->inspectors[0].operation, *b = &p->inspectors[1].operation;
    struct kt_parameter left = a->parameters.items[index], right = b->parameters.items[index];
    struct kt_argument_type type =
        kt_signature_captured(&p->inspectors[0].name, p->inspectors[0].capture, a, index);
    const unsigned char *x = a->arguments.items + left.offset;
    unsigned char *y = memcpy(p->chunks[0], b->arguments.items + right.offset, right.size);
    char text[128] = "its size differs";
    size_t at = 0;
    if (left.size == right.size) {
        align_pointers(p, x, y, left.size, 4);
        while (at < left.size && x[at] == y[at])
            at++;
        if (at == left.size)
            return;
        if (type.form == KT_FORM_NUMBER)
            snprintf(text, sizeof(text), "%s against %s", kt_value_text(type.type, x).text,
                     kt_value_text(type.type, y).text);
        else
            snprintf(text, sizeof(text),
                     type.form == KT_FORM_POINTER ? "it points elsewhere"
                                                  : "first at byte %zu, which may be padding",
                     at);
    }
    add_difference(p, "argument", (ptrdiff_t)index, text);
}

/* The elements in which a buffer of the two captures differs. */
struct tally {
    size_t buffer;
    uint64_t count;
    char first[200];
};

/* Counts the element that holds the differing byte `at` of the chunks, which start at `offset` in
 * the buffer, and returns where that element ends. The first capture's tensors give the types. */
static uint64_t count_element(const struct pair *p, struct tally *tally, uint64_t offset,
                              uint64_t length, uint64_t at)
{
    const struct kt_inspector *inspector = &p->inspectors[0];
    const struct kt_buffer *buffer = &inspector->capture->buffers.items[tally->buffer];
    const struct kt_tensor_row *tensors = inspector->operation.tensors.items;
    size_t count = buffer->memory == KT_MEMORY_ARRAY ? 0 : inspector->operation.tensors.count;
    uint64_t address = buffer->address + offset + at;
    const struct kt_tensor_row *tensor = kt_tensor_holding(tensors, count, address);
    enum kt_type type =
        tensor ? kt_tensor_element_form(tensor).type : inspector->types[tally->buffer];
    uint64_t unit = kt_type_size(type), start = kt_round_down(at, unit);
    if (start + unit <= length && !tally->count++) {
        struct kt_tensor_place place;
        char element[48];
        snprintf(element, sizeof(element), "%s[%" PRIu64 "]", kt_type_name(type),
                 (offset + start) / unit);
        kt_tensor_place(tensors, count, address, address + 1, buffer->address,
                        buffer->address + buffer->size, &place);
        snprintf(tally->first, sizeof(tally->first), "%.120s, %s against %s",
                 place.relation ? kt_tensor_place_text(&place).text : element,
                 kt_value_text(type, p->chunks[0] + start).text,
                 kt_value_text(type, p->chunks[1] + start).text);
    }
    return start + unit;
}

/* Reads only the chunks whose digests differ. A chunk that `pack --shrink` dropped from either
 * capture is unknown, and is no difference. */
static int compare_memory(struct pair *p, size_t buffer, enum kt_phase phase, struct kt_error *err)
{
    struct kt_blob a = kt_capture_memory(p->inspectors[0].capture, buffer, phase),
                   b = kt_capture_memory(p->inspectors[1].capture, buffer, phase);
    struct tally tally = { .buffer = buffer };
    char text[256];
    for (uint64_t i = 0; a.digests && b.digests && i < kt_chunk_count(a.size); i++) {
        uint64_t length = kt_chunk_length(a.size, i);
        if (kt_digest_equal(a.digests[i], b.digests[i]) || kt_digest_is_dropped(a.digests[i]) ||
            kt_digest_is_dropped(b.digests[i]))
            continue;
        if (kt_capture_file_read(p->inspectors[0].file, &a, i * KT_CHUNK_SIZE, p->chunks[0], length,
                                 err) < 0 ||
            kt_capture_file_read(p->inspectors[1].file, &b, i * KT_CHUNK_SIZE, p->chunks[1], length,
                                 err) < 0)
            return -1;
        align_pointers(p, p->chunks[0], p->chunks[1], length, sizeof(uint64_t));
        for (uint64_t at = 0; at < length;)
            at = p->chunks[0][at] == p->chunks[1][at]
                     ? at + 1
                     : count_element(p, &tally, i * KT_CHUNK_SIZE, length, at);
    }
    snprintf(text, sizeof(text), "%s the launch, %" PRIu64 " %s, first %.190s",
             kt_phase_name(phase), tally.count,
             kt_plural(tally.count, "element differs", "elements differ"), tally.first);
    if (tally.count)
        add_difference(p, "buffer", (ptrdiff_t)buffer, text);
    return 0;
}

static int compare(struct pair *p, struct kt_error *err)
{
    const struct kt_capture *a = p->inspectors[0].capture, *b = p->inspectors[1].capture;
    if (strcmp(p->inspectors[0].name.full, p->inspectors[1].name.full) != 0)
        add_difference(p, "kernel", KT_NO_INDEX, "they are of different kernels");
    if (memcmp(a->info.grid, b->info.grid, sizeof(a->info.grid)) != 0 ||
        memcmp(a->info.block, b->info.block, sizeof(a->info.block)) != 0 ||
        a->info.shared_bytes != b->info.shared_bytes)
        add_difference(p, "shape", KT_NO_INDEX, "the grid, the block or the shared memory differs");
    if (a->info.outcome != b->info.outcome ||
        !p->inspectors[0].no_output[0] != !p->inspectors[1].no_output[0])
        add_difference(p, "outcome", KT_NO_INDEX,
                       "the launches did not end alike, so outputs are not compared");
    if (a->parameters.count != b->parameters.count || a->buffers.count != b->buffers.count)
        add_difference(p, "layout", KT_NO_INDEX,
                       "they have different numbers of arguments or buffers");
    for (size_t i = 0; i < kt_min(a->parameters.count, b->parameters.count); i++)
        compare_argument(p, i);
    for (size_t i = 0; i < kt_min(a->buffers.count, b->buffers.count); i++) {
        if (a->buffers.items[i].size != b->buffers.items[i].size)
            add_difference(p, "buffer", (ptrdiff_t)i, "its size differs");
        else if (compare_memory(p, i, KT_BEFORE, err) < 0 ||
                 ((kt_capture_changed(a, i) || kt_capture_changed(b, i)) &&
                  compare_memory(p, i, KT_AFTER, err) < 0))
            return -1;
    }
    return p->out_of_memory ? kt_no_memory(err) : 0;
}

static int open_capture(struct kt_inspector *inspector, const char *target, struct kt_error *err)
{
    if (kt_target_inspect(target, inspector, err) < 0)
        return -1;
    return kt_capture_file_verify(inspector->file, err);
}

int kt_diff_captures(struct kt_capture_diff *diff, const char *first, const char *second,
                     struct kt_error *err)
{
    *diff = (struct kt_capture_diff){ 0 };
    struct pair *p = calloc(1, sizeof(*p));
    if (!p)
        return kt_no_memory(err);
    p->diff = diff;
    int status = -1;
    if (open_capture(&p->inspectors[0], first, err) == 0 &&
        open_capture(&p->inspectors[1], second, err) == 0)
        status = compare(p, err);
    kt_inspector_close(&p->inspectors[0]);
    kt_inspector_close(&p->inspectors[1]);
    free(p);
    return status;
}
