/* The route that gives a screenful of a buffer's values: at an index, or at the next change or NaN
 * after it. */
#ifndef KT_UI_WINDOW_H
#define KT_UI_WINDOW_H

#include "tools/ui/request.h"

kt_route kt_route_window;

#endif
