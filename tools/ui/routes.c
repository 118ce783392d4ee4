#include "tools/ui/routes.h"

static const struct kt_route_row routes[] = {
    { "api/run", kt_route_run, false },           { "api/process", kt_route_process, false },
    { "api/launches", kt_route_launches, false }, { "api/launch", kt_route_launch, false },
    { "api/event", kt_route_event, false },       { "api/timeline", kt_route_timeline, false },
    { "api/task", kt_route_task, false },         { "api/output", kt_route_output, false },
    { "api/files", kt_route_files, false },       { "api/file", kt_route_file, false },
    { "api/download", kt_route_download, false }, { "api/gpu", kt_route_gpu, true },
    { "api/summary", kt_route_summary, true },    { "api/show", kt_route_show, true },
    { "api/picture", kt_route_picture, true },    { "api/window", kt_route_window, true },
    { "api/capture", kt_route_capture, true },    { "api/replay", kt_route_replay, true },
    { "api/generate", kt_route_generate, true },  { "api/archive", kt_route_archive, true },
    { "api/cancel", kt_route_cancel, true },
};

const struct kt_route_row *kt_route_named(const char *name)
{
    for (size_t i = 0; i < KT_COUNT(routes); i++)
        if (strcmp(routes[i].name, name) == 0)
            return &routes[i];
    return NULL;
}
