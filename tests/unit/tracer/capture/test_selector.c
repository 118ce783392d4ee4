/* The selector runs here on the tracer's real registry of kernels and its real locks. */
#include <pthread.h>
#include <sched.h>

#include "common/config/option_table.h"
#include "tests/unit/unit.h"
#include "tracer/capture/selector.h"
#include "tracer/core/link.h"

static struct kt_options selectors;

/* Numbers a launch and asks the selector about it, as trace/launch.c does. */
static bool launch_under_lock(struct kt_kernel *kernel)
{
    struct kt_kernel_name_entry *entry = kernel->name_entry;
    struct kt_launch made = { .kernel = kernel,
                              .id = kt_link_next_launch_id(),
                              .nth = ++entry->launches };
    return !kt_selector_has_rejected(entry) && kt_selector_wants_kernel(entry) &&
           kt_selector_wants_launch(&made);
}

static bool launch(const char *name)
{
    struct kt_kernel *kernel = kt_kernels_by_name(name);
    REQUIRE(kernel);
    kt_link_lock();
    bool selected = launch_under_lock(kernel);
    kt_link_unlock();
    return selected;
}

/* `option` and its `value` are one more selector, or NULL. */
static void select_kernel(const char *kernel, const char *option, const char *value)
{
    struct kt_error err;
    kt_tracer.prepared = true;
    kt_options_init(&selectors);
    REQUIRE(kt_options_set(&selectors, kt_option_named("kernel"), kernel, &err) == 0);
    REQUIRE(!option || kt_options_set(&selectors, kt_option_named(option), value, &err) == 0);
    REQUIRE(kt_selector_replace(&selectors, &err) == 0);
}

static void test_an_unprepared_process_selects_nothing_and_cannot_be_made_to(void)
{
    struct kt_error err;
    selectors.all = true;
    CU_ASSERT_EQUAL(kt_selector_replace(&selectors, &err), -1);
    CU_ASSERT_PTR_NOT_NULL(strstr(err.message, "not prepared"));
    CU_ASSERT_FALSE(launch("early"));
}

static void test_a_replacement_overrides_cached_answers_both_ways(void)
{
    select_kernel("first", "all", "1");
    CU_ASSERT(launch("first") && !launch("second"));
    select_kernel("second", "all", "1");
    CU_ASSERT(!launch("first") && launch("second") && launch("second"));
    CU_ASSERT_EQUAL(kt_selector_replace(NULL, &(struct kt_error){ 0 }), 0);
    CU_ASSERT(!launch("first") && !launch("second") && !launch("never_seen"));
}

static void test_each_selection_has_its_own_first_launch(void)
{
    for (int round = 0; round < 2; round++) {
        select_kernel("once", NULL, NULL);
        CU_ASSERT_TRUE(launch("once"));
        CU_ASSERT_FALSE(launch("once"));
    }
}

static void test_launches_keep_their_numbers_across_selections(void)
{
    select_kernel("counted", "nth", "100");
    CU_ASSERT(!launch("counted") && !launch("counted"));
    select_kernel("counted", "nth", "4");
    CU_ASSERT_FALSE(launch("counted"));
    CU_ASSERT_FALSE(kt_selector_is_past());
    CU_ASSERT_TRUE(launch("counted"));
    CU_ASSERT_TRUE(kt_selector_is_past());
}

struct race {
    struct kt_kernel *kernels[2];
    atomic_bool stop;
    atomic_uint selected[2], torn;
};

/* Both kernels are launched under one hold of the lock, so exactly one of them must be selected. */
static void *launch_pairs(void *opaque)
{
    struct race *race = opaque;
    while (!race->stop) {
        kt_link_lock();
        bool even = launch_under_lock(race->kernels[0]), odd = launch_under_lock(race->kernels[1]);
        if (even == odd)
            race->torn++;
        race->selected[odd ? 1 : 0]++;
        kt_link_unlock();
        sched_yield();
    }
    return NULL;
}

static void test_launching_threads_follow_each_replacement(void)
{
    static const char *const names[] = { "even", "odd" };
    struct race race = { .kernels = { kt_kernels_by_name(names[0]),
                                      kt_kernels_by_name(names[1]) } };
    pthread_t threads[3];
    select_kernel(names[0], "all", "1");
    for (size_t i = 0; i < KT_COUNT(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, launch_pairs, &race) == 0);
    for (unsigned round = 1; round <= 100; round++) {
        select_kernel(names[round % 2], "all", "1");
        unsigned old_before = race.selected[1 - round % 2], new_before = race.selected[round % 2];
        while (race.selected[round % 2] == new_before && race.selected[1 - round % 2] == old_before)
            sched_yield();
        CU_ASSERT_EQUAL(race.selected[1 - round % 2], old_before);
    }
    race.stop = true;
    for (size_t i = 0; i < KT_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    CU_ASSERT_EQUAL(race.torn, 0);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_an_unprepared_process_selects_nothing_and_cannot_be_made_to),
    TEST(test_a_replacement_overrides_cached_answers_both_ways),
    TEST(test_each_selection_has_its_own_first_launch),
    TEST(test_launches_keep_their_numbers_across_selections),
    TEST(test_launching_threads_follow_each_replacement),
    CU_TEST_INFO_NULL,
};
