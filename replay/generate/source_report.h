/* Tells the user what became of the kernel's source. */
#ifndef KT_SOURCE_REPORT_H
#define KT_SOURCE_REPORT_H

#include "replay/generate/trial_build.h"

/* The project plan must have the candidate's chosen form. */
void kt_report_source(const struct kt_source_search *search, const struct kt_source_candidate *c);
/* Says why the project runs the recorded cubin, although there is this candidate. */
void kt_report_unusable(const struct kt_source_candidate *c);

#endif
