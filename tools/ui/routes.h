/* What the page can ask. The routes are private to the page, which is built in beside them, so both
 * may change together. None may keep the server for long: it has one thread. */
#ifndef KT_UI_ROUTES_H
#define KT_UI_ROUTES_H

#include "tools/ui/request.h"

struct kt_route_row {
    const char *name;
    kt_route *route;
    bool is_action; /* it starts or stops a process */
};
const struct kt_route_row *kt_route_named(const char *name); /* or NULL */

#endif
