/* Scenarios about how a process lives and dies. */
#include <errno.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/apps/scenario.h"

static CUdeviceptr scale_thrice(void)
{
    CUdeviceptr x = ramp(1000);
    for (int i = 0; i < 3; i++)
        scale(x, 1000);
    return x;
}

/* The third of four launches faults. */
static void fault(long unused)
{
    CUdeviceptr x = upload(&(int){ 40 }, 4);
    for (int i = 1; i <= 4; i++)
        cuLaunchKernel(kernel(CRASH_IF), 1, 1, 1, 1, 1, 1, 0, NULL,
                       (void *[]){ &x, &(int){ i == 3 } }, NULL);
    CHECK(cuStreamSynchronize(NULL));
}

/* Launch 3 is given freed memory, or else a new allocation, and launch 4 faults. */
static void stale_pointer(long allocate_again)
{
    CUdeviceptr x = ramp(1000), gone = ramp(1000);
    scale(gone, 1000);
    CHECK(cuStreamSynchronize(NULL));
    CHECK(cuMemFree(gone));
    if (allocate_again)
        gone = ramp(1000);
    scale(x, 1000);
    LAUNCH(SCALE, 1, 1, &(CUdeviceptr){ gone + 400 }, &(float){ 2 }, &(int){ 0 });
    LAUNCH(CRASH_IF, 1, 1, &x, &(int){ 1 });
    CHECK(cuStreamSynchronize(NULL));
}

static void refused(long unused)
{
    CUdeviceptr x = ramp(1000);
    printf("result %d\n", cuLaunchKernel(kernel(SCALE), 1, 1, 1, 2048, 1, 1, 0, NULL,
                                         (void *[]){ &x, &(float){ 2 }, &(int){ 1000 } }, NULL));
    scale(x, 1000);
    account(x, 4000);
}

static void die_of(long signal)
{
    scale_thrice();
    raise((int)signal);
}

static void leave_at_once(long status)
{
    scale_thrice();
    _exit((int)status);
}

static void replace_itself(long unused)
{
    scale_thrice();
    execlp("echo", "echo", "replaced", NULL);
}

/* Launches, says so, and launches again each time that it is given a line. */
static void converse(long unused)
{
    CUdeviceptr x = ramp(1000);
    char line[16];
    do {
        scale(x, 1000);
        CHECK(cuStreamSynchronize(NULL));
        printf("ready %d\n", getpid());
    } while (fgets(line, sizeof(line), stdin));
    account(x, 4000);
}

static volatile sig_atomic_t child_signals;

static void count_child_signal(int signal)
{
    child_signals = child_signals + 1;
}

/* This runs before main(), and so before the driver loads ktrace. */
__attribute__((constructor)) static void prepare_to_watch_children(void)
{
    if (getenv("SCENARIO_SUBREAPER"))
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigaction(SIGCHLD,
              &(struct sigaction){ .sa_handler = count_child_signal, .sa_flags = SA_RESTART },
              NULL);
}

static void family(long unused)
{
    CUdeviceptr x = scale_thrice();
    int children = 0, status;
    printf("signals before forking: %d\n", child_signals);
    if (fork() == 0)
        exit(0);
    if (fork() == 0)
        execlp("true", "true", NULL);
    while (wait(&status) > 0)
        children += WIFEXITED(status) && WEXITSTATUS(status) == 0;
    printf("children: %d\n", children);
    errno = EDOM;
    scale(x, 1000);
    printf("errno kept: %d\n", errno == EDOM);
    account(x, 4000);
}

static void close_descriptors(long unused)
{
    scale_thrice();
    CHECK(cuStreamSynchronize(NULL));
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

static void *launch_many(void *opaque)
{
    CUfunction plain = kernel("plain");
    CUstream stream;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUdeviceptr x = upload(&(int){ 0 }, 4);
    CHECK(cuStreamSynchronize(NULL));
    for (long i = 0; i < *(const long *)opaque; i++)
        if (cuLaunchKernel(plain, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){ &x, &(int){ 1 } }, NULL))
            return NULL; /* the driver is shutting down */
    cuStreamSynchronize(stream);
    return NULL;
}

static void start_threads(pthread_t *threads, size_t count, const long *launches)
{
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, launch_many, (void *)launches))
            exit(1);
}

