/* The ids of the launches that lie in recordings. They are read once and kept, because the list
 * asks about every row that it shows. */
#ifndef KT_UI_RECORDED_IDS_H
#define KT_UI_RECORDED_IDS_H

#include "common/read/run_view.h"

/* All zeros is empty. */
struct kt_recorded_ids {
    KT_ARRAY(uint64_t) ids;     /* sorted */
    struct kt_strlist problems; /* one line for each recording that could not be read */
    bool is_read;
};

/* Adds the launches of a file, if that is a recording and not the capture of one launch. */
int kt_recorded_ids_add_file(struct kt_recorded_ids *recorded, const char *path,
                             struct kt_error *err);
/* Adds those of a process. A damaged recording only adds a problem, since the trace and the other
 * recordings are still of use. */
void kt_recorded_ids_add_process(struct kt_recorded_ids *recorded,
                                 const struct kt_process_view *process);
bool kt_recorded_ids_has(const struct kt_recorded_ids *recorded, uint64_t id);
void kt_recorded_ids_free(struct kt_recorded_ids *recorded);

#endif
