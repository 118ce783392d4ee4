#include "tools/ui/recorded_ids.h"

#include <stdlib.h>

#include "common/format/run_layout.h"
#include "common/store/capture_file.h"
#include "common/util/files.h"

static int add_launches(struct kt_recorded_ids *recorded, const struct kt_capture *recording,
                        struct kt_error *err)
{
    KT_EACH (row, recording->operations) {
        if (row->kind != KT_OPERATION_LAUNCH)
            continue;
        uint64_t *id = KT_PUSH(recorded->ids);
        if (!id)
            return kt_no_memory(err);
        *id = row->id;
    }
    return 0;
}

static int add_unsorted(struct kt_recorded_ids *recorded, const char *path, struct kt_error *err)
{
    struct kt_capture_file *file;
    if (kt_capture_file_open(path, &file, err) < 0)
        return -1;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    int status = kt_capture_is_recording(capture) ? add_launches(recorded, capture, err) : 0;
    kt_capture_file_close(file);
    return status;
}

/* Threads can record their launches in another order than that of the ids. */
static void finish(struct kt_recorded_ids *recorded)
{
    if (recorded->ids.count)
        qsort(recorded->ids.items, recorded->ids.count, sizeof(uint64_t), kt_by_number);
    recorded->is_read = true;
}

int kt_recorded_ids_add_file(struct kt_recorded_ids *recorded, const char *path,
                             struct kt_error *err)
{
    int status = add_unsorted(recorded, path, err);
    finish(recorded);
    return status;
}

void kt_recorded_ids_add_process(struct kt_recorded_ids *recorded,
                                 const struct kt_process_view *process)
{
    char path[PATH_MAX];
    struct kt_error err;
    KT_EACH (name, process->recordings)
        if (kt_process_recording(process, *name, path, &err) < 0 ||
            add_unsorted(recorded, path, &err) < 0)
            kt_strlist_add(&recorded->problems, err.message, sizeof(err.message));
    finish(recorded);
}

bool kt_recorded_ids_has(const struct kt_recorded_ids *recorded, uint64_t id)
{
    return recorded->ids.count &&
           bsearch(&id, recorded->ids.items, recorded->ids.count, sizeof(id), kt_by_number);
}

void kt_recorded_ids_free(struct kt_recorded_ids *recorded)
{
    free(recorded->ids.items);
    kt_strlist_free(&recorded->problems);
}
