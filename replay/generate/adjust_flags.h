/* Looks for the flags that make a source compile to the recorded code, when it compiles to other
 * code. Most of nvcc's leave no record in a cubin, and show only in how two builds differ. */
#ifndef KT_ADJUST_FLAGS_H
#define KT_ADJUST_FLAGS_H

#include "replay/generate/trial_build.h"

/* Builds the candidate's chosen form with other flags. Returns whether that gave a better match. If
 * so, the candidate has those flags and that build, and otherwise it is as it was. */
bool kt_adjust_flags(struct kt_source_search *search, struct kt_source_candidate *c);

#endif
