/* The routes that run ktrace's own commands as tasks, and report on those tasks. The web UI only
 * chooses among fixed switches, so no text from a request becomes a word of a command. */
#ifndef KT_UI_ACTIONS_H
#define KT_UI_ACTIONS_H

#include "tools/ui/request.h"

kt_route kt_route_gpu, kt_route_summary, kt_route_show, kt_route_capture, kt_route_replay,
    kt_route_task, kt_route_output, kt_route_cancel;

#endif
