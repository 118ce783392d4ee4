#include "tracer/capture/capture_send.h"

#include <string.h>

#include "tracer/core/link.h"
#include "tracer/core/thread.h"

static bool given_up;

/* A recording sends several records for each launch, so this function's callees are inlined. */
KT_HOT KT_APART int kt_capture_send(enum kt_record_type type, const void *head, size_t head_size,
                                    const void *rest, size_t rest_size, struct kt_error *err)
{
    kt_link_lock();
    char *room = given_up ? NULL : kt_link_reserve(type, head_size + rest_size);
    if (room) {
        memcpy(mempcpy(room, head, head_size), rest ? rest : "", rest_size);
        kt_link_commit(head_size + rest_size);
    }
    kt_link_unlock();
    return room ? 0 : kt_capture_send_give_up(err);
}

void kt_capture_send_record(enum kt_record_type type, const void *payload, size_t size)
{
    struct kt_error ignored;
    kt_capture_send(type, payload, size, NULL, 0, &ignored);
}

KT_RARE int kt_capture_send_give_up(struct kt_error *err)
{
    given_up = true;
    return kt_fail_unavailable(err, "the recorder does not respond");
}

bool kt_capture_send_has_given_up(void)
{
    return given_up;
}
