/* Digests a case's memory on the GPU, so that what is right already is neither uploaded nor
 * downloaded. */
#ifndef KT_SURVEY_H
#define KT_SURVEY_H

#include "common/capture.h"
#include "common/sift.h"
#include "replay/machine.h"
#include "replay/suite/watchdog.h"

struct kt_survey {
    struct kt_surveyor surveyor; /* first, for the machine */
    struct kt_watchdog *watchdog;
    CUfunction kernel;
    struct kt_survey_tables *tables;
    struct kt_sift_arguments arguments;
    struct kt_digest poisoned; /* a whole chunk of `poison` */
    int poison;
    KT_ARRAY(bool) right; /* for each chunk of each region */
};

/* With the context current. */
int kt_survey_init(struct kt_survey *survey, struct kt_watchdog *watchdog, struct kt_error *err);

#endif
