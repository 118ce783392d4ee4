/* The routes that read a trace. A long scan is done in time slices: each response tells how far it
 * has come, and the web UI asks again for as long as it needs more. */
#ifndef KT_UI_LAUNCHES_H
#define KT_UI_LAUNCHES_H

#include "tools/ui/request.h"

kt_route kt_route_run, kt_route_follow, kt_route_process, kt_route_launches, kt_route_launch,
    kt_route_event, kt_route_timeline;

#endif
