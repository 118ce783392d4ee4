#include "tools/ui/routes.h"

#include "tools/ui/actions.h"
#include "tools/ui/findings.h"
#include "tools/ui/history.h"
#include "tools/ui/launches.h"
#include "tools/ui/picture.h"
#include "tools/ui/projects.h"
#include "tools/ui/window.h"

static const struct kt_route_row routes[] = {
    { .name = "api/run", .route = kt_route_run },
    { .name = "api/process", .route = kt_route_process },
    { .name = "api/launches", .route = kt_route_launches },
    { .name = "api/launch", .route = kt_route_launch },
    { .name = "api/event", .route = kt_route_event },
    { .name = "api/timeline", .route = kt_route_timeline },
    { .name = "api/checks", .route = kt_route_checks },
    { .name = "api/findings", .route = kt_route_findings },
    { .name = "api/task", .route = kt_route_task },
    { .name = "api/output", .route = kt_route_output },
    { .name = "api/files", .route = kt_route_files },
    { .name = "api/file", .route = kt_route_file },
    { .name = "api/download", .route = kt_route_download },
    { .name = "api/follow", .route = kt_route_follow, .is_action = true },
    { .name = "api/gpu", .route = kt_route_gpu, .is_action = true },
    { .name = "api/summary", .route = kt_route_summary, .is_action = true },
    { .name = "api/show", .route = kt_route_show, .is_action = true },
    { .name = "api/picture", .route = kt_route_picture, .is_action = true },
    { .name = "api/window", .route = kt_route_window, .is_action = true },
    { .name = "api/history", .route = kt_route_history, .is_action = true },
    { .name = "api/capture", .route = kt_route_capture, .is_action = true },
    { .name = "api/replay", .route = kt_route_replay, .is_action = true },
    { .name = "api/generate", .route = kt_route_generate, .is_action = true },
    { .name = "api/archive", .route = kt_route_archive, .is_action = true },
    { .name = "api/cancel", .route = kt_route_cancel, .is_action = true },
};

const struct kt_route_row *kt_route_named(const char *name)
{
    for (size_t i = 0; i < KT_COUNT(routes); i++)
        if (strcmp(routes[i].name, name) == 0)
            return &routes[i];
    return NULL;
}
