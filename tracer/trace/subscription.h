/* ktrace's subscription to CUPTI. From CUPTI 13.3 and driver 610 on, several tools can subscribe if
 * all of them allow it, and each must then use the _v2 form of the activity calls. A tool that
 * knows only the first form, such as torch.profiler, gets no records from a shared CUPTI. ktrace
 * therefore shares only when it is told to, or when another tool came first. */
#ifndef KT_SUBSCRIPTION_H
#define KT_SUBSCRIPTION_H

#include <stdbool.h>

#include "common/cuda/cupti_loader.h"

int kt_subscription_begin(CUpti_CallbackFunc callback, bool prefers_sharing, struct kt_error *err);
void kt_subscription_end(void);

/* The rest do what CUPTI's functions of like names do, in the form that the subscription needs. */
CUptiResult kt_subscription_enable_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id);
CUptiResult kt_subscription_enable_activity(CUpti_ActivityKind kind);
void kt_subscription_set_flag(CUpti_ActivityAttribute attribute, uint8_t value);
CUptiResult kt_subscription_next_record(uint8_t *buffer, size_t size, CUpti_Activity **record);
/* Registers the callbacks for buffers, and makes the records' times those of the wall clock. */
int kt_subscription_register_buffers(CUpti_BuffersCallbackRequestFunc give,
                                     CUpti_BuffersCallbackCompleteFunc take, struct kt_error *err);

#endif
