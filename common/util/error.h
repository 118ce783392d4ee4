/* A function that can fail returns 0 or -1. The one that meets the failure describes it, callers
 * pass it up, and the top level prints it. */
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
/* Puts "<text>: " before the message. */
void kt_error_prefix(struct kt_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Macros, so that a static analyser sees the -1. */
#define kt_fail(err, ...) (kt_error_set((err), KT_EXIT_BAD_INPUT, __VA_ARGS__), -1)
#define kt_fail_unavailable(err, ...) (kt_error_set((err), KT_EXIT_UNAVAILABLE, __VA_ARGS__), -1)
#define kt_no_memory(err) kt_fail_unavailable((err), "out of memory")
#define kt_error_wrap(err, ...) (kt_error_prefix((err), __VA_ARGS__), -1)

/* Writes "ktrace: <text>" to stderr as one line, at once. Leaves errno and signals alone. */
void kt_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* From now on, says nothing once descriptor 2 is another file: that may hold someone's data. */
void kt_log_only_to_this_stderr(void);
/* Replaces bytes that are not UTF-8. */
char *kt_utf8_repair(char *text);
/* Replaces those and control characters, so that a stranger's text cannot break a line or steer a
 * terminal.
 */
char *kt_sanitize(char *text);

#endif
