/* The routes for what --check found. Each request reads the results and the file of suppressions
 * again, so that reloading the page applies an edit of that file. */
#ifndef KT_UI_FINDINGS_H
#define KT_UI_FINDINGS_H

#include "tools/ui/request.h"

/* Counts the findings of each process that was checked, and opens no trace. */
kt_route kt_route_checks;
/* Lists the findings of one process, with the place of each side in its trace. */
kt_route kt_route_findings;

#endif
