/* The deadline of a worker outside a kernel: in the driver, say, or reading from a dead mount. The
 * worker feeds it before each piece of work, and the director counts it down. It is generous, since
 * ending a worker that is merely slow would fail a good case. */
#ifndef KT_WATCHDOG_H
#define KT_WATCHDOG_H

#include <stdatomic.h>

#include "common/util/base.h"

#define KT_WATCHDOG_GRACE (600 * KT_SECOND)      /* beyond what any piece of work may take */
#define KT_WATCHDOG_COMPILING (3600 * KT_SECOND) /* for nvcc, or the driver on PTX */
#define KT_WATCHDOG_LEAST_RATE (10 * KT_MIB)     /* bytes a second, to read and compare memory */

/* In memory that both share. Seconds are counted and not read from a clock, so that the time for
 * which a whole job is suspended is not held against its worker. */
struct kt_watchdog {
    atomic_uint_fast64_t allowed, idle;
};

/* What follows may take `nanoseconds`, and go through `bytes` of memory. */
static inline void kt_watchdog_feed(struct kt_watchdog *dog, uint64_t nanoseconds, uint64_t bytes)
{
    dog->idle = 0;
    dog->allowed = (KT_WATCHDOG_GRACE + nanoseconds) / KT_SECOND + bytes / KT_WATCHDOG_LEAST_RATE;
}

/* Counts a second. Returns whether the time is up. */
static inline bool kt_watchdog_tick(struct kt_watchdog *dog)
{
    uint64_t allowed = dog->allowed; /* first: a shorter one comes only after `idle` is 0 again */
    return ++dog->idle >= allowed;
}

#endif
