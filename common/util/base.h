/* Small things that every part of ktrace needs: arithmetic, clocks and growing arrays. They use
 * only libc and keep no state, so any thread may call them, also inside the application. */
#ifndef KT_BASE_H
#define KT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define KT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* The compiler moves the other branch out of the way of the expected one. */
#define KT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define KT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define KT_KIB ((uint64_t)1 << 10)
#define KT_MIB ((uint64_t)1 << 20)
#define KT_GIB ((uint64_t)1 << 30)
#define KT_MILLISECOND ((uint64_t)1000000)
#define KT_SECOND ((uint64_t)1000000000)

static inline uint64_t kt_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t kt_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t kt_round_down(uint64_t value, uint64_t unit)
{
    return value - value % unit;
}

static inline uint64_t kt_round_up(uint64_t value, uint64_t unit)
{
    return kt_round_down(value + unit - 1, unit);
}

/* Compares two numbers as qsort() wants, without the overflow of a subtraction. */
static inline int kt_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* For qsort() and bsearch() on an array of uint64_t. */
static inline int kt_by_number(const void *a, const void *b)
{
    return kt_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline const char *kt_plural(uint64_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}

static inline bool kt_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool kt_ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Returns nanoseconds since 1970. Traces use this clock because CUPTI's timestamps do. */
uint64_t kt_wall_clock(void);
/* Returns nanoseconds on a clock that never jumps, which is the one to use for deadlines. */
uint64_t kt_steady_clock(void);
/* Pauses a polling loop that began at `since`, a time of kt_steady_clock(). It only yields at
 * first, and sleeps longer as the wait goes on, up to 2 ms. */
void kt_poll_pause(uint64_t since);

bool kt_all_zero(const void *data, size_t size);

/* A growing array. All zeros is the empty array, and free(items) ends it. Growing may move the
 * items, which invalidates pointers to them. */
#define KT_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
/* Items that belong to someone else. KT_EACH() works on it too. */
#define KT_SLICE(type)                                                                             \
    struct {                                                                                       \
        const type *items;                                                                         \
        size_t count;                                                                              \
    }
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define KT_EACH(item, array)                                                                       \
    for (__typeof__(&*(array).items) item = (array).items;                                         \
         (item) && (item) != (array).items + (array).count; (item)++)
// NOLINTEND(bugprone-macro-parentheses)
/* Appends `n` zeroed items and gives the first of them, or NULL when memory runs out. */
#define KT_EXTEND(array, n)                                                                        \
    ((__typeof__((array).items))kt_array_extend(&(array), sizeof(__typeof__(*(array).items)), (n)))
#define KT_PUSH(array) KT_EXTEND(array, 1)
#define KT_DROP_FIRST(array, n)                                                                    \
    memmove((array).items, (array).items + (n), ((array).count -= (n)) * sizeof(*(array).items))
void *kt_array_extend(void *array, size_t item_size, size_t n);
/* Appends copies of `n` items. Returns false when memory runs out. */
bool kt_array_append(void *array, size_t item_size, const void *items, size_t n);

/* For an array that is sorted by a uint64_t member: gives the index of the first item whose member
 * exceeds `key`, or the count if there is none. */
#define KT_UPPER_BOUND(array, member, key)                                                         \
    kt_upper_bound((array).items, (array).count, sizeof(*(array).items),                           \
                   offsetof(__typeof__(*(array).items), member), (key))
static inline size_t kt_upper_bound(const void *items, size_t count, size_t item_size,
                                    size_t key_offset, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t found;
        memcpy(&found, (const char *)items + middle * item_size + key_offset, sizeof(found));
        if (found > key)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Every KT_ARRAY has this layout. Copy it in and out with memcpy(), because a cast would break
 * C's aliasing rules. */
struct kt_any_array {
    void *items;
    size_t count, capacity;
};

/* Formats a size, such as "1.5 MiB". The text is returned by value, so that the call can be an
 * argument of printf(). */
struct kt_size_text {
    char text[24];
};
struct kt_size_text kt_size_text(uint64_t bytes);

#endif
