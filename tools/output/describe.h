/* Writes launches and captures as text and JSON, in the forms that several commands and the web
 * UI share. */
#ifndef KT_DESCRIBE_H
#define KT_DESCRIBE_H

#include "common/format/signature.h"
#include "common/read/target.h"
#include "common/read/views.h"
#include "replay/engine/report.h"
#include "tools/analysis/traced_argument.h"
#include "tools/output/json.h"

/* Prints at most `limit` bytes of a stranger's text, without its control characters. */
void kt_print_sanitized(const char *text, size_t limit);

struct kt_shape_text {
    char text[40];
};
/* Returns "64", "64x2" or "64x2x3". */
struct kt_shape_text kt_shape_text(const uint32_t shape[3]);

/* These add members to an open object. */
void kt_describe_kernel(struct kt_json *json, const struct kt_name *name);
void kt_describe_launch(struct kt_json *json, const struct kt_process_view *process,
                        struct kt_trace *trace, const struct kt_launch_row *launch);
/* For a captured launch whose row the trace has lost. What only that row held is null. */
void kt_describe_launch_without_row(struct kt_json *json, const struct kt_process_view *process,
                                    const struct kt_name *name, const struct kt_launch_row *launch);
/* Returns how many arguments the launch's bytes hold, or -1. */
int kt_describe_traced_arguments(struct kt_json *json, struct kt_trace *trace,
                                 const struct kt_launch_row *launch, struct kt_error *err);
void kt_describe_report(struct kt_json *json, const struct kt_report *report);
/* Writes an object under `key`. */
void kt_describe_difference(struct kt_json *json, const char *key, const struct kt_difference *d,
                            const struct kt_tensor_place *place);
/* Adds members to an open object. With `values`, they hold the elements of the views in `tensors`
 * or, if there are none, of every buffer and of the framework's tensors. */
int kt_describe_capture(struct kt_json *json, const struct kt_inspector *inspector,
                        const struct kt_tensors *tensors, bool values, struct kt_error *err);

#endif
