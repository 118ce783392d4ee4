/* Gives each launch the Python stack of its thread. A frame is sent to the recorder once, and a
 * launch then carries only the number of its innermost frame. */
#ifndef KT_PYTHON_STACKS_H
#define KT_PYTHON_STACKS_H

#include "tracer/context/adapter_api.h"

/* All zeros is the empty stack. */
struct kt_python_stack {
    uint32_t frame;           /* the innermost */
    uint32_t source : 31;     /* the innermost of its lines that compiled_sources.h knows, or 0 */
    uint32_t is_at_place : 1; /* --at names one of its frames */
};

/* The latest reading, for a caller that knows that only the innermost frame can have changed. All
 * zeros holds none. */
struct kt_python_memo {
    const void *innermost;
    uint64_t identity[2];
    struct kt_python_stack stack;
};

/* Sets kt_tracer.reads_python if the process has a Python, and says so if that cannot be read.
 * Sets kt_tracer.locates_launches too. */
void kt_python_stacks_start(void);

/* The other functions need kt_tracer.reads_python, and their caller holds no lock. */

/* Returns `base` with the thread's frames added. `outside` and its callers are left out. `memo`
 * may be NULL. */
struct kt_python_stack kt_python_stacks_read(struct kt_python_stack base, const void *outside,
                                             struct kt_python_memo *memo);
/* Returns the thread's innermost frame, for use as `outside`. The caller holds the GIL. */
const void *kt_python_stacks_innermost(void);
/* From now on, a stack with this line also has the frames of `source`, unless that is NULL. */
void kt_python_stacks_set_source(const char *file, uint32_t line,
                                 const struct kt_adapter_source *source);

/* Returns whether the interpreter has not begun to end. */
bool kt_python_stacks_is_running(void);
/* Returns whether it also could give the GIL to another thread while this one waits. */
bool kt_python_stacks_can_spare_gil(void);

#endif
