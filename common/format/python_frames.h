/* The Python stacks of a process, as a tree of frames, and which of those are the user's own code.
 * All zeros is the empty tree. */
#ifndef KT_PYTHON_FRAMES_H
#define KT_PYTHON_FRAMES_H

#include "common/format/records.h"
#include "common/util/error.h"
#include "common/util/map.h"

#define KT_PYTHON_DEPTH 256              /* only so many innermost frames of a stack are kept */
#define KT_PYTHON_FRAME_LIMIT (1u << 20) /* in a process */

struct kt_python_frames {
    KT_ARRAY(struct kt_python_frame_row) rows;
    KT_ARRAY(char) names; /* each ends in a zero */
    /* For each row, the innermost user's frame from there on, or 0. */
    KT_ARRAY(uint32_t) user_frames;
    KT_ARRAY(struct kt_scope_row) scopes; /* see common/format/scope.h */
    struct kt_map name_offsets;
};

struct kt_python_frame {
    const char *file, *function; /* valid until a frame is added */
    uint32_t line, caller;
};

/* Adds a name unless it is there already, and gives its offset. Returns false if memory runs out.
 */
bool kt_python_frames_store_name(struct kt_python_frames *frames, const char *name,
                                 uint32_t *offset);
/* Adds a frame, whose number is then the count of rows. */
int kt_python_frames_add(struct kt_python_frames *frames, struct kt_python_frame frame,
                         struct kt_error *err);
/* Adds a KT_RECORD_PYTHON_FRAME. Frames whose records were lost get the name "?". */
int kt_python_frames_add_record(struct kt_python_frames *frames, const void *payload, size_t size,
                                struct kt_error *err);
/* Checks the rows and the names that the caller has read from a file, and makes them usable. */
int kt_python_frames_check(struct kt_python_frames *frames, struct kt_error *err);
void kt_python_frames_clear(struct kt_python_frames *frames);

/* `number` is from 1 to the count of rows. */
struct kt_python_frame kt_python_frame(const struct kt_python_frames *frames, uint32_t number);

/* Returns the innermost frame of the user's own code from `number` outwards, or 0. */
static inline uint32_t kt_python_user_frame(const struct kt_python_frames *frames, uint32_t number)
{
    return number ? frames->user_frames.items[number - 1] : 0;
}

#endif
