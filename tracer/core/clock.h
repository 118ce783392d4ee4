/* kt_wall_clock() for the launch path, where reading the system's clock twice was the largest part
 * of ktrace's own cost. */
#ifndef KT_CLOCK_H
#define KT_CLOCK_H

#include "common/util/base.h"

uint64_t kt_quick_clock(void);

#endif
