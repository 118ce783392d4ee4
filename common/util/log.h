/* Diagnostics: warnings and notices that do not end an operation. Each goes to one sink for the
 * whole process. In ktrace's own programs the sink writes to stderr. The public library removes
 * that sink as it is loaded, so its user sees only what a callback asks for. */
#ifndef KT_LOG_H
#define KT_LOG_H

/* Hands one sanitized line to the sink. Any thread may call it, and errno is preserved. */
void kt_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `message` has no "ktrace: " before it and no newline after it. */
typedef void kt_log_sink(const char *message, void *context);
/* Replaces the sink; NULL discards all messages. No other thread may be logging meanwhile. */
void kt_log_set_sink(kt_log_sink *sink, void *context);
/* The initial sink. It writes "ktrace: <message>" to stderr in one call, so that the lines of
 * several processes do not interleave. */
kt_log_sink kt_log_to_stderr;

/* Remembers which file stderr is now, and makes kt_log_to_stderr() silent whenever descriptor 2 is
 * another file. An application that closes stderr may reuse the number for its own data. */
void kt_log_only_to_this_stderr(void);

#endif
