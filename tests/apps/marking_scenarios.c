/* Scenarios that the recording of call stacks and NVTX ranges must survive. */
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/apps/scenario.h"

static void launch_nothing(long count)
{
    for (long i = 0; i < count; i++)
        LAUNCH(NOTHING, 1, 1, NULL);
}

static void many_ranges(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof(name), "step %ld", i);
        nvtxRangePushA(name);
        launch_nothing(1);
        nvtxRangePop();
    }
}

static void only_marks_at_the_end(long count)
{
    launch_nothing(100);
    for (long i = 0; i < count; i++)
        nvtxMarkA("idle");
}

static void mark_a_tick(int number)
{
    nvtxMarkA("tick"); // NOLINT(bugprone-signal-handler): applications do it all the same
}

static void mark_from_a_handler(long count)
{
    mark_a_tick(0);
    signal(SIGALRM, mark_a_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
    launch_nothing(count);
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

/* The bare system call runs no fork handlers. */
static void mark_in_a_child(long unused)
{
    int status = 0;
    nvtxMarkA("parent");
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        nvtxMarkA("child");
        _exit(0);
    }
    wait(&status);
    printf("the child's status: %d\n", status);
}

static atomic_bool all_stacks_made;
/* This barrier keeps forks away from the thread's start and end, where it may hold a lock of a
 * sanitizer's allocator. */
static pthread_barrier_t around_forks;
static atomic_uint turns[2];

/* The bits of `path` choose the call site at each depth, so each value gives another stack. */
// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noinline)) void descend(unsigned path, int depth)
{
    if (!depth) {
        CHECK(cuCtxSynchronize());
    } else if (path & 1) {
        descend(path / 2, depth - 1);
        turns[0]++;
    } else {
        descend(path / 2, depth - 1);
        turns[1]++;
    }
}

static void *make_stacks(void *unused)
{
    CHECK(cuCtxSetCurrent(context));
    pthread_barrier_wait(&around_forks);
    for (unsigned path = 0; path < 8000; path++) {
        descend(path, 13);
        if (path % 8 == 0)
            usleep(100);
    }
    all_stacks_made = true;
    pthread_barrier_wait(&around_forks);
    return NULL;
}

static void fork_while_unwinding(long unused)
{
    pthread_t thread;
    int status, hung = 0;
    pthread_barrier_init(&around_forks, NULL, 2);
    pthread_create(&thread, NULL, make_stacks, NULL);
    pthread_barrier_wait(&around_forks);
    for (int i = 0; i < 200 && !all_stacks_made && !hung; i++) {
        if (fork() == 0) {
            alarm(20);
            _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        }
        hung = wait(&status) < 0 || status;
    }
    pthread_barrier_wait(&around_forks);
    pthread_join(thread, NULL);
    printf("hung: %d\n", hung);
}

static ucontext_t home, fibre;

/* Some fibre libraries leave a made-up return address at the top of a stack. */
static __attribute__((noinline)) void run_as_fibre(void)
{
    void *volatile *return_address = (void *volatile *)__builtin_frame_address(0) + 1;
    *return_address = (void *)0xdeaddeaddeaddead;
    CHECK(cuCtxSynchronize());
    setcontext(&home);
}

static void wait_on_a_fibre(long unused)
{
    static char stack[1 << 20];
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
    makecontext(&fibre, run_as_fibre, 0);
    /* This avoids swapcontext(), because AddressSanitizer warns of it. */
    static volatile int passes;
    getcontext(&home);
    if (!passes++)
        setcontext(&fibre);
    CHECK(cuCtxSynchronize());
}

const struct scenario marking_scenarios[] = {
    { "many-ranges", many_ranges },
    { "marks-at-the-end", only_marks_at_the_end },
    { "marking-handler", mark_from_a_handler },
    { "marking-child", mark_in_a_child },
    { "fork-unwinding", fork_while_unwinding },
    { "fibre", wait_on_a_fibre },
    { 0 },
};
