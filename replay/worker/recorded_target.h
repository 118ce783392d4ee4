/* Lets RUN:ID name a launch inside a recording. A worker cuts that launch out as a capture, which
 * is kept in the user's cache, so only the first use needs a GPU. */
#ifndef KT_RECORDED_TARGET_H
#define KT_RECORDED_TARGET_H

#include "common/read/target.h"
#include "replay/worker/supervisor.h"

/* Gives the file of the cut launch. Any other target is given back as it is. */
int kt_target_cut_out(const char *target, struct kt_target_text *resolved, struct kt_error *err);
/* Does what kt_target_groups() does, for such targets too. */
int kt_target_groups_cutting(const char *target, struct kt_groups *groups, struct kt_error *err);

/* A supervisor of one recording's file. All zeros is closed. */
struct kt_recording_supervisor {
    struct kt_groups groups;
    struct kt_supervisor *supervisor;
};
/* Close it also after a failure. */
int kt_recording_supervisor_open(struct kt_recording_supervisor *out, const char *path,
                                 enum kt_output output, bool follows_accesses,
                                 struct kt_error *err);
void kt_recording_supervisor_close(struct kt_recording_supervisor *supervisor);

#endif
