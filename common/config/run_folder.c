#include "common/config/run_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/run_layout.h"

#define DEFAULT_NAME_LIMIT 1000000
#define ARM_TIMEOUT (10 * KT_SECOND)

static int held_run = -1; /* locked for as long as this process may record into it */

void kt_run_release(void)
{
    if (held_run >= 0)
        close(held_run);
    held_run = -1;
}

bool kt_run_was_moved(const char *run, char now[PATH_MAX])
{
    char link[64];
    struct stat held, named;
    if (held_run < 0 || fstat(held_run, &held) < 0 ||
        (stat(run, &named) == 0 && named.st_dev == held.st_dev && named.st_ino == held.st_ino))
        return false;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", held_run);
    if (!realpath(link, now))
        now[0] = '\0';
    return true;
}

void kt_run_set_privacy(bool share)
{
    umask(share ? 022 : 077);
}

static bool has_entry(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct kt_error ignored;
    return kt_path(path, &ignored, "%s/%s", folder, name) == 0 && access(path, F_OK) == 0;
}

bool kt_run_is_process(const char *folder)
{
    /* The journal is tested first. It is removed only after trace.h5 has appeared, so in this
     * order a process that finishes meanwhile is not missed. */
    return has_entry(folder, KT_JOURNAL_FILE) || has_entry(folder, KT_TRACE_FILE);
}

int kt_run_note_supervisor(const char *process_folder, struct kt_error *err)
{
    char path[PATH_MAX];
    const char *rank = getenv(KT_SUPERVISED_VARIABLE);
    if (!rank || !isdigit((unsigned char)rank[0]))
        return 0;
    if (kt_path(path, err, "%s/" KT_SUPERVISOR_FILE, process_folder) < 0)
        return -1;
    return kt_write_file(path, kt_write_bytes, &(struct kt_bytes){ rank, strlen(rank) }, err);
}

bool kt_run_is_own_process(const char *folder)
{
    char path[PATH_MAX], *text;
    size_t size;
    struct kt_error ignored;
    if (kt_job_rank() < 0 || kt_path(path, &ignored, "%s/" KT_SUPERVISOR_FILE, folder) < 0 ||
        kt_read_file(path, KT_KIB, &text, &size, &ignored) < 0)
        return true;
    bool is_own = strtol(text, NULL, 10) == kt_job_rank();
    free(text);
    return is_own;
}

static bool is_capture_name(const char *folder, const char *name)
{
    (void)folder;
    return isdigit((unsigned char)name[0]) && kt_ends_with(name, ".h5");
}

