/* Compares two captures of one kernel. Pointers agree when they lead to the same place in the same
 * buffer. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/analysis/diff.h"
#include "tools/output/describe.h"

struct pair {
    struct kt_inspector studies[2];
    struct kt_json *json; /* or NULL */
    uint64_t differences;
    unsigned char chunks[2][KT_CHUNK_SIZE];
};

static void note(struct pair *p, const char *what, ptrdiff_t index, const char *text)
{
    p->differences++;
    if (!p->json) {
        printf(index < 0 ? "%s" : "%s %td", what, index);
        printf(": %s\n", text);
        return;
    }
    kt_json_object(p->json, NULL);
    kt_json_string(p->json, "what", what);
    if (index >= 0)
        kt_json_number(p->json, "index", index);
    kt_json_string(p->json, "text", text);
    kt_json_end(p->json);
}

/* Makes the second's pointers the first's, where they agree. */
static void align_pointers(const struct pair *p, const unsigned char *a, unsigned char *b,
                           size_t size, size_t step)
{
    const struct kt_capture *left = p->studies[0].capture, *right = p->studies[1].capture;
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += step) {
        uint64_t x, y;
        memcpy(&x, a + at, sizeof(x));
        memcpy(&y, b + at, sizeof(y));
        ptrdiff_t buffer = x == y || x >> 57 ? -1 : kt_capture_buffer_at(left, x);
        if (buffer >= 0 && (size_t)buffer < right->buffers.count &&
            x - left->buffers.items[buffer].address == y - right->buffers.items[buffer].address)
            memcpy(b + at, &x, sizeof(x));
    }
}

static void compare_argument(struct pair *p, size_t index)
{
    const struct kt_operation *a = &p->studies[0].operation, *b = &p->studies[1].operation;
    struct kt_parameter left = a->parameters.items[index], right = b->parameters.items[index];
    struct kt_argument_type type =
        kt_signature_captured(&p->studies[0].name, p->studies[0].capture, a, index);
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
    note(p, "argument", (ptrdiff_t)index, text);
}

static int compare_memory(struct pair *p, size_t buffer, enum kt_phase moment, struct kt_error *err)
{
    struct kt_blob a = kt_capture_memory(p->studies[0].capture, buffer, moment),
                   b = kt_capture_memory(p->studies[1].capture, buffer, moment);
    enum kt_type type = p->studies[0].types[buffer];
    uint64_t unit = kt_type_size(type), count = 0;
    char first[160] = "", text[256];
    for (uint64_t i = 0; a.digests && b.digests && i < kt_chunk_count(a.size); i++) {
        uint64_t length = kt_chunk_length(a.size, i);
        if (kt_digest_equal(a.digests[i], b.digests[i]) || kt_digest_is_dropped(a.digests[i]) ||
            kt_digest_is_dropped(b.digests[i]))
            continue;
        if (kt_capture_file_read(p->studies[0].file, &a, i * KT_CHUNK_SIZE, p->chunks[0], length,
                                 err) < 0 ||
            kt_capture_file_read(p->studies[1].file, &b, i * KT_CHUNK_SIZE, p->chunks[1], length,
                                 err) < 0)
            return -1;
        align_pointers(p, p->chunks[0], p->chunks[1], length, sizeof(uint64_t));
        for (uint64_t at = 0; at + unit <= length; at += unit)
            if (memcmp(p->chunks[0] + at, p->chunks[1] + at, unit) != 0 && !count++)
                snprintf(first, sizeof(first), "%s[%" PRIu64 "], %s against %s", kt_type_name(type),
                         (i * KT_CHUNK_SIZE + at) / unit,
                         kt_value_text(type, p->chunks[0] + at).text,
                         kt_value_text(type, p->chunks[1] + at).text);
    }
    snprintf(text, sizeof(text), "%s the launch, %" PRIu64 " %s, first %s", kt_phase_name(moment),
             count, kt_plural(count, "element differs", "elements differ"), first);
    if (count)
        note(p, "buffer", (ptrdiff_t)buffer, text);
    return 0;
}

static int compare(struct pair *p, struct kt_error *err)
{
    const struct kt_capture *a = p->studies[0].capture, *b = p->studies[1].capture;
    if (strcmp(p->studies[0].name.full, p->studies[1].name.full) != 0)
        note(p, "kernel", -1, "they are of different kernels");
    if (memcmp(a->info.grid, b->info.grid, sizeof(a->info.grid)) != 0 ||
        memcmp(a->info.block, b->info.block, sizeof(a->info.block)) != 0 ||
        a->info.shared_bytes != b->info.shared_bytes)
        note(p, "shape", -1, "the grid, the block or the shared memory differs");
    if (a->info.outcome != b->info.outcome ||
        !p->studies[0].no_output[0] != !p->studies[1].no_output[0])
        note(p, "outcome", -1, "the launches did not end alike, so outputs are not compared");
    if (a->parameters.count != b->parameters.count || a->buffers.count != b->buffers.count)
        note(p, "layout", -1, "they have different numbers of arguments or buffers");
    for (size_t i = 0; i < kt_min(a->parameters.count, b->parameters.count); i++)
        compare_argument(p, i);
    for (size_t i = 0; i < kt_min(a->buffers.count, b->buffers.count); i++) {
        if (a->buffers.items[i].size != b->buffers.items[i].size)
            note(p, "buffer", (ptrdiff_t)i, "its size differs");
        else if (compare_memory(p, i, KT_BEFORE, err) < 0 ||
                 ((kt_capture_changed(a, i) || kt_capture_changed(b, i)) &&
                  compare_memory(p, i, KT_AFTER, err) < 0))
            return -1;
    }
    return 0;
}

int kt_diff_captures(char *const targets[2], bool as_json, struct kt_error *err)
{
    struct kt_json json = { .out = stdout };
    struct pair *p = calloc(1, sizeof(*p));
    int status = p ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < 2; i++)
        status = kt_target_inspect(targets[i], &p->studies[i], err) < 0
                     ? -1
                     : kt_capture_file_verify(p->studies[i].file, err);
    if (status == 0 && as_json) {
        kt_json_object(p->json = &json, NULL);
        kt_json_array(&json, "differences");
    }
    if (status == 0 && (status = compare(p, err)) == 0 && !as_json && !p->differences)
        puts("no difference in their arguments or their buffers");
    while (json.depth)
        kt_json_end(&json);
    status = status < 0 ? -1 : p->differences ? KT_EXIT_DIFFERENT : KT_EXIT_OK;
    for (size_t i = 0; p && i < 2; i++)
        kt_inspector_close(&p->studies[i]);
    free(p);
    return status;
}
