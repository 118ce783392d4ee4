/* Judges a recording. Its replay is compared with the application in the final memory and in what
 * the host read back. Only after a difference, or with other code, are its launches examined one by
 * one. As with one launch, other code is blamed only for what the recorded code does not do too. */
#ifndef KT_RECORDING_VERDICT_H
#define KT_RECORDING_VERDICT_H

#include "replay/recording/swaps.h"

/* With no `build` it tests the recorded code. It fails as kt_judge() does. */
int kt_judge_recording(struct kt_player *player, const struct kt_judge_options *options,
                       const struct kt_recording_code *recorded, struct kt_code_file *build,
                       struct kt_report *report, struct kt_error *err);

#endif
