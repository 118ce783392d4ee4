/* What the page can ask. The routes are private to the page, which is built in beside them, so both
 * may change together. None may keep the server for long: it has one thread. */
#ifndef KT_UI_ROUTES_H
#define KT_UI_ROUTES_H

#include "tools/ui/request.h"

struct kt_route_row {
    const char *name;
    kt_route *route;
    bool acts; /* it starts or stops a process */
};
const struct kt_route_row *kt_route_named(const char *name); /* or NULL */

/* launches.c */
kt_route kt_route_run, kt_route_process, kt_route_launches, kt_route_launch, kt_route_event,
    kt_route_timeline;
/* actions.c */
kt_route kt_route_gpu, kt_route_summary, kt_route_show, kt_route_capture, kt_route_replay,
    kt_route_task, kt_route_output, kt_route_cancel;
/* picture.c and window.c */
kt_route kt_route_picture, kt_route_window;
/* projects.c */
kt_route kt_route_generate, kt_route_files, kt_route_file, kt_route_archive, kt_route_download;

#endif
