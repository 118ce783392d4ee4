/* Errors. A function that can fail returns 0 or -1. The function that meets the failure describes
 * it in a struct kt_error, callers pass it up, and only the top level of a program prints it. */
#ifndef KT_ERROR_H
#define KT_ERROR_H

enum kt_exit {
    KT_EXIT_OK = 0,
    KT_EXIT_DIFFERENT = 1,   /* a difference or a fault */
    KT_EXIT_BAD_INPUT = 2,   /* bad usage or a bad file */
    KT_EXIT_UNAVAILABLE = 3, /* cannot run or cannot judge here */
};

struct kt_error {
    char message[1024];
    enum kt_exit exit_code;
};

void kt_error_set(struct kt_error *err, enum kt_exit code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Puts "<text>: " before the message, and keeps the exit code. */
void kt_error_prefix(struct kt_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These set or extend the error and yield -1. They are macros so that a static analyser sees that
 * value, and does not follow a failure as if it were a success. */
#define kt_fail(err, ...) (kt_error_set((err), KT_EXIT_BAD_INPUT, __VA_ARGS__), -1)
#define kt_fail_unavailable(err, ...) (kt_error_set((err), KT_EXIT_UNAVAILABLE, __VA_ARGS__), -1)
#define kt_no_memory(err) kt_fail_unavailable((err), "out of memory")
#define kt_error_wrap(err, ...) (kt_error_prefix((err), __VA_ARGS__), -1)

#endif
