#include "common/read/capture_finding.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/run_layout.h"
#include "common/store/trace_file.h"

static void find_overlaps(const struct kt_trace_index *index, uint64_t launch,
                          struct kt_removed_overlaps *overlaps)
{
    bool watched = index->watch.mode != KT_WATCH_NOTHING,
         seen_kinds[KT_OVERLAP_KIND_COUNT] = { false };
    bool seen_memory = false;
    KT_EACH (row, index->overlaps) {
        bool with_memory = row->kind == KT_OVERLAP_STREAMS && !row->other_launch;
        bool *seen = with_memory ? &seen_memory : &seen_kinds[row->kind];
        if (!*seen && (watched || row->launch == launch || row->other_launch == launch)) {
            *seen = true;
            overlaps->items[overlaps->count++] = *row;
        }
    }
}

bool kt_capture_finding(const struct kt_capture_file *file, struct kt_finding_row *finding,
                        struct kt_removed_overlaps *overlaps)
{
    const struct kt_capture_info *info = &kt_capture_file_capture(file)->info;
    char folder[PATH_MAX];
    struct kt_trace *trace;
    bool found = false;
    overlaps->count = 0;
    if (!realpath(kt_capture_file_path(file), folder))
        return false;
    *strrchr(folder, '/') = '\0';
    if (!kt_ends_with(folder, "/" KT_CAPTURES_FOLDER))
        return false;
    *strrchr(folder, '/') = '\0';
    if (kt_trace_open(folder, &trace, &(struct kt_error){ 0 }) < 0)
        return false;
    const struct kt_trace_index *index = kt_trace_index(trace);
    KT_EACH (row, index->findings)
        if (row->launch == info->id && index->process.pid == info->pid &&
            kt_finding_blames(row->kind)) {
            *finding = *row;
            found = true;
        }
    if (index->process.pid == info->pid)
        find_overlaps(index, info->id, overlaps);
    kt_trace_close(trace);
    return found;
}
