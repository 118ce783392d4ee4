/* Warnings and notes for the user. Each distinct text is printed on stderr once, and stored in the
 * trace. Only the first 64 distinct texts of each kind are kept, so that ktrace cannot flood the
 * application's stderr. Any thread may call these. */
#ifndef KT_WARNINGS_H
#define KT_WARNINGS_H

/* A warning says that something went wrong, so a healthy program must cause none. It is stored in
 * the trace's `notes`, which readers repeat. The caller must not hold the link's lock. */
void kt_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A note gives an all-clear, or says what ktrace skipped or changed. It is printed as "ktrace:
 * note: ..." and stored in the trace's `remarks`, which no reader repeats as a warning. The caller
 * must not hold the link's lock. */
void kt_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These do the same for a caller that holds the link's lock and has no record half written. */
void kt_warn_under_link_lock(const char *format, ...) __attribute__((format(printf, 1, 2)));
void kt_note_under_link_lock(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Lets every text be given once more, because a new trace has begun that lacks the earlier ones. */
void kt_warnings_forget(void);

#endif
