/* Tells what a capture holds of a Triton kernel's source. */
#ifndef KT_TRITON_OUTPUT_H
#define KT_TRITON_OUTPUT_H

#include "common/format/capture.h"
#include "tools/output/json.h"

/* Prints nothing for any other kernel. With `all`, it prints the source itself too. */
void kt_triton_print(const struct kt_capture *capture, bool all);
/* Writes the member `triton`, which is null for any other kernel. */
void kt_triton_json(struct kt_json *json, const struct kt_capture *capture);

#endif
