/* Who accessed what, for people and as JSON. */
#ifndef KT_ACCESS_OUTPUT_H
#define KT_ACCESS_OUTPUT_H

#include "replay/access/tracker.h"
#include "replay/access/usage.h"
#include "tools/output/json.h"

void kt_thread_print(const char *indent, const struct kt_culprit *thread);
/* Adds members to an open object. They are null if `thread` is NULL. */
void kt_thread_json(struct kt_json *json, const struct kt_culprit *thread);

/* `rows` has one for each of the capture's tensors, and then for each buffer. */
void kt_usage_print(const struct kt_capture *capture, const struct kt_usage_row *rows);
void kt_usage_json(struct kt_json *json, const struct kt_capture *capture,
                   const struct kt_usage_row *rows);

#endif
