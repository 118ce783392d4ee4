#include "tools/analysis/profile/python_site.h"

#include <stdio.h>
#include <stdlib.h>

void kt_python_site_add_callers(struct kt_site *site, const struct kt_python_frames *frames,
                                uint32_t frame)
{
    while (site->callers.count < KT_CALLER_LIMIT && (frame = kt_python_user_frame(frames, frame))) {
        struct kt_python_frame caller = kt_python_frame(frames, frame);
        kt_strlist_format(&site->callers, "%s at %s:%u", caller.function, caller.file, caller.line);
        frame = caller.caller;
    }
}

/* Gives a library's line as "_sample (transformers/generation/utils.py:2810)". */
static char *library_line(struct kt_python_frame frame)
{
    char *text;
    const char *packages = strstr(frame.file, "-packages/");
    const char *file = packages ? strchr(packages, '/') + 1 : frame.file;
    return asprintf(&text, "%s (%s:%u)", frame.function, file, frame.line) < 0 ? NULL : text;
}

struct kt_site *kt_python_site_new(const struct kt_python_frames *frames, uint32_t frame)
{
    struct kt_site *site = calloc(1, sizeof(*site));
    if (!site)
        return NULL;
    uint32_t own = kt_python_user_frame(frames, frame);
    struct kt_python_frame line = kt_python_frame(frames, own ? own : frame);
    site->is_python = true;
    site->file = strdup(line.file);
    site->function = strdup(line.function);
    site->line = (int)line.line;
    if (own && own != frame)
        site->through = library_line(kt_python_frame(frames, frame));
    if (asprintf(&site->text, "%s%s%s at %s:%u", site->through ? site->through : "",
                 site->through ? " in " : "", line.function, line.file, line.line) < 0)
        site->text = NULL;
    kt_python_site_add_callers(site, frames, line.caller);
    return site;
}
