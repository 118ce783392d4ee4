#include "replay/worker/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/files.h"
#include "common/util/log.h"

#define WORKER_VARIABLE "KTRACE_WORKER"

/* In shared memory. After it come the cases, the spans and the sheet. */
struct board {
    size_t group, group_size, case_count, span_count, next;
    uint32_t capability;
    bool failed, leaving;
    struct kt_error failure;
    struct kt_watchdog watchdog;
};

struct view {
    struct board *board;
    size_t *cases;
    struct kt_span *spans;
    struct kt_outcome_sheet *sheet;
};

static size_t sheet_offset(size_t cases, size_t spans)
{
    return kt_round_up(
        sizeof(struct board) + cases * sizeof(size_t) + spans * sizeof(struct kt_span), 64);
}

static struct view view_of(struct board *board)
{
    size_t *cases = (size_t *)(board + 1);
    return (struct view){ board, cases, (struct kt_span *)(cases + board->case_count),
                          (void *)((char *)board +
                                   sheet_offset(board->case_count, board->span_count)) };
}

bool kt_crew_is_worker(void)
{
    return getenv(WORKER_VARIABLE) != NULL;
}

/* The director reads the sheet between a worker's byte and its own answer. */
static bool hand_over(int line)
{
    char byte = 0;
    return send(line, &byte, 1, MSG_NOSIGNAL) == 1 && recv(line, &byte, 1, 0) == 1;
}

static int serve(const struct kt_crew_job *job, const struct kt_groups *groups, struct view v,
                 int line, struct kt_error *err)
{
    static struct kt_bench bench;
    if (v.board->group >= groups->count ||
        groups->items[v.board->group].count < v.board->group_size)
        return kt_fail(err, "the captures changed while they were being replayed");
    if (kt_bench_open(&bench, &groups->items[v.board->group], &v.board->watchdog,
                      v.board->capability, v.spans, v.board->span_count, job->argv, err) < 0 ||
        (job->prepare && job->prepare(job->opaque, &bench, err) < 0))
        return -1;
    for (enum kt_step step = KT_STEP_DONE;
         step == KT_STEP_DONE && v.board->next < v.board->case_count;) {
        v.sheet->begun = true;
        step = job->work(job->opaque, &bench, v.sheet);
        fflush(stdout); /* what the kernel printed */
        v.board->leaving = step != KT_STEP_DONE;
        if (step != KT_STEP_AGAIN && !hand_over(line))
            break;
        if (step == KT_STEP_DONE)
            kt_bench_clear(&bench);
    }
    return 0;
}

void kt_crew_serve(const struct kt_crew_job *job, const struct kt_groups *groups)
{
    const char *descriptors = getenv(WORKER_VARIABLE);
    char *rest = NULL;
    struct stat info;
    int shared = descriptors ? (int)strtol(descriptors, &rest, 10) : -1,
        line = rest ? (int)strtol(rest, NULL, 10) : -1;
    struct board *board =
        fstat(shared, &info) < 0 || (size_t)info.st_size < sizeof(*board)
            ? MAP_FAILED
            : mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0);
    if (board == MAP_FAILED) {
        kt_log(WORKER_VARIABLE " is ktrace's own; unset it");
        _exit(KT_EXIT_BAD_INPUT);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    board->failed = serve(job, groups, view_of(board), line, &board->failure) < 0;
    board->leaving = true;
    _exit(0); /* the driver's own exit would wait for a kernel that hangs */
}

struct director {
    const struct kt_crew_job *job;
    const struct kt_group *group;
    struct view v;
    int shared;
};

static void begin_case(const struct director *d)
{
    if (d->v.board->next < d->v.board->case_count)
        *d->v.sheet = (struct kt_outcome_sheet){ .index = d->v.cases[d->v.board->next] };
    memset(d->v.sheet->notes, 0, d->job->cleared);
}

static int end_case(const struct director *d, struct kt_error *err)
{
    int status = d->job->collect(d->job->opaque, d->group, d->v.sheet, err);
    d->v.board->next++;
    begin_case(d);
    return status;
}

