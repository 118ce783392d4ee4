/* Sends the records of captures and chunk files. The recorder would misread those after one that it
 * missed, so then none is sent. */
#ifndef KT_CAPTURE_SEND_H
#define KT_CAPTURE_SEND_H

#include "common/format/records.h"
#include "common/util/error.h"

/* The payload is `head` and then `rest`. */
int kt_capture_send(enum kt_record_type type, const void *head, size_t head_size, const void *rest,
                    size_t rest_size, struct kt_error *err);
/* For a record whose loss the next one will report. */
void kt_capture_send_record(enum kt_record_type type, const void *payload, size_t size);
/* Gives up on the recorder, and fails with that reason. */
int kt_capture_send_give_up(struct kt_error *err);
bool kt_capture_send_has_given_up(void);

#endif
