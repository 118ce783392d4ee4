/* A buffer at a glance: statistics, histograms and heat maps, from every one of its elements. The
 * answer has the same size however large the buffer is. */
#ifndef KT_UI_PICTURE_H
#define KT_UI_PICTURE_H

#include "tools/ui/request.h"

kt_route kt_route_picture;

#endif
