#include "tools/process/find_fault.h"

#include <inttypes.h>

#include "common/format/run_layout.h"
#include "common/read/inspector.h"
#include "common/util/log.h"
#include "replay/worker/recorded_target.h"
#include "tools/analysis/cuda_errors.h"
#include "tools/analysis/diagnosis.h"

struct search {
    const struct kt_process_view *process;
    char path[PATH_MAX];
    struct kt_capture_file *file;
    struct kt_recording_supervisor supervisor;
    struct kt_diagnosis diagnosis;
    struct kt_name name;
};

static int replay(struct search *s, size_t *failed, struct kt_error *err)
{
    const struct kt_capture *recording = kt_capture_file_capture(s->file);
    struct kt_judge_options options = { .once = true, .timeout = KT_DEFAULT_TIMEOUT };
    struct kt_reply reply;
    bool died;
    if (kt_recording_supervisor_open(&s->supervisor, s->path, KT_OUTPUT_TO_STDERR, false, err) <
            0 ||
        kt_supervisor_judge(s->supervisor.supervisor, 0, &options, &reply, &died, err) < 0)
        return -1;
    const struct kt_report *report = &reply.report;
    if (reply.status == KT_REPLY_FAILED || died)
        return kt_fail_unavailable(err, "it cannot be replayed: %s",
                                   died ? report->reason : reply.error.message);
    if (!report->recording.failed || report->recording.failed > recording->operations.count)
        return kt_fail_unavailable(err, "its replay does not fault, which points to a race, or to "
                                        "an access that depends on what lies beside a buffer");
    *failed = report->recording.failed - 1;
    if (report->error != recording->info.error ||
        recording->operations.items[*failed].kind != KT_OPERATION_LAUNCH)
        return kt_fail_unavailable(err, "in its replay %s", report->reason);
    return 0;
}

/* A launch may fault in the replay alone, for want of memory that no pointer led to. */
static int check_against_trace(struct search *s, uint64_t id, struct kt_error *err)
{
    struct kt_diagnosis *d = &s->diagnosis;
    if (kt_diagnose(d, s->process, UINT64_MAX, err) < 0)
        return -1;
    for (uint64_t row = kt_trace_launch_count(d->trace); row-- > 0;) {
        const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
        if (!launch)
            return -1;
        if (launch->id == id && kt_pending_launches_contains(&d->pending, launch))
            return 0;
        if (launch->id && launch->id <= id)
            break;
    }
    return kt_fail_unavailable(err,
                               "its replay faults at launch %" PRIu64
                               ", which finished in the application; --memory all may help",
                               id);
}

static int find(struct search *s, struct kt_error *err)
{
    char capture[PATH_MAX];
    size_t failed = 0;
    if (kt_process_recording(s->process, s->process->recordings.items[0], s->path, err) < 0 ||
        kt_capture_file_open(s->path, &s->file, err) < 0)
        return -1;
    const struct kt_capture *recording = kt_capture_file_capture(s->file);
    kt_log("replaying the work since the last checkpoint, to find the launch that faulted");
    if (replay(s, &failed, err) < 0)
        return -1;
    struct kt_operation launch = kt_capture_operation(recording, failed);
    if (kt_name_parse(&s->name, launch.kernel) < 0)
        return kt_no_memory(err);
    if (check_against_trace(s, launch.id, err) < 0 ||
        kt_make_subfolder(capture, s->process->folder, KT_CAPTURES_FOLDER, err) < 0 ||
        kt_run_capture_path(capture, s->process->folder, launch.id, s->name.bare, err) < 0 ||
        kt_supervisor_cut(s->supervisor.supervisor, 0, failed, capture, err) < 0)
        return -1;
    kt_log("launch %" PRIu64 " (%.200s) fails with %s in the replay too, and is captured",
           launch.id, s->name.label, kt_status_text(recording->info.error).text);
    return 0;
}

void kt_find_faults(const char *run)
{
    struct kt_run_view view;
    struct kt_error err;
    kt_run_view_open_own(&view, run, &err); /* the summary reports a failure */
    KT_EACH (process, view) {
        struct search s = { .process = process };
        if (process->running || process->captures.count || !process->recordings.count)
            continue;
        if (find(&s, &err) < 0)
            kt_log("no launch is captured from the recording '%s': %s", s.path, err.message);
        kt_name_free(&s.name);
        kt_diagnosis_clear(&s.diagnosis);
        kt_recording_supervisor_close(&s.supervisor);
        kt_capture_file_close(s.file);
    }
    kt_run_view_close(&view);
}
