#include "tracer/trace/subscription.h"

#include <dlfcn.h>
#include <string.h>

#include "common/util/base.h"
#include "tracer/core/newer_calls.h"
#include "tracer/core/warnings.h"

/* CUPTI 13.0 has cuptiSubscribe_v2() too, but none of the others. */
static struct {
    CUptiResult (*subscribe)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *,
                             struct kt_subscriber_params *);
    CUptiResult (*enable)(CUpti_SubscriberHandle, CUpti_ActivityKind, void *);
    CUptiResult (*set_attribute)(CUpti_SubscriberHandle, CUpti_ActivityAttribute, size_t *, void *);
    CUptiResult (*next_record)(CUpti_SubscriberHandle, uint8_t *, size_t, CUpti_Activity **);
    CUptiResult (*register_callbacks)(CUpti_SubscriberHandle,
                                      void (*)(uint8_t **, size_t *, size_t *, void *),
                                      void (*)(uint8_t *, size_t, size_t, void *));
    CUptiResult (*get_timestamp)(CUpti_SubscriberHandle, uint64_t *);
} v2;

static CUpti_SubscriberHandle subscriber;
static bool is_shared;
static CUpti_BuffersCallbackRequestFunc give_buffer;
static CUpti_BuffersCallbackCompleteFunc take_buffer;

static bool find(void *member, const char *name)
{
    void *function = dlsym(kt_cupti.library, name);
    memcpy(member, &function, sizeof(function));
    return function;
}

static bool share(CUpti_CallbackFunc callback)
{
    struct kt_subscriber_params parameters = { .size = sizeof(parameters),
                                               .name = "ktrace",
                                               .allows_others = 1 };
    is_shared = find(&v2.subscribe, "cuptiSubscribe_v2") &&
                find(&v2.enable, "cuptiActivityEnable_v2") &&
                find(&v2.set_attribute, "cuptiActivitySetAttribute_v2") &&
                find(&v2.next_record, "cuptiActivityGetNextRecord_v2") &&
                find(&v2.register_callbacks, "cuptiActivityRegisterCallbacks_v2") &&
                find(&v2.get_timestamp, "cuptiGetTimestamp_v2") &&
                kt_cupti.version >= KT_FIRST_SHARED_CUPTI &&
                v2.subscribe(&subscriber, callback, NULL, &parameters) == CUPTI_SUCCESS;
    return is_shared;
}

int kt_subscription_begin(CUpti_CallbackFunc callback, bool prefers_sharing, struct kt_error *err)
{
    if (prefers_sharing && share(callback))
        return 0;
    CUptiResult result = kt_cupti.cuptiSubscribe(&subscriber, callback, NULL);
    if (result == CUPTI_SUCCESS && prefers_sharing)
        kt_warn("CUPTI is not shared, because that takes CUPTI 13.3 and driver 610 or later");
    if (result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return kt_cupti_check(result, "cuptiSubscribe", err);
    if (!share(callback))
        return kt_fail_unavailable(err,
                                   "another tool holds CUPTI and does not share it: a profiler "
                                   "(torch.profiler, Nsight), cuda-gdb or compute-sanitizer");
    kt_note("another tool came first, and shares CUPTI with ktrace");
    return 0;
}

void kt_subscription_end(void)
{
    kt_cupti.cuptiUnsubscribe(subscriber);
}

CUptiResult kt_subscription_enable_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return kt_cupti.cuptiEnableCallback(1, subscriber, domain, id);
}

CUptiResult kt_subscription_enable_activity(CUpti_ActivityKind kind)
{
    return is_shared ? v2.enable(subscriber, kind, NULL) : kt_cupti.cuptiActivityEnable(kind);
}

void kt_subscription_set_flag(CUpti_ActivityAttribute attribute, uint8_t value)
{
    size_t size = sizeof(value);
    if (is_shared)
        v2.set_attribute(subscriber, attribute, &size, &value);
    else
        kt_cupti.cuptiActivitySetAttribute(attribute, &size, &value);
}

CUptiResult kt_subscription_next_record(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    return is_shared ? v2.next_record(subscriber, buffer, size, record)
                     : kt_cupti.cuptiActivityGetNextRecord(buffer, size, record);
}

static void give_v2(uint8_t **buffer, size_t *size, size_t *record_limit, void *information)
{
    (void)information;
    give_buffer(buffer, size, record_limit);
}

static void take_v2(uint8_t *buffer, size_t size, size_t used, void *information)
{
    (void)information;
    take_buffer(NULL, 0, buffer, size, used);
}

/* The first versions that can be shared have one clock for all subscribers, which is usually the
 * right one already. What counts is therefore the time that CUPTI tells afterwards. */
static int set_shared_clock(struct kt_error *err)
{
    CUpti_TimestampCallbackFunc clock = kt_wall_clock;
    uint64_t before = kt_wall_clock(), told = 0;
    v2.set_attribute(subscriber, (CUpti_ActivityAttribute)KT_TIMESTAMP_CALLBACK_ATTRIBUTE,
                     &(size_t){ sizeof(clock) }, &clock);
    if (kt_cupti_check(v2.get_timestamp(subscriber, &told), "cuptiGetTimestamp_v2", err) < 0)
        return -1;
    if (told + KT_SECOND < before || told > kt_wall_clock() + KT_SECOND)
        return kt_fail_unavailable(err, "the shared CUPTI keeps to another clock than ktrace's");
    return 0;
}

int kt_subscription_register_buffers(CUpti_BuffersCallbackRequestFunc give,
                                     CUpti_BuffersCallbackCompleteFunc take, struct kt_error *err)
{
    if (!is_shared)
        return KT_CUPTI(err, cuptiActivityRegisterTimestampCallback, kt_wall_clock) < 0
                   ? -1
                   : KT_CUPTI(err, cuptiActivityRegisterCallbacks, give, take);
    give_buffer = give;
    take_buffer = take;
    if (set_shared_clock(err) < 0)
        return -1;
    return kt_cupti_check(v2.register_callbacks(subscriber, give_v2, take_v2),
                          "cuptiActivityRegisterCallbacks_v2", err);
}
