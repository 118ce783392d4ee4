#include "tracer/context/python_stacks.h"

#include <stdio.h>
#include <unistd.h>

#include "common/util/system_calls.h"
#include "tracer/context/compiled_sources.h"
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

_Static_assert(sizeof(struct kt_python_stack) == sizeof(uint64_t), "a map's value is a stack");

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
    kt_tracer.locates_launches = found > 0 || kt_options_want_launch_sites(options);
    if (found > 0 && (options->launch_sites || kt_place_is_native(&options->at)))
        kt_note("this process has a Python, so its launches get lines of Python and none of C++");
}

static uint64_t to_number(struct kt_python_stack stack)
{
    uint64_t number;
    memcpy(&number, &stack, sizeof(number));
    return number;
}

static struct kt_python_stack from_number(uint64_t number)
{
    struct kt_python_stack stack;
    memcpy(&stack, &number, sizeof(stack));
    return stack;
}

/* A frame as it is sent. */
struct frame_record {
    struct kt_python_frame_record head;
    char names[FILE_ROOM + FUNCTION_ROOM];
};

/* Adds a frame, of which the record has the line and the names. Returns false if there is no room.
 */
static bool push(struct kt_python_stack *stack, struct frame_record *record, const char *end)
{
    const struct kt_place *place = &kt_tracer.options.at;
    size_t size = (size_t)(end - (char *)record);
    record->head.frame = record->head.caller = 0;
    uint64_t hash = kt_hash(record, size);
    struct kt_map_entry *entry = kt_map_find(&frames, stack->frame, hash);
    if (!entry) {
        if (kt_record_span(size) > bytes_left || frame_count == KT_PYTHON_FRAME_LIMIT ||
            !(entry = kt_map_put(&frames, stack->frame, hash)))
            return false;
        bytes_left -= kt_record_span(size);
        record->head.frame = ++frame_count;
        record->head.caller = stack->frame;
        kt_link_put(KT_RECORD_PYTHON_FRAME, record, size);
        entry->number = to_number((struct kt_python_stack){
            .frame = frame_count,
            .is_at_place =
                stack->is_at_place || kt_place_has_line(place, record->names, record->head.line) });
    }
    stack->frame = from_number(entry->number).frame;
    stack->is_at_place = from_number(entry->number).is_at_place;
    return true;
}

/* The frames that a kernel was compiled from follow the generated line that launches it. */
static bool push_frame(struct kt_python_stack *stack, const void *frame)
{
    static struct frame_record record;
    char *function = kt_python_copy_name(&python, frame, KT_CODE_FILE, record.names, FILE_ROOM);
    record.head.line = kt_python_line(&python, frame);
    if (!push(stack, &record,
              kt_python_copy_name(&python, frame, KT_CODE_NAME, function, FUNCTION_ROOM)))
        return false;
    uint32_t number = kt_compiled_sources_find(record.names, record.head.line);
    if (!number)
        return true;
    const struct kt_adapter_source *source = kt_compiled_source(number);
    stack->source = number;
    for (size_t i = 0; i < source->frame_count; i++) {
        snprintf(record.names, FILE_ROOM, "%s", source->frames[i].file);
        function = record.names + strlen(record.names) + 1;
        snprintf(function, FUNCTION_ROOM, "%s", source->frames[i].function);
        record.head.line = source->frames[i].line;
        if (!push(stack, &record, function + strlen(function) + 1))
            return false;
    }
    return true;
}

KT_RARE static struct kt_python_stack add_stack(struct kt_python_stack stack, const void *innermost,
                                                size_t depth)
{
    static const void *own[KT_PYTHON_DEPTH];
    const void *frame = innermost;
    for (size_t i = 0; i < depth; i++, frame = kt_python_caller(&python, frame))
        own[i] = frame;
    while (depth)
        if (!push_frame(&stack, own[--depth])) {
            kt_note_under_link_lock(
                "the program has more Python stacks than ktrace keeps, so launches "
                "with a new one get no line, and --at does not select them");
            return (struct kt_python_stack){ 0 };
        }
    return stack;
}

static struct kt_python_stack find_stack(struct kt_python_stack base, const void *innermost,
                                         const void *outside)
{
    uint64_t identities[1 + 2 * KT_PYTHON_DEPTH], depth = 0;
    identities[0] = base.frame;
    for (const void *frame = innermost; frame && frame != outside && depth < KT_PYTHON_DEPTH;
         frame = kt_python_caller(&python, frame))
        kt_python_identify(&python, frame, &identities[1 + 2 * depth++]);
    if (!depth)
        return base;
    uint64_t hash = kt_hash(identities, (1 + 2 * depth) * sizeof(*identities));
    kt_link_lock();
    if (stacks.count == KNOWN_STACK_LIMIT)
        kt_map_clear(&stacks);
    struct kt_map_entry *entry = kt_map_put(&stacks, hash, depth);
    if (entry && !entry->number)
        entry->number = to_number(add_stack(base, innermost, depth));
    struct kt_python_stack stack = from_number(entry ? entry->number : 0);
    kt_link_unlock();
    return stack;
}

KT_HOT struct kt_python_stack
kt_python_stacks_read(struct kt_python_stack base, const void *outside, struct kt_python_memo *memo)
{
    static __thread pid_t thread;
    if (!thread)
        thread = kt_thread_id();
    base.source = 0;
    bool is_main_thread = thread == kt_tracer.pid;
    if (!kt_python_exit_hold(&python, is_main_thread))
        return base;
    struct kt_python_memo now = { .innermost = kt_python_innermost(&python) };
    if (memo && now.innermost)
        kt_python_identify(&python, now.innermost, now.identity);
    bool is_same =
        memo && now.innermost && memcmp(memo, &now, offsetof(struct kt_python_memo, stack)) == 0;
    now.stack = is_same ? memo->stack : find_stack(base, now.innermost, outside);
    kt_python_exit_release(is_main_thread);
    if (memo)
        *memo = now;
    return now.stack;
}

const void *kt_python_stacks_innermost(void)
{
    return kt_python_innermost(&python);
}

void kt_python_stacks_set_source(const char *file, uint32_t line,
                                 const struct kt_adapter_source *source)
{
    kt_link_lock();
    kt_compiled_sources_set(file, line, source);
    kt_map_clear(&stacks);
    kt_link_unlock();
}

bool kt_python_stacks_is_running(void)
{
    return !python.is_finalizing();
}

bool kt_python_stacks_can_spare_gil(void)
{
    return kt_python_stacks_is_running() && python.holds_gil && !python.holds_gil();
}
