/* The route that summarises a buffer with statistics, histograms and heat maps, computed from every
 * element. The response has the same size however large the buffer is. */
#ifndef KT_UI_PICTURE_H
#define KT_UI_PICTURE_H

#include "tools/ui/request.h"

kt_route kt_route_picture;

#endif
