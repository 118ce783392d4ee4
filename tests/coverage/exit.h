/* gcov writes its counts from a destructor, which _exit() skips. Workers, the web UI's tasks and
 * --kill all end that way, so a build with coverage includes this at the top of each product file.
 */
#ifndef KT_COVERAGE_EXIT_H
#define KT_COVERAGE_EXIT_H

/* No header is included here, because its names could clash with a file's own. */
void __gcov_dump(void);

static inline _Noreturn void kt_write_counts_and_exit(int status)
{
    __gcov_dump();
    __builtin__Exit(status);
}

#define _exit kt_write_counts_and_exit

#endif
