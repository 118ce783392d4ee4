/* A cheaper kt_wall_clock() for the launch path. A launch needs two times, and reading the system's
 * clock for both would cost more than the rest of ktrace's work on it. */
#ifndef KT_CLOCK_H
#define KT_CLOCK_H

#include "common/util/base.h"

uint64_t kt_quick_clock(void);

#endif
