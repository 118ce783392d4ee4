/* The route that runs `ktrace history` for one element of a recorded launch.
 *
 * The element is number `index` of the framework's tensor with the name `tensor`, or else of the
 * array that the pointer at byte `at` of the argument `argument` points to. With `type`, that
 * memory is read as elements of that type. `nan` follows a NaN back. */
#ifndef KT_UI_HISTORY_H
#define KT_UI_HISTORY_H

#include "tools/ui/request.h"

kt_route kt_route_history;

#endif
