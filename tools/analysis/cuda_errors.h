/* Names and classifies a CUresult without asking the driver, which this machine may not have. */
#ifndef KT_CUDA_ERRORS_H
#define KT_CUDA_ERRORS_H

#include "common/util/base.h"

enum kt_severity {
    KT_BENIGN,  /* success, or an answer that healthy programs get */
    KT_FAILURE, /* only this call failed */
    KT_FAULT,   /* work on the GPU failed, and every later call fails too */
};
enum kt_severity kt_status_severity(int32_t status);

struct kt_status_text {
    char text[64];
};
struct kt_status_text kt_status_text(int32_t status);

#endif
