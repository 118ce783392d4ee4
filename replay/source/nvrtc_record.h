/* What a run holds of the programs that its application gave NVRTC: see common/format/run_layout.h.
 */
#ifndef KT_NVRTC_RECORD_H
#define KT_NVRTC_RECORD_H

#include "common/read/inspector.h"
#include "replay/source/flags.h"

/* Gives the folder of the program that the kernel came from, and its main file. */
bool kt_nvrtc_find(const struct kt_inspector *inspector, struct kt_pathname *folder,
                   struct kt_pathname *unit);
/* Adds its options as nvcc's. Returns 1 or -1. */
int kt_nvrtc_flags(const char *folder, struct kt_flags *flags, struct kt_error *err);

#endif
