/* The table of the server's routes. They are private to the web UI, which is built into the same
 * program, so both may change together. A route must return quickly, because the server has one
 * thread. */
#ifndef KT_UI_ROUTES_H
#define KT_UI_ROUTES_H

#include "tools/ui/request.h"

struct kt_route_row {
    const char *name;
    kt_route *route;
    bool is_action; /* it starts, stops or changes something, and so needs POST */
};
const struct kt_route_row *kt_route_named(const char *name); /* NULL if there is none */

#endif
