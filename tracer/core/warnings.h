/* Warnings for the user. Each distinct text is printed on stderr once, and stored as a note in the
 * trace. Only the first 64 distinct texts are kept, so that ktrace cannot flood the application's
 * stderr. Any thread may warn. */
#ifndef KT_WARNINGS_H
#define KT_WARNINGS_H

/* The caller must not hold the link's lock. */
void kt_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Does the same for a caller that holds the link's lock and has no record half written. */
void kt_warn_under_link_lock(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
