/* Copies and memsets, as rows of the trace. */
#ifndef KT_TRANSFERS_H
#define KT_TRANSFERS_H

#include "common/cuda/driver.h"
#include "common/format/schema.h"

struct kt_event_row kt_transfer_row(const CUDA_MEMCPY3D *copy);

#endif
