#include "tracer/context/python_objects.h"

#include "common/util/digest.h"

/* These offsets are the same in every version. */
#define OBJECT_TYPE 8
#define OBJECT_SIZE 16
#define BYTES_DATA 32
#define STRING_STATE 32

#define CODE_VERSION_AFTER_FIRST_LINE 24 /* from 3.12 on */
#define FIRST_INTERNAL_OWNER 3           /* frames with such an owner only mark an entry from C */
#define POINTER_TAGS 3 /* from 3.14 on, the low bits of a frame's reference to its code */

struct bytes {
    const uint8_t *at, *end;
};

static const void *pointer_at(const void *object, uint64_t offset)
{
    return *(const void *const *)(const void *)((const char *)object + offset);
}

static int32_t int_at(const void *object, uint64_t offset)
{
    return *(const int32_t *)(const void *)((const char *)object + offset);
}

static const void *code_of(const struct kt_python_layout *python, const void *frame)
{
    const char *tagged = pointer_at(frame, python->offsets[KT_FRAME_CODE]);
    return tagged ? tagged - ((uintptr_t)tagged & POINTER_TAGS) : NULL;
}

static const void *skip_internal(const struct kt_python_layout *python, const void *frame)
{
    for (; frame && python->minor >= 11;
         frame = pointer_at(frame, python->offsets[KT_FRAME_CALLER])) {
        if (((const uint8_t *)frame)[python->offsets[KT_FRAME_OWNER]] >= FIRST_INTERNAL_OWNER)
            continue;
        /* From 3.13 on, a frame that only checks what __init__ returned has a code of no file. */
        const void *code = code_of(python, frame);
        if (code && pointer_at(code, OBJECT_TYPE) == python->code_type &&
            int_at(code, python->offsets[KT_CODE_FIRST_LINE]))
            break;
    }
    return frame;
}

const void *kt_python_innermost(const struct kt_python_layout *python)
{
    const void *thread = python->this_thread();
    const void *frame = thread ? pointer_at(thread, python->offsets[KT_THREAD_FRAME]) : NULL;
    if (frame && (python->minor == 11 || python->minor == 12))
        frame = pointer_at(frame, python->minor == 11 ? 8 : 0);
    return skip_internal(python, frame);
}

const void *kt_python_caller(const struct kt_python_layout *python, const void *frame)
{
    return skip_internal(python, pointer_at(frame, python->offsets[KT_FRAME_CALLER]));
}

/* Returns a string's characters, of `*width` bytes each. Only an object of a subclass of str keeps
 * them elsewhere, and it reads as "?". */
static struct bytes characters_of(const struct kt_python_layout *python, const void *frame,
                                  enum kt_python_field field, size_t *width)
{
    static const uint8_t unknown[] = "?";
    const uint8_t *string = pointer_at(code_of(python, frame), python->offsets[field]);
    bool is_compact = string[STRING_STATE] & 0x20, is_ascii = string[STRING_STATE] & 0x40;
    *width = is_compact ? string[STRING_STATE] >> 2 & 7 : 1;
    if (!is_compact)
        return (struct bytes){ unknown, unknown + 1 };
    const uint8_t *start =
        string + (python->minor >= 12 ? (is_ascii ? 40 : 56) : (is_ascii ? 48 : 72));
    return (struct bytes){ start, start + (uintptr_t)pointer_at(string, OBJECT_SIZE) * *width };
}

static struct bytes line_table_of(const struct kt_python_layout *python, const void *frame)
{
    const uint8_t *table = pointer_at(code_of(python, frame), python->offsets[KT_CODE_LINE_TABLE]);
    return (struct bytes){ table + BYTES_DATA,
                           table + BYTES_DATA + (uintptr_t)pointer_at(table, OBJECT_SIZE) };
}

/* Returns the current instruction's offset in bytes, which is negative before the first. */
static int64_t instruction_of(const struct kt_python_layout *python, const void *frame)
{
    uint64_t field = python->offsets[KT_FRAME_INSTRUCTION];
    if (python->minor <= 10)
        return (int64_t)int_at(frame, field) * (python->minor == 10 ? 2 : 1);
    uintptr_t first = (uintptr_t)code_of(python, frame) + python->offsets[KT_CODE_INSTRUCTIONS];
    return (int64_t)((uintptr_t)pointer_at(frame, field) - first);
}

