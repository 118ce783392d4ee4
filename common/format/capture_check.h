/* Checks every index and size in a capture's description, so that users of a capture need not. */
#ifndef KT_CAPTURE_CHECK_H
#define KT_CAPTURE_CHECK_H

#include "common/format/capture.h"

int kt_capture_check(const struct kt_capture *capture, struct kt_error *err);

#endif
