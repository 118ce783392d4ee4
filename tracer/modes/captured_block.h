/* Opens and closes a block of <ktrace/control.h>. The gate is closed meanwhile, so that each
 * capture goes whole to one folder. One thread at a time may call these, outside any driver call.
 */
#ifndef KT_CAPTURED_BLOCK_H
#define KT_CAPTURED_BLOCK_H

#include "common/format/records.h"
#include "common/util/error.h"

/* The request's folder is an absolute path. After a failure no block is open. */
int kt_captured_block_begin(const struct kt_block_record *request, bool is_recorded,
                            struct kt_error *err);
/* Waits until the block's files are complete. The block ends even if this fails. */
int kt_captured_block_end(struct kt_error *err);

#endif
