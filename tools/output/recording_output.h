/* Writes a recording, and what its replay came to, as text and JSON. Operations are named by their
 * indexes. */
#ifndef KT_RECORDING_OUTPUT_H
#define KT_RECORDING_OUTPUT_H

#include "common/read/inspector.h"
#include "replay/engine/report.h"
#include "tools/output/json.h"

/* Prints a line such as "launch 12 (mul<bf16>), from train.py:9", without its end. */
void kt_operation_print(const struct kt_capture *recording, size_t operation);
/* Writes a launch as an object under `key`, and any other operation as null. */
void kt_operation_launch_json(struct kt_json *json, const char *key,
                              const struct kt_capture *recording, size_t operation);
/* Adds an operation's `where` to an open object. */
void kt_operation_where_json(struct kt_json *json, const struct kt_capture *recording,
                             size_t operation);

/* These are `ktrace show`. Without `all`, a long list of operations is cut. */
void kt_recording_print(const struct kt_inspector *inspector, const char *target, bool all);
void kt_recording_json(struct kt_json *json, const struct kt_inspector *inspector);

/* These are `ktrace replay`. The second adds members to an open object. */
void kt_recording_report_print(const struct kt_capture *recording, const struct kt_report *report);
void kt_recording_report_json(struct kt_json *json, const struct kt_capture *recording,
                              const struct kt_report *report);

#endif
