/* gcov writes its counts from a destructor, which _exit() skips. Workers, the web UI's tasks and
 * --kill all end that way, so a build with coverage includes this at the top of each product file.
 */
#ifndef KT_COVERAGE_EXIT_H
#define KT_COVERAGE_EXIT_H

/* No header is included here, because its names could clash with a file's own. */
void __gcov_dump(void);
int kt_await_signal(void) __asm__("pause");

/* The thread that ends the process. Each program or library has one of these, as it has one gcov.
 */
__attribute__((weak, visibility("hidden"))) void *kt_exiting_thread;

/* gcov has no lock, and corrupts the heap if one thread calls _exit() while another is in exit().
 * The second to arrive therefore waits for the first to end the process. The priority puts this
 * just before gcov's own destructor. */
__attribute__((destructor(101))) static void kt_claim_counts(void)
{
    void *self = __builtin_thread_pointer();
    void *first = __sync_val_compare_and_swap(&kt_exiting_thread, (void *)0, self);
    while (first && first != self)
        kt_await_signal();
}

static inline _Noreturn void kt_write_counts_and_exit(int status)
{
    kt_claim_counts();
    __gcov_dump();
    __builtin__Exit(status);
}

#define _exit kt_write_counts_and_exit

#endif