static void eight_threads(long launches_each)
{
    pthread_t threads[8];
    start_threads(threads, KT_COUNT(threads), &launches_each);
    for (size_t i = 0; i < KT_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

static void exit_while_launching(long unused)
{
    static const long launches = 20000000;
    pthread_t threads[4];
    start_threads(threads, KT_COUNT(threads), &launches);
    usleep(200000);
}

/* Prints the number of each launch once it has returned, until it is killed. */
static void keep_going(long unused)
{
    CUdeviceptr x = ramp(100000);
    for (uint64_t i = 1, words = 50000; i < 20000; i++) {
        LAUNCH(SCRAMBLE, 1, 256, &x, &words, &i);
        printf("%d %llu\n", getpid(), (unsigned long long)i);
        usleep(2000);
    }
}

/* Makes that many launches as fast as it can, says so, and lives until stdin has a line or ends. */
static void flood(long count)
{
    CUdeviceptr x = upload(NULL, 4096), words = 1;
    CUfunction function = kernel(SCRAMBLE);
    for (uint64_t i = 0; i < (uint64_t)count; i++) {
        CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL,
                             (void *[]){ &x, &words, &(uint64_t){ i % 1000 } }, NULL));
        if (i % 1000 == 0)
            CHECK(cuStreamSynchronize(NULL));
    }
    CHECK(cuCtxSynchronize());
    puts("done");
    (void)getchar();
}

static void killed_after(long launches)
{
    CUdeviceptr x = ramp(1);
    for (long i = 0; i < launches; i++)
        scale(x, 1);
    CHECK(cuCtxSynchronize());
    raise(SIGKILL);
}

static void leave(int signal)
{
    exit(0); // NOLINT(bugprone-signal-handler): what real programs do on Ctrl-C
}

/* The timer starts after the first launch: until then calls use malloc(), and an exit() from
 * inside that may hang. */
static void exit_from_handler(long microseconds)
{
    CUfunction plain = kernel("plain");
    CUdeviceptr x = upload(&(int){ 0 }, 4);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = leave }, NULL);
    for (long i = 0; i < 20000000; i++) {
        CHECK(
            cuLaunchKernel(plain, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &x, &(int){ 1 } }, NULL));
        if (i == 0)
            ualarm((useconds_t)microseconds, 0);
    }
}

static void *scramble_until_cancelled(void *x)
{
    CHECK(cuCtxSetCurrent(context));
    for (uint64_t seed = 0; seed < 1000; seed++) {
        LAUNCH(SCRAMBLE, 1, 1, x, &(uint64_t){ 1 << 20 }, &seed);
        pthread_testcancel();
    }
    return NULL;
}

static void cancel_a_thread(long unused)
{
    CUdeviceptr x = upload(NULL, 8 << 20);
    pthread_t thread;
    if (pthread_create(&thread, NULL, scramble_until_cancelled, &x))
        exit(1);
    usleep(3000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    CHECK(cuMemFree(x));
}

static void reuse_stderr(long unused)
{
    scale_thrice();
    close(STDERR_FILENO);
    dprintf(creat("data", 0600), "mine");
}

static void ranges(long unused)
{
    CUdeviceptr x = scale_thrice();
    nvtxRangePushA("outer");
    scale(x, 1000); /* 4 */
    nvtxRangePushA("the step");
    scale(x, 1000); /* 5 */
    nvtxRangePushA("inner");
    scale(x, 1000); /* 6 */
    nvtxRangePop();
    nvtxRangePop();
    scale(x, 1000); /* 7 */
    nvtxRangePop();
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxRangeId_t id = nvtxDomainRangeStartEx(
        domain, &(nvtxEventAttributes_t){ .version = NVTX_VERSION,
                                          .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                          .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                          .message.registered =
                                              nvtxDomainRegisterStringA(domain, "the step") });
    scale(x, 1000); /* 8 */
    nvtxDomainRangeEnd(domain, id);
    scale(x, 1000); /* 9 */
    nvtxMarkW(L"wide \u00e9");
}

static void collective(long unused)
{
    CUdeviceptr x = scale_thrice();
    LAUNCH("ncclDevKernel_Pretend", 1, 1, &x);
}

const struct scenario process_scenarios[] = {
    { "fault", fault },
    { "stale", stale_pointer },
    { "refused", refused },
    { "signal", die_of },
    { "_exit", leave_at_once },
    { "exec", replace_itself },
    { "converse", converse },
    { "family", family },
    { "close", close_descriptors },
    { "threads", eight_threads },
    { "exit-busy", exit_while_launching },
    { "killed-after", killed_after },
    { "flood", flood },
    { "keep-going", keep_going },
    { "ranges", ranges },
    { "handler", exit_from_handler },
    { "cancel", cancel_a_thread },
    { "reuse-stderr", reuse_stderr },
    { "collective", collective },
    { 0 },
};
