/* Loads CUPTI with dlopen(). If the injected library linked to it and it were missing, the
 * driver would skip the injection in silence, and the user would never learn why there is no
 * trace. */
#ifndef KT_CUPTI_LOADER_H
#define KT_CUPTI_LOADER_H

#include <cupti.h>

#include "common/util/error.h"

/* clang-format off */
#define KT_CUPTI_FUNCTIONS(X) \
    X(cuptiActivityEnable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) \
    X(cuptiActivityRegisterCallbacks) X(cuptiActivitySetAttribute) X(cuptiEnableCallback) \
    X(cuptiGetDeviceId) X(cuptiGetResultString) X(cuptiGetStreamIdEx) X(cuptiGetVersion) \
    X(cuptiSubscribe) X(cuptiUnsubscribe) X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiGetCallbackName)
/* clang-format on */

struct kt_cupti {
#define KT_MEMBER(name) __typeof__(name) *(name);
    KT_CUPTI_FUNCTIONS(KT_MEMBER)
#undef KT_MEMBER
    const char *path;
    void *library;
    uint32_t version; /* of its API: 22 in CUDA 12.4, 26 in 12.8, and 130000 in 13.0 */
};

extern struct kt_cupti kt_cupti;

/* Fills kt_cupti, from the copy that the process already has if there is one. With kt_cu loaded, it
 * passes over other copies that are too new for the driver. */
int kt_cupti_load(struct kt_error *err);
/* Returns 0 for success, or else -1 with the call and the name of its result in `err`. */
int kt_cupti_check(CUptiResult result, const char *call, struct kt_error *err);

#define KT_CUPTI(err, function, ...)                                                               \
    kt_cupti_check(kt_cupti.function(__VA_ARGS__), #function, (err))

#endif
