#include <string.h>

#include "common/format/channel.h"
#include "tests/unit/unit.h"

static struct kt_channel channel;

static void open_channel(void)
{
    memset(&channel, 0, offsetof(struct kt_channel, ring));
    REQUIRE(kt_channel_init(&channel, 0) == 0);
}

/* Both sides derive a record from its number. */
static size_t size_of(uint64_t number)
{
    uint64_t hash = kt_hash(&number, sizeof(number));
    return (hash >> 8) % (hash % 64 ? 300 : KT_RECORD_LIMIT);
}

static bool send(uint64_t number)
{
    void *payload = kt_channel_reserve(&channel, KT_RECORD_NOTE, size_of(number));
    if (payload) {
        memset(payload, (int)(number % 255 + 1), size_of(number));
        kt_channel_commit(&channel, size_of(number));
    }
    return payload;
}

static void receive(uint64_t number)
{
    const struct kt_record *record;
    while ((record = kt_channel_peek(&channel)) && record->type == KT_RECORD_PADDING)
        kt_channel_consume(&channel, record);
    REQUIRE(record && record->type == KT_RECORD_NOTE && record->size == size_of(number));
    const unsigned char *bytes = (const void *)(record + 1);
    size_t size = record->size;
    REQUIRE(bytes + size <= channel.ring + KT_RING_SIZE);
    CU_ASSERT(!size || (bytes[0] == number % 255 + 1 && !memcmp(bytes, bytes + 1, size - 1)));
    CU_ASSERT(kt_all_zero(bytes + size, kt_round_up(size, 8) - size));
    kt_channel_consume(&channel, record);
}

static void test_records_survive_many_wraps_in_order(void)
{
    uint64_t sent = 0, received = 0;
    open_channel();
    while (channel.head < 12 * KT_RING_SIZE) {
        while (send(sent))
            sent++;
        REQUIRE(channel.head - channel.tail > KT_RING_SIZE - 2 * KT_RECORD_LIMIT);
        for (uint64_t n = 1 + unit_below(sent - received); n; n--)
            receive(received++);
    }
    while (received < sent)
        receive(received++);
    CU_ASSERT_PTR_NULL(kt_channel_peek(&channel));
}

static void test_a_record_is_hidden_until_committed(void)
{
    open_channel();
    REQUIRE(kt_channel_reserve(&channel, KT_RECORD_NOTE, 5));
    CU_ASSERT_PTR_NULL(kt_channel_peek(&channel));
    kt_channel_commit(&channel, 5);
    CU_ASSERT_PTR_NOT_NULL(kt_channel_peek(&channel));
}

static void *lock_and_die(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void test_a_dead_holder_holds_nothing(void)
{
    pthread_t thread;
    open_channel();
    REQUIRE(pthread_create(&thread, NULL, lock_and_die, &channel.recorder_alive) == 0);
    pthread_join(thread, NULL);
    CU_ASSERT_FALSE(kt_channel_is_held(&channel.recorder_alive));
    CU_ASSERT_FALSE(kt_channel_is_held(&channel.recorder_alive));
    pthread_mutex_lock(&channel.application_alive);
    CU_ASSERT(kt_channel_is_held(&channel.application_alive));
    pthread_mutex_unlock(&channel.application_alive);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_records_survive_many_wraps_in_order),
    TEST(test_a_record_is_hidden_until_committed),
    TEST(test_a_dead_holder_holds_nothing),
    CU_TEST_INFO_NULL,
};
