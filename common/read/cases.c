#include "common/read/cases.h"

#include <stdlib.h>

#include "common/config/run_folder.h"

int kt_group_open(const struct kt_group *group, size_t index, struct kt_capture_file **file,
                  struct kt_error *err)
{
    struct kt_capture_file *earlier = *file;
    *file = NULL;
    int status = group->suite ? kt_capture_file_open_case(group->suite, group->first + index, false,
                                                          file, err)
                              : kt_capture_file_open(group->files.items[index], file, err);
    if (status == 0 && earlier)
        kt_capture_file_inherit(*file, earlier);
    kt_capture_file_close(earlier);
    return status;
}

int kt_group_read_outline(const struct kt_group *group, size_t index, struct kt_capture *capture,
                          struct kt_error *err)
{
    *capture = (struct kt_capture){ 0 };
    return group->suite ? kt_suite_read_case(group->suite, group->first + index, capture, err)
                        : kt_capture_read_buffers(group->files.items[index], capture, err);
}

uint64_t kt_group_id(const struct kt_group *group, size_t index)
{
    struct kt_capture_info info;
    if (!group->suite)
        return kt_run_capture_id(basename(group->files.items[index]));
    if (kt_suite_read_info(group->suite, group->first + index, &info, &(struct kt_error){ 0 }) < 0)
        return 0;
    return info.id;
}

void kt_groups_free(struct kt_groups *groups)
{
    KT_EACH (group, *groups) {
        free(group->process);
        free(group->holder);
        kt_strlist_free(&group->files);
        if (group->owns_suite)
            kt_suite_close(group->suite);
    }
    free(groups->items);
    *groups = (struct kt_groups){ 0 };
}