static int list(const char *folder, bool (*wanted)(const char *, const char *),
                struct kt_strlist *names, struct kt_error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort), status = 0;
    if (count < 0)
        return kt_fail(err, "cannot read '%s': %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (wanted(folder, entries[i]->d_name) &&
            kt_strlist_add(names, entries[i]->d_name, NAME_MAX) < 0)
            status = kt_no_memory(err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static bool is_ktrace_file_name(const char *folder, const char *name)
{
    return is_capture_name(folder, name) || kt_ends_with(name, KT_PARTIAL_SUFFIX) ||
           !strcmp(name, KT_TRACE_FILE) || !strcmp(name, KT_JOURNAL_FILE) ||
           !strcmp(name, KT_BLOCKS_FILE) || !strcmp(name, KT_FINGERPRINTS_FILE) ||
           !strcmp(name, KT_CHECK_FILE) || !strcmp(name, KT_UNCHECKED_FILE) ||
           !strcmp(name, KT_PAUSED_FILE) || !strcmp(name, KT_ARMING_FILE) ||
           !strcmp(name, KT_SUPERVISOR_FILE);
}

static bool is_foreign_name(const char *folder, const char *name)
{
    return name[0] != '.' && !is_ktrace_file_name(folder, name) &&
           strcmp(name, KT_CAPTURES_FOLDER) != 0 && strcmp(name, KT_RECORDINGS_FOLDER) != 0 &&
           strcmp(name, KT_CHUNKS_FOLDER) != 0;
}

/* Returns how long the HOST- of a name such as HOST-PID, HOST-rankN or HOST-rankN.2 is, or 0 if the
 * name has another form. */
static size_t host_prefix_length(const char *name)
{
    const char *dash = strrchr(name, '-');
    if (!dash || name[0] == '.')
        return 0;
    const char *number = dash + 1 + (kt_starts_with(dash + 1, "rank") ? strlen("rank") : 0);
    bool is_number = isdigit((unsigned char)*number) && !number[strspn(number, "0123456789.")];
    return is_number ? (size_t)(dash + 1 - name) : 0;
}

bool kt_run_has_captures(const char *process_folder)
{
    struct kt_strlist names = { 0 };
    kt_run_captures(process_folder, &names, &(struct kt_error){ 0 });
    kt_run_recordings(process_folder, &names, &(struct kt_error){ 0 });
    bool found = names.count > 0;
    kt_strlist_free(&names);
    return found;
}

/* Returns whether a folder holds a trace, or is named as a process and holds captures. */
static bool is_process_name(const char *run, const char *name)
{
    char path[PATH_MAX];
    return name[0] != '.' && kt_path(path, &(struct kt_error){ 0 }, "%s/%s", run, name) == 0 &&
           (kt_run_is_process(path) || (host_prefix_length(name) && kt_run_has_captures(path)));
}

/* A partial copy may leave a process's folder with neither a trace nor a capture. Such a folder is
 * told from one of the user's by its name, which is a rank's or begins as another process's does,
 * and by holding nothing foreign. A locked one belongs to a recorder that is only starting. */
static bool is_emptied_process(const char *run, const char *name, const struct kt_strlist *known)
{
    char path[PATH_MAX];
    struct kt_strlist foreign = { 0 };
    struct kt_error ignored;
    size_t prefix = host_prefix_length(name);
    bool fits = prefix && kt_starts_with(name + prefix, "rank");
    for (size_t i = 0; prefix && !fits && i < known->count; i++)
        fits = strncmp(known->items[i], name, prefix) == 0;
    fits = fits && kt_path(path, &ignored, "%s/%s", run, name) == 0 &&
           list(path, is_foreign_name, &foreign, &ignored) == 0 && !foreign.count &&
           kt_run_liveness(path) == KT_PROCESS_OVER;
    kt_strlist_free(&foreign);
    return fits;
}

static bool is_visible_name(const char *folder, const char *name)
{
    (void)folder;
    return name[0] != '.';
}

int kt_run_processes(const char *run, struct kt_strlist *names, struct kt_error *err)
{
    struct kt_strlist known = { 0 }, all = { 0 };
    int status = list(run, is_process_name, &known, err);
    if (status == 0 && known.count)
        status = list(run, is_visible_name, &all, err);
    KT_EACH (name, all)
        if ((kt_strlist_contains(&known, *name) || is_emptied_process(run, *name, &known)) &&
            kt_strlist_add(names, *name, NAME_MAX) < 0)
            status = kt_no_memory(err);
    kt_strlist_free(&known);
    kt_strlist_free(&all);
    return status;
}

static int list_captures(const char *process_folder, const char *subfolder,
                         struct kt_strlist *names, struct kt_error *err)
{
    char folder[PATH_MAX];
    if (kt_path(folder, err, "%s/%s", process_folder, subfolder) < 0)
        return -1;
    return access(folder, F_OK) < 0 ? 0 : list(folder, is_capture_name, names, err);
}

int kt_run_captures(const char *process_folder, struct kt_strlist *names, struct kt_error *err)
{
    return list_captures(process_folder, KT_CAPTURES_FOLDER, names, err);
}

int kt_run_recordings(const char *process_folder, struct kt_strlist *names, struct kt_error *err)
{
    return list_captures(process_folder, KT_RECORDINGS_FOLDER, names, err);
}

int kt_run_capture_path(char path[PATH_MAX], const char *process_folder, uint64_t id,
                        const char *kernel, struct kt_error *err)
{
    char label[64];
    snprintf(label, sizeof(label), "%s", kernel);
    for (char *c = label; *c; c++)
        if (!isalnum((unsigned char)*c))
            *c = '_';
    return kt_path(path, err, "%s/" KT_CAPTURES_FOLDER "/%" PRIu64 "-%s.h5", process_folder, id,
                   label);
}

uint64_t kt_run_capture_id(const char *file_name)
{
    return strtoull(file_name, NULL, 10);
}

static bool is_locked(const char *folder, const char *name, int wanted)
{
    char path[PATH_MAX];
    struct kt_error ignored;
    if (kt_path(path, &ignored, "%s/%s", folder, name) < 0)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool locked = fd >= 0 && flock(fd, wanted | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (fd >= 0)
        close(fd);
    return locked;
}

enum kt_liveness kt_run_liveness(const char *process_folder)
{
    if (is_locked(process_folder, ".", LOCK_SH))
        return KT_PROCESS_RUNNING;
    return is_locked(process_folder, KT_JOURNAL_FILE, LOCK_SH) ? KT_PROCESS_FINISHING
                                                               : KT_PROCESS_OVER;
}

int kt_run_arm(const char *process_folder, bool *was_paused, struct kt_error *err)
{
    char paused[PATH_MAX], arming[PATH_MAX];
    if (kt_path(paused, err, "%s/" KT_PAUSED_FILE, process_folder) < 0 ||
        kt_path(arming, err, "%s/" KT_ARMING_FILE, process_folder) < 0)
        return -1;
    *was_paused = rename(paused, arming) == 0;
    if (!*was_paused)
        return errno == ENOENT
                   ? 0
                   : kt_fail(err, "cannot arm '%s': %s", process_folder, strerror(errno));
    for (uint64_t start = kt_steady_clock(); access(arming, F_OK) == 0; kt_poll_pause(start))
        if (kt_steady_clock() - start > ARM_TIMEOUT)
            return kt_fail_unavailable(
                err, "the recorder of '%s' does not respond; it will arm when it does",
                process_folder);
    return 0;
}

/* Removes only files with ktrace's own names. Anything else that someone has put there stays,
 * and so does its folder. */
static int remove_own_files(const char *run, const char *process, const char *part,
                            struct kt_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct kt_strlist names = { 0 };
    struct stat info;
    if (kt_path(folder, err, "%s/%s%s", run, process, part) < 0)
        return -1;
    if (lstat(folder, &info) < 0 || !S_ISDIR(info.st_mode))
        return 0;
    int status = list(folder, is_ktrace_file_name, &names, err);
    KT_EACH (name, names)
        if (status == 0 && (status = kt_path(path, err, "%s/%s", folder, *name)) == 0 &&
            unlink(path) < 0)
            status = kt_fail(err, "cannot remove '%s': %s", path, strerror(errno));
    kt_strlist_free(&names);
    rmdir(folder);
    return status;
}

static int remove_processes(const char *run, const struct kt_strlist *processes,
                            struct kt_error *err)
{
    static const char *const parts[] = { "/" KT_CAPTURES_FOLDER, "/" KT_RECORDINGS_FOLDER,
                                         "/" KT_CHUNKS_FOLDER, "" };
    char folder[PATH_MAX];
    KT_EACH (process, *processes) {
        struct stat info;
        if (kt_path(folder, err, "%s/%s", run, *process) < 0)
            return -1;
        if (kt_run_liveness(folder) != KT_PROCESS_OVER)
            return kt_fail(err, "'%s' is still being recorded by another job", run);
        if (lstat(folder, &info) == 0 && S_ISLNK(info.st_mode))
            return kt_fail(err, "'%s' is a link, which --force does not follow", folder);
    }
    KT_EACH (process, *processes)
        for (size_t i = 0; i < KT_COUNT(parts); i++)
            if (remove_own_files(run, *process, parts[i], err) < 0)
                return -1;
    if (kt_path(folder, err, "%s/" KT_PROGRAM_FILE, run) == 0)
        unlink(folder);
    if (kt_path(folder, err, "%s/" KT_NVRTC_FOLDER, run) < 0)
        return -1;
    kt_remove_tree(folder);
    return 0;
}

enum claim { CLAIM_FAILED = -1, CLAIM_MADE, CLAIM_TAKEN };

static int append_line(int fd, const char *line)
{
    return !*line || (lseek(fd, 0, SEEK_END) >= 0 && dprintf(fd, "%s\n", line) > 0) ? 0 : -1;
}

enum owner { NOBODY, THIS_JOB, THIS_JOB_ELSEWHERE, ANOTHER_JOB };

/* The job file holds the job's id, and then the `on_host` line of each host that has joined. */
static enum owner owner_of(int fd, const struct kt_job *job)
{
    FILE *file = fdopen(dup(fd), "r");
    char line[sizeof(job->on_host) + 1];
    enum owner owner = NOBODY;
    size_t host_length = strcspn(job->on_host, " ") + 1;
    while (file && fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = '\0';
        if (owner == NOBODY)
            owner = strcmp(line, job->id) != 0 ? ANOTHER_JOB
                    : job->on_host[0]          ? THIS_JOB_ELSEWHERE
                                               : THIS_JOB;
        else if (owner == THIS_JOB_ELSEWHERE && strncmp(line, job->on_host, host_length) == 0)
            owner = strcmp(line, job->on_host) == 0 ? THIS_JOB : ANOTHER_JOB;
    }
    if (file)
        fclose(file);
    return owner;
}

static int fail_to_write_in(const char *run, struct kt_error *err)
{
    kt_error_set(err, kt_exit_code_of_errno(errno), "cannot write in '%s': %s", run,
                 strerror(errno));
    return -1;
}

/* Without a job file, folders that hold a trace.h5 may be anybody's, so even --force leaves them.
 * Readers would take them for processes of the new run, so the folder cannot be used either. */
static enum claim check_unowned_folder(const char *run, bool must_be_new, struct kt_error *err)
{
    struct kt_strlist processes = { 0 };
    enum claim claim = kt_run_processes(run, &processes, err) < 0 ? CLAIM_FAILED : CLAIM_MADE;
    if (processes.count || kt_run_is_process(run)) {
        kt_error_set(err, KT_EXIT_BAD_INPUT,
                     "'%s' holds an earlier recording%s%s%s but no " KT_JOB_FILE
                     " file, so even --force does not replace it; name a new folder, or remove "
                     "the recording",
                     run, processes.count ? " ('" : "", processes.count ? processes.items[0] : "",
                     processes.count ? "')" : "");
        claim = must_be_new ? CLAIM_TAKEN : CLAIM_FAILED;
    }
    kt_strlist_free(&processes);
    return claim;
}

static enum claim claim_locked_folder(int fd, const char *run, const struct kt_job *job, bool force,
                                      bool must_be_new, struct kt_error *err)
{
    struct kt_strlist processes = { 0 };
    enum owner owner = owner_of(fd, job);
    if (owner == THIS_JOB)
        return CLAIM_MADE;
    if (owner == ANOTHER_JOB && must_be_new)
        return CLAIM_TAKEN;
    if (owner == ANOTHER_JOB && is_locked(run, ".", LOCK_EX))
        return kt_fail(err, "'%s' is still being recorded by another job", run);
    enum claim claim = owner == NOBODY ? check_unowned_folder(run, must_be_new, err) : CLAIM_MADE;
    if (owner == ANOTHER_JOB && kt_run_processes(run, &processes, err) < 0)
        claim = CLAIM_FAILED;
    if (claim == CLAIM_MADE && processes.count)
        claim = !force                                       ? CLAIM_TAKEN
                : remove_processes(run, &processes, err) < 0 ? CLAIM_FAILED
                                                             : CLAIM_MADE;
    kt_strlist_free(&processes);
    if (claim == CLAIM_MADE &&
        ((owner != THIS_JOB_ELSEWHERE && (ftruncate(fd, 0) < 0 || append_line(fd, job->id) < 0)) ||
         append_line(fd, job->on_host) < 0))
        return fail_to_write_in(run, err);
    return claim;
}

static enum claim claim_folder(const char *run, const struct kt_job *job, bool force,
                               bool must_be_new, int *held, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(path, err, "%s/" KT_JOB_FILE, run) < 0)
        return CLAIM_FAILED;
    bool existed = access(run, F_OK) == 0;
    int fd = kt_make_folder(run, err) < 0
                 ? -2
                 : open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd == -1)
        fail_to_write_in(run, err);
    if (fd < 0) /* a default name that is another user's is merely taken */
        return must_be_new && existed ? CLAIM_TAKEN : CLAIM_FAILED;
    flock(fd, LOCK_EX); /* the ranks of a job all arrive at once */
    enum claim claim = claim_locked_folder(fd, run, job, force, must_be_new, err);
    if (claim == CLAIM_MADE && (*held = open(run, O_RDONLY | O_CLOEXEC)) >= 0)
        flock(*held, LOCK_SH);
    /* An empty job file was made above, and a refusal should leave the folder as it was. */
    if (claim != CLAIM_MADE && lseek(fd, 0, SEEK_END) == 0 && unlink(path) == 0 && !existed)
        rmdir(run);
    close(fd);
    return claim;
}

