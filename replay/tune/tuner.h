/* Searches a space of configurations for the fastest one that is right. */
#ifndef KT_TUNER_H
#define KT_TUNER_H

#include "replay/tune/tuning.h"

/* Fills an empty tuning. Free that also after a failure. */
int kt_tune(const struct kt_tune_request *request, struct kt_tuning *tuning, struct kt_error *err);

#endif
