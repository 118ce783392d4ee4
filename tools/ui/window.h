/* A screenful of a buffer's values, at a place or at the next change or NaN from there on. */
#ifndef KT_UI_WINDOW_H
#define KT_UI_WINDOW_H

#include "tools/ui/request.h"

kt_route kt_route_window;

#endif
