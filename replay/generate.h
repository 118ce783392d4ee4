/* Writes a capture as a project that needs only the CUDA toolkit. */
#ifndef KT_GENERATE_H
#define KT_GENERATE_H

#include <stdio.h>

#include "replay/plan.h"

int kt_generate(const char *folder, struct kt_study *study, struct kt_error *err);

/* Writes replay.cu from its template. The plan's regions name their files. */
int kt_generate_source(FILE *out, const char *template, const struct kt_study *study,
                       const struct kt_replay *replay, struct kt_error *err);

#endif
