#include "common/read/recording.h"
#include "tests/unit/unit.h"

#define BASE 4096
#define ROOM 64
#define OPERATIONS 24

struct sample {
    struct kt_buffer buffers[OPERATIONS];
    struct kt_operation_row operations[OPERATIONS];
    struct kt_capture capture;
};

/* Each operation frees an earlier buffer, or touches a new one that may lie anywhere. */
static void make_sample(struct sample *s)
{
    uint32_t count = 0;
    for (size_t i = 0; i < OPERATIONS; i++) {
        struct kt_operation_row row = { .kind = KT_OPERATION_LAUNCH, .id = i + 1 };
        if (count && unit_below(3) == 0) {
            const struct kt_buffer *freed = &s->buffers[unit_below(count)];
            row.kind = KT_OPERATION_FREE;
            row.transfer = (struct kt_transfer){ .address = freed->address, .width = freed->size };
        } else {
            s->buffers[count++] = (struct kt_buffer){ .address = BASE + unit_below(ROOM - 8),
                                                      .size = 1 + unit_below(8) };
        }
        row.buffers = count;
        s->operations[i] = row;
    }
    s->capture = (struct kt_capture){ .buffers = { s->buffers, count, 0 },
                                      .operations = { s->operations, OPERATIONS, 0 } };
}

static bool overlaps(const struct kt_buffer *buffer, uint64_t address, uint64_t size)
{
    return buffer->address < address + size && address < buffer->address + buffer->size;
}

/* The same, worked out slowly. */
struct model {
    bool present[OPERATIONS], freed[OPERATIONS], late[OPERATIONS];
};

static void follow(struct model *m, const struct sample *s, const struct kt_operation_row *row)
{
    size_t last = row->buffers - 1;
    for (size_t b = 0; b < row->buffers; b++) {
        const struct kt_buffer *buffer = &s->buffers[b];
        if (row->kind == KT_OPERATION_FREE) {
            m->freed[b] |= overlaps(buffer, row->transfer.address, row->transfer.width);
        } else if (b == last) {
            m->present[b] = true;
        } else if (overlaps(buffer, s->buffers[last].address, s->buffers[last].size)) {
            m->present[b] = false;
            m->late[last] = true;
        }
    }
}

static void check_moment(const struct model *m, const struct sample *s,
                         const struct kt_recording_index *index, size_t operation)
{
    for (size_t b = 0; b < s->capture.buffers.count; b++)
        REQUIRE(kt_recording_is_live(index, b, operation) == (m->present[b] && !m->freed[b]));
    for (uint64_t address = BASE - 1; address <= BASE + ROOM; address++) {
        ptrdiff_t holder = -1;
        for (size_t b = 0; b < s->capture.buffers.count; b++)
            if (m->present[b] && overlaps(&s->buffers[b], address, 1))
                holder = (ptrdiff_t)b;
        REQUIRE(kt_recording_buffer_at(index, operation, address) == holder);
    }
}

static void test_it_knows_which_buffer_held_an_address_at_any_time(void)
{
    for (int round = 0; round < 500; round++) {
        struct sample s;
        struct model m = { 0 };
        struct kt_recording_index index;
        make_sample(&s);
        REQUIRE(kt_recording_index_make(&index, &s.capture, &(struct kt_error){ 0 }) == 0);
        for (size_t i = 0; i < OPERATIONS; i++) {
            follow(&m, &s, &s.operations[i]);
            check_moment(&m, &s, &index, i);
        }
        for (size_t b = 0; b < s.capture.buffers.count; b++)
            REQUIRE(index.lives[b].is_late == m.late[b]);
        kt_recording_index_free(&index);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_it_knows_which_buffer_held_an_address_at_any_time),
    CU_TEST_INFO_NULL,
};
