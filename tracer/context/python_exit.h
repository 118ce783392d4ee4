/* Keeps the interpreter from freeing a thread's frames while that thread reads them.
 *
 * At its end, Python frees the frames of daemon threads, even of one that is inside a launch. The
 * first time that a thread other than the main one reads its stack, ktrace therefore has Python
 * register an atexit function. That function runs before any frames are freed. It waits for the
 * readers, and lets no more begin. */
#ifndef KT_PYTHON_EXIT_H
#define KT_PYTHON_EXIT_H

#include "tracer/context/python_layout.h"

/* Returns false if the interpreter lacks a function that this needs. */
bool kt_python_exit_start(void);
/* Returns whether the thread may read its frames, and must then call kt_python_exit_release(). */
bool kt_python_exit_hold(const struct kt_python_layout *python, bool is_main_thread);
void kt_python_exit_release(bool is_main_thread);

#endif
