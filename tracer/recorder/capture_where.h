/* Gives each capture the text that says where its launch came from. Only the ring's reader calls
 * these, so the NVTX ranges are exactly those that were open at the launch. */
#ifndef KT_CAPTURE_WHERE_H
#define KT_CAPTURE_WHERE_H

#include "common/format/capture.h"
#include "common/format/records.h"

/* Takes any record, and learns from Python frames, scopes, marks and KT_RECORD_WHERE. */
void kt_capture_where_follow(const struct kt_record *record);
/* Gives the text of the latest KT_RECORD_WHERE without its stack, and that stack's innermost frame.
 */
const char *kt_capture_where_latest(size_t *size, uint32_t *frame);
/* Returns the text of the stack that ends in a frame, or NULL. The caller frees it. */
char *kt_capture_where_stack(uint32_t frame, size_t *size);
/* Returns false if memory runs out. */
bool kt_capture_where_attach(struct kt_capture *capture);

/* Gives a place's text without its frames, which the caller frees, and its innermost frame. */
char *kt_capture_where_text(const struct kt_where_record *record, size_t *size, uint32_t *frame);

#endif
