#include "tracer/context/python_stacks.h"

#include "tracer/context/python_exit.h"
#include "tracer/context/python_objects.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"

#define FRAME_BYTE_LIMIT (32 * KT_MIB)
#define KNOWN_STACK_LIMIT (1u << 17)
#define FILE_ROOM 2048
#define FUNCTION_ROOM 512
/* A map's value is a frame's number, and this bit if --at names the frame or one of its callers. */
#define AT_PLACE ((uint64_t)1 << 32)

static struct kt_python_layout python;
/* The link's lock guards the rest. `stacks` is only a cache, by a hash of all of a stack's
 * instructions. `frames` goes by the caller's number, and a hash of the file, function and line. */
static struct kt_map stacks, frames;
static uint32_t frame_count;
static uint64_t bytes_left;

void kt_python_stacks_start(void)
{
    const struct kt_options *options = &kt_tracer.options;
    struct kt_error err;
    int found = kt_python_layout_find(&python, &err);
    if (found > 0 && !kt_python_exit_start())
        found = kt_fail(&err, "this Python does not export its functions");
    if (found < 0)
        kt_note("launches get no lines of Python, because %s", err.message);
    /* --keep never drops a frame, so they get only a part of its size. */
    bytes_left = options->keep ? kt_min(options->keep / 4, FRAME_BYTE_LIMIT) : FRAME_BYTE_LIMIT;
    kt_tracer.reads_python = found > 0;
}

/* Returns the frame's value for the maps, or 0 if there is no room for it. */
static uint64_t add_frame(uint64_t caller, const void *frame)
{
    static struct {
        struct kt_python_frame_record head;
        char names[FILE_ROOM + FUNCTION_ROOM];
    } record;
    const struct kt_place *place = &kt_tracer.options.at;
    char *function = kt_python_copy_name(&python, frame, KT_CODE_FILE, record.names, FILE_ROOM);
    size_t size =
        (size_t)(kt_python_copy_name(&python, frame, KT_CODE_NAME, function, FUNCTION_ROOM) -
                 (char *)&record);
    record.head = (struct kt_python_frame_record){ .line = kt_python_line(&python, frame) };
    uint64_t hash = kt_hash(&record, size);
    struct kt_map_entry *entry = kt_map_find(&frames, caller, hash);
    if (entry)
        return entry->number;
    if (kt_record_span(size) > bytes_left || frame_count == KT_PYTHON_FRAME_LIMIT ||
        !(entry = kt_map_put(&frames, caller, hash)))
        return 0;
    bytes_left -= kt_record_span(size);
    record.head.frame = ++frame_count;
    record.head.caller = (uint32_t)caller;
    kt_link_put(KT_RECORD_PYTHON_FRAME, &record, size);
    bool is_at_place = place->text[0] && kt_place_has_line(place, record.names, record.head.line);
    return entry->number = frame_count | (is_at_place ? AT_PLACE : caller & AT_PLACE);
}

KT_RARE static uint64_t add_stack(const void *innermost)
{
    static const void *stack[KT_PYTHON_DEPTH];
    size_t depth = 0;
    uint64_t value = 0;
    for (const void *frame = innermost; frame && depth < KT_PYTHON_DEPTH;
         frame = kt_python_caller(&python, frame))
        stack[depth++] = frame;
    while (depth && (value = add_frame(value, stack[--depth])))
        continue;
    if (!value)
        kt_note_under_link_lock("the program has more Python stacks than ktrace keeps, so launches "
                                "with a new one get no line, and --at does not select them");
    return value;
}

static uint64_t find_stack(const void *innermost)
{
    uint64_t hashes[2] = { 0 }, depth = 0;
    for (const void *frame = innermost; frame && depth < KT_PYTHON_DEPTH;
         frame = kt_python_caller(&python, frame), depth++) {
        hashes[1] = kt_python_hash(&python, frame);
        hashes[0] = kt_hash(hashes, sizeof(hashes));
    }
    kt_link_lock();
    if (stacks.count == KNOWN_STACK_LIMIT)
        kt_map_clear(&stacks);
    struct kt_map_entry *entry = kt_map_put(&stacks, hashes[0], depth);
    if (entry && !entry->number)
        entry->number = add_stack(innermost);
    uint64_t value = entry ? entry->number : 0;
    kt_link_unlock();
    return value;
}

static uint64_t read_stack(const struct kt_api_call *call)
{
    if (!kt_python_exit_hold(&python, call->row.thread == (uint32_t)kt_tracer.pid))
        return 0;
    const void *innermost = kt_python_innermost(&python);
    uint64_t value = innermost ? find_stack(innermost) : 0;
    kt_python_exit_release();
    return value;
}

uint32_t kt_python_stacks_frame(const struct kt_api_call *call)
{
    return (uint32_t)read_stack(call);
}

/* This stays out of the launch path of other programs, which must be compact. */
__attribute__((noinline)) void kt_python_stacks_take(struct kt_api_call *call)
{
    uint64_t value = read_stack(call);
    call->python_frame = (uint32_t)value;
    call->is_at_place = value & AT_PLACE;
}