int kt_run_claim(const struct kt_options *options, const struct kt_job *job, char run[PATH_MAX],
                 struct kt_error *err)
{
    enum claim claim = CLAIM_TAKEN;
    if (options->out[0]) {
        memcpy(run, options->out, PATH_MAX);
        for (size_t end = strlen(run); end > 1 && run[end - 1] == '/';)
            run[--end] = '\0';
        claim = claim_folder(run, job, options->force, false, &held_run, err);
    }
    for (int n = 1; !options->out[0] && claim == CLAIM_TAKEN && n < DEFAULT_NAME_LIMIT; n++) {
        snprintf(run, PATH_MAX, "ktrace-%d", n);
        claim = claim_folder(run, job, false, true, &held_run, err);
    }
    if (claim == CLAIM_TAKEN)
        return kt_fail(err,
                       "'%s' holds another job's run; name a new folder, or replace it with "
                       "--force (KTRACE_FORCE=1)",
                       run);
    return claim == CLAIM_MADE ? 0 : -1;
}

int kt_run_claim_for_block(const char *run, const struct kt_job *job, bool force, int *held,
                           struct kt_error *err)
{
    enum claim claim = claim_folder(run, job, force, false, held, err);
    if (claim == CLAIM_TAKEN)
        return kt_fail(err,
                       "'%s' holds another job's run; name a new folder, or replace it with "
                       "force=True (in C, KTRACE_CAPTURE_FORCE)",
                       run);
    return claim == CLAIM_MADE ? 0 : -1;
}

void kt_run_remove_if_empty(const char *run, bool folder_too)
{
    char path[PATH_MAX];
    struct kt_strlist processes = { 0 };
    struct kt_error ignored;
    if (kt_run_processes(run, &processes, &ignored) == 0 && !processes.count &&
        kt_path(path, &ignored, "%s/" KT_JOB_FILE, run) == 0 && unlink(path) == 0 && folder_too)
        rmdir(run);
    kt_strlist_free(&processes);
}
