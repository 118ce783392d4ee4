#include "common/read/capture_notes.h"

#include <stdlib.h>

#include "common/format/run_layout.h"
#include "common/store/trace_file.h"
#include "common/util/paths.h"

/* The journal of a live run is passed over, because reading it can take minutes. */
static struct kt_trace *open_trace(const struct kt_capture_file *file)
{
    char resolved[PATH_MAX], path[PATH_MAX];
    struct kt_trace *trace;
    struct kt_error ignored;
    if (!realpath(kt_capture_file_path(file), resolved))
        return NULL;
    struct kt_pathname captures = kt_path_parent(resolved), process = kt_path_parent(captures.path);
    if (!kt_ends_with(captures.path, "/" KT_CAPTURES_FOLDER) ||
        kt_path(path, &ignored, "%s/" KT_TRACE_FILE, process.path) < 0 ||
        kt_trace_open(path, &trace, &ignored) < 0)
        return NULL;
    return trace;
}

int kt_capture_notes_read(const struct kt_capture_file *file, struct kt_strlist *notes,
                          struct kt_error *err)
{
    const struct kt_capture_info *info = &kt_capture_file_capture(file)->info;
    struct kt_trace *trace = open_trace(file);
    bool noted[KT_OVERLAP_PROGRAMMATIC + 1] = { false };
    int status = 0;
    if (!trace)
        return 0;
    const struct kt_trace_index *index = kt_trace_index(trace);
    KT_EACH (overlap, index->overlaps) {
        if (index->process.pid != info->pid || noted[overlap->kind] ||
            (index->watch.mode == KT_WATCH_NOTHING && overlap->launch != info->id &&
             overlap->other_launch != info->id))
            continue;
        noted[overlap->kind] = true;
        struct kt_overlap_text note = kt_overlap_text(overlap);
        if (kt_strlist_add(notes, note.text, strlen(note.text)) < 0)
            status = kt_no_memory(err);
    }
    kt_trace_close(trace);
    return status;
}