static uint64_t hash_contents(const struct kt_python_layout *python, const void *frame)
{
    size_t width;
    struct bytes file = characters_of(python, frame, KT_CODE_FILE, &width);
    struct bytes name = characters_of(python, frame, KT_CODE_NAME, &width);
    struct bytes table = line_table_of(python, frame);
    uint64_t parts[] = { kt_hash(file.at, (size_t)(file.end - file.at)),
                         kt_hash(name.at, (size_t)(name.end - name.at)),
                         kt_hash(table.at, (size_t)(table.end - table.at)),
                         (uint64_t)int_at(code_of(python, frame),
                                          python->offsets[KT_CODE_FIRST_LINE]) };
    return kt_hash(parts, sizeof(parts));
}

/* From 3.12 on, each new code object gets the next version number, or 0 once those have run out.
 * That spares reading its names and its table of lines, which are mostly not in the CPU's caches.
 */
void kt_python_identify(const struct kt_python_layout *python, const void *frame,
                        uint64_t identity[2])
{
    const void *code = code_of(python, frame);
    uint64_t field = python->offsets[KT_CODE_FIRST_LINE] + CODE_VERSION_AFTER_FIRST_LINE;
    uint32_t version = python->minor >= 12 ? (uint32_t)int_at(code, field) : 0;
    identity[0] = version ? (uintptr_t)code : hash_contents(python, frame);
    identity[1] = (uint64_t)version << 32 | (uint32_t)instruction_of(python, frame);
}

/* 3.9 has pairs of steps, in bytes and in lines, to the instruction at which a line starts. */
static int64_t line_in_steps(struct bytes table, int64_t line, int64_t instruction)
{
    for (; table.at + 2 <= table.end && (instruction -= table.at[0]) >= 0; table.at += 2)
        line += (int8_t)table.at[1];
    return line;
}

/* 3.10 has pairs of a length in bytes and a step in lines, which is -128 for no line. */
static int64_t line_in_spans(struct bytes table, int64_t line, int64_t instruction)
{
    for (; table.at + 2 <= table.end; table.at += 2) {
        bool has_line = (int8_t)table.at[1] != INT8_MIN;
        line += has_line ? (int8_t)table.at[1] : 0;
        if ((instruction -= table.at[0]) < 0)
            return has_line ? line : 0;
    }
    return 0;
}

/* The number has six bits to a byte, the lowest first, and its sign in its lowest bit. */
static int64_t signed_varint(struct bytes bytes)
{
    int64_t number = 0;
    for (int shift = 0; bytes.at < bytes.end && shift < 36; shift += 6) {
        number |= (int64_t)(*bytes.at & 63) << shift;
        if (!(*bytes.at++ & 64))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* From 3.11 on, each entry begins with a byte that has its highest bit set. That byte holds the
 * entry's form, and its length in instructions of two bytes. */
static int64_t line_in_locations(struct bytes table, int64_t line, int64_t instruction)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15 };
    while (table.at < table.end) {
        int head = *table.at++, form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        if (form >= SAME_LINE && form < NO_LOCATION)
            line += form < NO_COLUMNS ? form - SAME_LINE : signed_varint(table);
        if ((instruction -= 2 * (int64_t)((head & 7) + 1)) < 0)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t kt_python_line(const struct kt_python_layout *python, const void *frame)
{
    int64_t line = int_at(code_of(python, frame), python->offsets[KT_CODE_FIRST_LINE]);
    int64_t instruction = instruction_of(python, frame);
    struct bytes table = line_table_of(python, frame);
    if (instruction >= 0 && python->minor == 9)
        line = line_in_steps(table, line, instruction);
    else if (instruction >= 0)
        line = (python->minor == 10 ? line_in_spans : line_in_locations)(table, line, instruction);
    return line > 0 ? (uint32_t)line : 0;
}

/* Python holds a byte of a file's name that is not UTF-8 as one of the surrogates. */
static char *put_character(char *out, uint32_t character)
{
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (char)(character ? character : '?');
        return out + 1;
    }
    int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80U >> more | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 63));
    return out;
}

char *kt_python_copy_name(const struct kt_python_layout *python, const void *frame,
                          enum kt_python_field field, char *out, size_t size)
{
    size_t width;
    struct bytes text = characters_of(python, frame, field, &width);
    size_t fitting = (size - 1) / kt_min(width + 1, 4) * width;
    if ((size_t)(text.end - text.at) > fitting)
        text.at = text.end - fitting;
    for (; text.at < text.end; text.at += width) {
        uint32_t character = 0;
        memcpy(&character, text.at, width);
        out = put_character(out, character);
    }
    *out = '\0';
    return out + 1;
}
