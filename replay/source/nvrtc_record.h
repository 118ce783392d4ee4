/* Finds a kernel's source among the NVRTC programs that a run has saved. common/format/run_layout.h
 * describes their files. */
#ifndef KT_NVRTC_RECORD_H
#define KT_NVRTC_RECORD_H

#include "common/read/inspector.h"
#include "replay/source/flags.h"

/* Gives the folder of the NVRTC program that the kernel came from, and that program's main file.
 * Returns false if no saved program has the kernel. */
bool kt_nvrtc_find(const struct kt_inspector *inspector, struct kt_pathname *folder,
                   struct kt_pathname *unit);
/* Adds that program's options, converted to nvcc's flags, and sets flags->known. */
int kt_nvrtc_flags(const char *folder, struct kt_flags *flags, struct kt_error *err);
/* Gives the working directory in which the application compiled that program. */
struct kt_pathname kt_nvrtc_working_folder(const char *folder);

#endif