static int start_worker(const struct director *d, int *line, pid_t *pid, struct kt_error *err)
{
    posix_spawn_file_actions_t actions;
    char text[32], self[PATH_MAX];
    int ends[2];
    if (!realpath("/proc/self/exe", self) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return kt_fail_unavailable(err, "cannot start a worker: %s", strerror(errno));
    snprintf(text, sizeof(text), "%d %d", d->shared, ends[1]);
    posix_spawn_file_actions_init(&actions);
    fcntl(ends[1], F_SETFD, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO,
                                     STDOUT_FILENO); /* ours holds results */
    int cause = setenv(WORKER_VARIABLE, text, 1) < 0
                    ? errno
                    : posix_spawn(pid, self, &actions, NULL, d->job->argv, environ);
    unsetenv(WORKER_VARIABLE);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (cause)
        close(ends[0]);
    *line = ends[0];
    return cause ? kt_fail_unavailable(err, "cannot start a worker: %s", strerror(cause)) : 0;
}

/* Waits until the worker hands over a case. False if it has ended instead, or has to be killed. */
static bool await_case(const struct director *d, int line, pid_t pid)
{
    struct kt_watchdog *dog = &d->v.board->watchdog;
    char byte;
    while (poll(&(struct pollfd){ .fd = line, .events = POLLIN }, 1, 1000) <= 0)
        if (kt_watchdog_tick(dog)) {
            kt_log("warning: a worker has been stuck for %" PRIu64 " minutes; ending it",
                   (uint64_t)dog->idle / 60);
            kill(pid, SIGKILL);
            return false;
        }
    return recv(line, &byte, 1, 0) == 1;
}

/* A process that is stuck in the GPU's kernel module outlives even SIGKILL. */
static int reap(pid_t pid, int *ending, struct kt_error *err)
{
    for (uint64_t start = kt_steady_clock(); waitpid(pid, ending, WNOHANG) == 0;
         kt_poll_pause(start))
        if (kt_steady_clock() - start > KT_WATCHDOG_GRACE)
            return kt_fail_unavailable(err, "a worker, process %d, does not end", pid);
    return 0;
}

static int run_worker(const struct director *d, struct kt_error *err)
{
    struct board *board = d->v.board;
    struct kt_outcome_sheet *sheet = d->v.sheet;
    int line, status = 0, ending = 0;
    size_t first = board->next;
    pid_t pid = 0;
    board->leaving = sheet->begun = false;
    kt_watchdog_feed(&board->watchdog, 0, 0);
    if (start_worker(d, &line, &pid, err) < 0)
        return -1;
    while (await_case(d, line, pid) && (status = end_case(d, err)) == 0) {
        kt_watchdog_feed(&board->watchdog, 0, 0);
        send(line, "", 1, MSG_NOSIGNAL);
    }
    close(line);
    if (reap(pid, &ending, err) < 0 || status < 0)
        return -1;
    if (board->failed) {
        *err = board->failure;
        return -1;
    }
    if (board->leaving || board->next == board->case_count)
        return 0;
    if (!sheet->begun && board->next > first) /* between two cases */
        return 0;
    if (!sheet->begun)
        return kt_fail_unavailable(err, "a worker ended before it had begun (%s)",
                                   WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "it exited");
    sheet->death = ending ? ending : W_EXITCODE(1, 0);
    return d->job->survives_death ? 0 : end_case(d, err);
}

struct spans {
    struct kt_span *items;
    size_t count, capacity;
};

/* A case that cannot be read has none, and is reported when its turn comes. */
static int list_spans(const struct kt_group *group, const size_t *cases, size_t count,
                      struct spans *spans, struct kt_error *err)
{
    struct kt_map seen = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct kt_capture capture;
        kt_group_read_outline(group, cases[i], &capture, &(struct kt_error){ 0 });
        KT_EACH (buffer, capture.buffers) {
            struct kt_span span = { kt_round_down(buffer->address, KT_GRANULE),
                                    kt_round_up(buffer->address + buffer->size, KT_GRANULE), 0 },
                           *slot;
            if (buffer->memory == KT_MEMORY_VARIABLE || buffer->memory == KT_MEMORY_ARRAY ||
                !buffer->size || buffer->address >= KT_ADDRESS_LIMIT ||
                buffer->size >= KT_ADDRESS_LIMIT || kt_map_find(&seen, span.start, span.end))
                continue;
            if (kt_map_put(&seen, span.start, span.end) && (slot = KT_PUSH(*spans)))
                *slot = span;
            else
                status = kt_no_memory(err);
        }
        kt_capture_clear(&capture);
    }
    kt_map_clear(&seen);
    return status;
}

static uint32_t capability_of(const struct kt_group *group, size_t index)
{
    struct kt_capture_file *file = NULL;
    uint32_t capability = kt_group_open(group, index, &file, &(struct kt_error){ 0 }) < 0
                              ? 0
                              : kt_capture_file_capture(file)->info.compute_capability;
    kt_capture_file_close(file);
    return capability;
}

static int direct(const struct director *d, struct kt_error *err)
{
    begin_case(d);
    while (d->v.board->next < d->v.board->case_count)
        if (run_worker(d, err) < 0)
            return -1;
    return 0;
}

/* Or the board would get such a number, and messages would be written into it. */
static void occupy_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int kt_crew_direct(const struct kt_crew_job *job, const struct kt_groups *groups, size_t group,
                   const size_t *cases, size_t count, struct kt_error *err)
{
    struct director d = { job, &groups->items[group], .shared = -1 };
    struct spans spans = { 0 };
    int status = count ? list_spans(d.group, cases, count, &spans, err) : 0;
    size_t size =
        sheet_offset(count, spans.count) + sizeof(struct kt_outcome_sheet) + job->notes_size;
    struct board *board = MAP_FAILED;
    kt_forget_injection();
    occupy_closed_streams();
    if (status == 0 && count &&
        ((d.shared = memfd_create("ktrace-crew", 0)) < 0 || ftruncate(d.shared, (off_t)size) < 0 ||
         (board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, d.shared, 0)) == MAP_FAILED))
        status = kt_fail_unavailable(err, "cannot share memory with a worker: %s", strerror(errno));
    if (board != MAP_FAILED) {
        *board = (struct board){ group, d.group->count, count, spans.count,
                                 .capability = capability_of(d.group, cases[0]) };
        d.v = view_of(board);
        memcpy(d.v.cases, cases, count * sizeof(*cases));
        if (spans.count)
            memcpy(d.v.spans, spans.items, spans.count * sizeof(*spans.items));
        status = direct(&d, err);
        munmap(board, size);
    }
    if (d.shared >= 0)
        close(d.shared);
    free(spans.items);
    return status;
}
