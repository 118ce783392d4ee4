/* Reads the calling thread's Python frames, without the GIL and without writing anything.
 *
 * The thread is inside a call from Python, so its frames stay as they are, and they keep their code
 * objects alive. What is read of those never changes. Only the interpreter's end can free them,
 * which python_exit.h guards against. */
#ifndef KT_PYTHON_OBJECTS_H
#define KT_PYTHON_OBJECTS_H

#include "tracer/context/python_layout.h"

/* Returns the innermost frame, or NULL if the thread is not in Python. */
const void *kt_python_innermost(const struct kt_python_layout *python);
const void *kt_python_caller(const struct kt_python_layout *python, const void *frame);
/* Gives two words that tell a frame's code and instruction from all others. The address of a code
 * object does not, because it may be used again for another. */
void kt_python_identify(const struct kt_python_layout *python, const void *frame,
                        uint64_t identity[2]);
/* Returns 0 for an instruction that has no line. */
uint32_t kt_python_line(const struct kt_python_layout *python, const void *frame);
/* Copies KT_CODE_FILE or KT_CODE_NAME as UTF-8, and returns the place after its zero. A text that
 * does not fit loses its start. */
char *kt_python_copy_name(const struct kt_python_layout *python, const void *frame,
                          enum kt_python_field field, char *out, size_t size);

#endif
