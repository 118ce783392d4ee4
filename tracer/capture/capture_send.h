/* Sends the records of captures and chunk files. If one were lost, the recorder would misread those
 * after it, so after a loss no more are sent. The caller has closed the gate. */
#ifndef KT_CAPTURE_SEND_H
#define KT_CAPTURE_SEND_H

#include "common/format/records.h"
#include "common/util/error.h"

/* Sends a record whose payload is `head` followed by `rest`. */
int kt_capture_send(enum kt_record_type type, const void *head, size_t head_size, const void *rest,
                    size_t rest_size, struct kt_error *err);
/* Sends a record without reporting a loss. The next kt_capture_send() reports it. */
void kt_capture_send_record(enum kt_record_type type, const void *payload, size_t size);
/* Gives up on the recorder, and fails with that reason. */
int kt_capture_send_give_up(struct kt_error *err);
bool kt_capture_send_has_given_up(void);

#endif
