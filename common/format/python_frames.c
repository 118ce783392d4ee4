#include "common/format/python_frames.h"

#include <stdlib.h>

#define COMMAND_LINE "<string>" /* the file of `python -c`, and of any other text that is run */
#define MODULE_LEVEL "<module>"

/* Inductor names a file that it generates by a hash, in whichever folder its cache is. */
static bool is_from_inductor(const char *file)
{
    const char *name = basename(file);
    return name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == 52 &&
           strcmp(name + 52, ".py") == 0;
}

static bool is_users_file(const char *file)
{
    static const char *const installed[] = { "/site-packages/", "/dist-packages/", "/lib/python3",
                                             "/lib64/python3", "/ktrace/adapters/" };
    static const char *const typed[] = { "<stdin>", "<python-input-", "<ipython-input-" };
    for (size_t i = 0; i < KT_COUNT(typed); i++)
        if (kt_starts_with(file, typed[i]))
            return true;
    for (size_t i = 0; i < KT_COUNT(installed); i++)
        if (strstr(file, installed[i]))
            return false;
    return file[0] != '<' && strcmp(file, "?") != 0 && !is_from_inductor(file);
}

/* pip makes a script such as bin/pytest, which only calls into a package. */
static bool is_launcher(struct kt_python_frame frame)
{
    const char *name = basename(frame.file);
    return !frame.caller && !strchr(name, '.') && name - frame.file >= 5 &&
           kt_starts_with(name - 5, "/bin/");
}

/* Libraries run text too, such as the __init__ of a dataclass. Text is therefore the user's only if
 * it is the program itself, or a function that such a program has led to. */
static bool is_users(struct kt_python_frame frame, bool in_command_line)
{
    if (strcmp(frame.file, COMMAND_LINE) != 0)
        return is_users_file(frame.file) && !is_launcher(frame);
    return !frame.caller || (in_command_line && strcmp(frame.function, MODULE_LEVEL) != 0 &&
                             !kt_starts_with(frame.function, "__"));
}

static int find_user_frame(struct kt_python_frames *frames, struct kt_error *err)
{
    uint32_t number = (uint32_t)frames->user_frames.count + 1;
    struct kt_python_frame frame = kt_python_frame(frames, number);
    uint32_t outer = kt_python_user_frame(frames, frame.caller);
    bool in_command_line = outer && strcmp(kt_python_frame(frames, outer).file, COMMAND_LINE) == 0;
    /* multiprocessing starts its workers with a `python -c` of its own. */
    if (in_command_line && (kt_ends_with(frame.file, "/multiprocessing/spawn.py") ||
                            kt_ends_with(frame.file, "/multiprocessing/forkserver.py")))
        outer = 0;
    uint32_t *slot = KT_PUSH(frames->user_frames);
    if (!slot)
        return kt_no_memory(err);
    *slot = is_users(frame, in_command_line) ? number : outer;
    return 0;
}

bool kt_python_frames_store_name(struct kt_python_frames *frames, const char *name,
                                 uint32_t *offset)
{
    size_t size = strlen(name) + 1;
    struct kt_digest key = kt_hash_wide(name, size);
    struct kt_map_entry *entry = kt_map_put(&frames->name_offsets, key.low, key.high);
    if (entry && !entry->number && frames->names.count + size < UINT32_MAX &&
        KT_EXTEND(frames->names, size)) {
        entry->number = frames->names.count - size + 1;
        memcpy(frames->names.items + entry->number - 1, name, size);
    }
    *offset = entry ? (uint32_t)entry->number - 1 : 0;
    return entry && entry->number;
}

int kt_python_frames_add(struct kt_python_frames *frames, struct kt_python_frame frame,
                         struct kt_error *err)
{
    struct kt_python_frame_row row = { .caller = frame.caller, .line = frame.line };
    if (!kt_python_frames_store_name(frames, frame.file, &row.file) ||
        !kt_python_frames_store_name(frames, frame.function, &row.function) ||
        !KT_PUSH(frames->rows))
        return kt_no_memory(err);
    frames->rows.items[frames->rows.count - 1] = row;
    if (find_user_frame(frames, err) == 0)
        return 0;
    frames->rows.count--;
    return -1;
}

int kt_python_frames_add_record(struct kt_python_frames *frames, const void *payload, size_t size,
                                struct kt_error *err)
{
    const struct kt_python_frame_record *record = payload;
    const char *file = (const char *)(record + 1), *last = (const char *)payload + size - 1;
    if (size < sizeof(*record) + 2 || *last || file + strlen(file) == last ||
        record->frame > KT_PYTHON_FRAME_LIMIT || record->frame <= frames->rows.count ||
        record->caller >= record->frame)
        return kt_fail(err, "it is damaged: a Python frame is out of place");
    while (frames->rows.count + 1 < record->frame)
        if (kt_python_frames_add(frames, (struct kt_python_frame){ .file = "?", .function = "?" },
                                 err) < 0)
            return -1;
    return kt_python_frames_add(
        frames,
        (struct kt_python_frame){ file, file + strlen(file) + 1, record->line, record->caller },
        err);
}

int kt_python_frames_check(struct kt_python_frames *frames, struct kt_error *err)
{
    size_t size = frames->names.count;
    KT_EACH (row, frames->rows) {
        if (row->caller > frames->user_frames.count || row->file >= size || row->function >= size ||
            frames->names.items[size - 1])
            return kt_fail(err, "it is damaged: a Python frame is out of place");
        if (find_user_frame(frames, err) < 0)
            return -1;
    }
    return 0;
}

void kt_python_frames_clear(struct kt_python_frames *frames)
{
    free(frames->rows.items);
    free(frames->names.items);
    free(frames->user_frames.items);
    free(frames->scopes.items);
    kt_map_clear(&frames->name_offsets);
    *frames = (struct kt_python_frames){ 0 };
}

struct kt_python_frame kt_python_frame(const struct kt_python_frames *frames, uint32_t number)
{
    const struct kt_python_frame_row *row = &frames->rows.items[number - 1];
    return (struct kt_python_frame){ .file = frames->names.items + row->file,
                                     .function = frames->names.items + row->function,
                                     .line = row->line,
                                     .caller = row->caller };
}
