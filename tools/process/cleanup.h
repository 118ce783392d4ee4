/* Removes the command's partial files and scratch folders when a signal ends it. Only the `ktrace`
 * program uses this. The libraries install no signal handler, because the signals belong to the
 * program that loads them. */
#ifndef KT_CLEANUP_H
#define KT_CLEANUP_H

/* The main thread calls this once, before any file is written. A signal that ends the process by
 * default still does, after the cleanup, and one that is ignored stays ignored. A write beyond
 * `ulimit -f` fails with EFBIG from then on, and is reported like a full disk. */
void kt_cleanup_install(void);

#endif
