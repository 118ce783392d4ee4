/* Where the CPython in this process keeps its frames. No stable interface reads them without the
 * GIL, so each version has a row of offsets. */
#ifndef KT_PYTHON_LAYOUT_H
#define KT_PYTHON_LAYOUT_H

#include "common/util/base.h"
#include "common/util/error.h"

enum kt_python_field {
    KT_THREAD_FRAME, /* in 3.11 and 3.12 it points to a struct, which has the frame */
    KT_FRAME_CALLER,
    KT_FRAME_CODE,
    KT_FRAME_INSTRUCTION, /* an index up to 3.10, and then a pointer */
    KT_FRAME_OWNER,
    KT_CODE_FILE,
    KT_CODE_NAME,
    KT_CODE_LINE_TABLE,
    KT_CODE_FIRST_LINE,
    KT_CODE_INSTRUCTIONS,
    KT_PYTHON_FIELD_COUNT
};

/* A PyMethodDef, which is in Python's stable interface. */
struct kt_python_method {
    const char *name;
    void *(*function)(void *self, void *argument);
    enum { KT_METHOD_WITHOUT_ARGUMENTS = 4, KT_METHOD_WITH_ONE_ARGUMENT = 8 } flags;
    const char *description;
};

struct kt_python_layout {
    int minor; /* of version 3 */
    uint64_t offsets[KT_PYTHON_FIELD_COUNT];
    const void *code_type;
    void *(*this_thread)(void);
    int (*is_finalizing)(void);
    int (*holds_gil)(void); /* may be NULL */
};

/* Returns 1 if the process has a Python that can be read, 0 if it has none, and -1 for one that
 * cannot be. */
int kt_python_layout_find(struct kt_python_layout *layout, struct kt_error *err);

#endif
