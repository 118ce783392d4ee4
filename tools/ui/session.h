/* The state of one `ktrace ui`: the run as it was when it was last looked at, and the captures and
 * projects that the web UI has made from it. */
#ifndef KT_UI_SESSION_H
#define KT_UI_SESSION_H

#include "common/read/target.h"
#include "tools/ui/recorded_ids.h"
#include "tools/ui/request.h"
#include "tools/ui/tasks.h"

#define KT_OPEN_LIMIT 8 /* as many as one timeline shows */
#define KT_SEARCH_LIMIT 4

/* A process whose trace is open, with the timeline and the searches computed from it so far. */
struct kt_open_process {
    size_t index;
    const struct kt_process_view *view;
    struct kt_trace *trace;
    struct kt_timeline *timeline;
    struct kt_search *searches[KT_SEARCH_LIMIT]; /* the latest first */
};

/* A rerun is a further run of the application, made to capture one launch. */
struct kt_rerun {
    size_t process;
    uint64_t launch, task; /* the ids of the launch and of the task */
    uint64_t row;          /* the launch's row in the trace */
    char *folder;
    char *capture; /* the capture's path; NULL until the task has ended with one */
    bool finished;
};

struct kt_ui_session {
    const char *target; /* a run, or the file of one capture or recording */
    const char *source; /* --source, or NULL */
    char **application; /* from the command line, or NULL */
    char out[PATH_MAX]; /* the output folder; empty until one is chosen */
    bool made_any;

    struct kt_run_view run;                     /* empty for a file */
    struct kt_recorded_ids *recorded;           /* for each process, or one for a file */
    struct kt_open_process open[KT_OPEN_LIMIT]; /* the latest first */
    KT_ARRAY(struct kt_rerun) reruns;
    struct kt_strlist projects; /* the folders of the generated projects */
    struct kt_tasks tasks;
};

/* Opens the target. Call kt_ui_session_close() afterwards, even after a failure. */
int kt_ui_session_open(struct kt_ui_session *session, struct kt_error *err);
void kt_ui_session_close(struct kt_ui_session *session);
/* Looks at a live run again. Processes keep their indices, and new ones come last. */
int kt_ui_session_follow(struct kt_ui_session *session, struct kt_error *err);
/* Fails if a symbolic link in a process's folder leads out of the run, so that an untrusted run
 * cannot make the server read other files. */
int kt_ui_session_check_links(const struct kt_ui_session *session,
                              const struct kt_process_view *process, struct kt_error *err);

/* Opens the process that the request's parameter `process` names. It is valid until the next
 * call. */
int kt_ui_session_process(const struct kt_request *request, struct kt_open_process **out,
                          struct kt_error *err);
/* Whether the run or a rerun captured a launch, and if so where. */
bool kt_ui_session_has_capture(const struct kt_ui_session *session, size_t process, uint64_t id,
                               char path[PATH_MAX]);
/* Gives the launches in a process's recordings, which the first call reads. The process's links
 * must have been checked. */
const struct kt_recorded_ids *kt_ui_session_recorded(struct kt_ui_session *session, size_t process);
/* Whether the session's target is the file of a recording. */
bool kt_ui_session_is_of_recording(const struct kt_ui_session *session);

/* How commands name a launch whose memory can be shown. */
struct kt_ui_launch {
    char target[PATH_MAX]; /* its capture's path, or RUN:ID */
    bool is_recorded;      /* it has no capture of its own, and is cut out of a recording */
};
/* Gives the launch that the request's parameters `process` and `id` name. */
int kt_ui_session_launch(const struct kt_request *request, struct kt_ui_launch *launch,
                         struct kt_error *err);

/* Gives the rerun that is still running, or NULL. There is at most one. */
const struct kt_rerun *kt_ui_session_running_rerun(const struct kt_ui_session *session);
/* Looks for the captures of reruns that have ended. */
void kt_ui_session_finish_reruns(struct kt_ui_session *session);

/* Makes the first of STEM-1, STEM-2... that does not exist, for its owner alone. */
int kt_make_numbered_folder(const char *stem, char path[PATH_MAX], struct kt_error *err);
/* Makes such a folder, KIND-N, inside the output folder. */
int kt_ui_session_make_folder(struct kt_ui_session *session, const char *kind, char path[PATH_MAX],
                              struct kt_error *err);
/* Whether a path exists, and with its links resolved is `folder` or lies in it. */
bool kt_path_is_within(const char *path, const char *folder);

/* Responds with a task's id and command. Returns -1 if `task` is NULL, for a start that failed. */
int kt_answer_task(struct kt_request *request, const struct kt_task *task);

#endif
