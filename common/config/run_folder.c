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

static bool is_process_name(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct kt_error ignored;
    return name[0] != '.' && kt_path(path, &ignored, "%s/%s", folder, name) == 0 &&
           kt_run_is_process(path);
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

int kt_run_processes(const char *run, struct kt_strlist *names, struct kt_error *err)
{
    return list(run, is_process_name, names, err);
}

int kt_run_captures(const char *process_folder, struct kt_strlist *names, struct kt_error *err)
{
    char folder[PATH_MAX];
    if (kt_path(folder, err, "%s/" KT_CAPTURES_FOLDER, process_folder) < 0)
        return -1;
    return access(folder, F_OK) < 0 ? 0 : list(folder, is_capture_name, names, err);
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

static bool is_ktrace_file_name(const char *folder, const char *name)
{
    return is_capture_name(folder, name) || kt_ends_with(name, KT_PARTIAL_SUFFIX) ||
           !strcmp(name, KT_TRACE_FILE) || !strcmp(name, KT_JOURNAL_FILE) ||
           !strcmp(name, KT_FINGERPRINTS_FILE) || !strcmp(name, KT_PAUSED_FILE) ||
           !strcmp(name, KT_ARMING_FILE);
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
    static const char *const parts[] = { "/" KT_CAPTURES_FOLDER, "/" KT_CHUNKS_FOLDER, "" };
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
    /* Without a job file, folders that hold a trace.h5 may be anybody's: --force leaves them. */
    enum claim claim = owner == ANOTHER_JOB && kt_run_processes(run, &processes, err) < 0
                           ? CLAIM_FAILED
                           : CLAIM_MADE;
    if (claim == CLAIM_MADE && processes.count)
        claim = !force                                       ? CLAIM_TAKEN
                : remove_processes(run, &processes, err) < 0 ? CLAIM_FAILED
                                                             : CLAIM_MADE;
    kt_strlist_free(&processes);
    if (claim == CLAIM_MADE &&
        ((owner != THIS_JOB_ELSEWHERE && (ftruncate(fd, 0) < 0 || append_line(fd, job->id) < 0)) ||
         append_line(fd, job->on_host) < 0))
        return kt_fail(err, "cannot write in '%s': %s", run, strerror(errno));
    return claim;
}

static enum claim claim_folder(const char *run, const struct kt_job *job, bool force,
                               bool must_be_new, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(path, err, "%s/" KT_JOB_FILE, run) < 0)
        return CLAIM_FAILED;
    bool existed = access(run, F_OK) == 0;
    int fd = kt_make_folder(run, err) < 0
                 ? -2
                 : open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd == -1)
        kt_error_set(err, KT_EXIT_BAD_INPUT, "cannot write in '%s': %s", run, strerror(errno));
    if (fd < 0) /* a default name that is another user's is merely taken */
        return must_be_new && existed ? CLAIM_TAKEN : CLAIM_FAILED;
    flock(fd, LOCK_EX); /* the ranks of a job all arrive at once */
    enum claim claim = claim_locked_folder(fd, run, job, force, must_be_new, err);
    if (claim == CLAIM_MADE && (held_run = open(run, O_RDONLY | O_CLOEXEC)) >= 0)
        flock(held_run, LOCK_SH);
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
        claim = claim_folder(run, job, options->force, false, err);
    }
    for (int n = 1; !options->out[0] && claim == CLAIM_TAKEN && n < DEFAULT_NAME_LIMIT; n++) {
        snprintf(run, PATH_MAX, "ktrace-%d", n);
        claim = claim_folder(run, job, false, true, err);
    }
    if (claim == CLAIM_TAKEN)
        return kt_fail(err,
                       "'%s' holds another job's run; name a new folder, or replace it with "
                       "--force (KTRACE_FORCE=1)",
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
