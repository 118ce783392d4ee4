/* Streams: their numbers, and whether they are recording a graph ("stream capture"). */
#ifndef KT_STREAMS_H
#define KT_STREAMS_H

#include "common/cuda/driver.h"
#include "common/util/base.h"

/* CUPTI's numbers, which Nsight Systems shows too. */
uint32_t kt_streams_id(CUcontext context, CUstream stream);
uint32_t kt_streams_device(CUcontext context, uint32_t context_id);
/* A handle that is destroyed may come back as another stream. */
void kt_streams_forget_handles(void);
/* Whether the process has used more than one stream. */
bool kt_streams_several(void);
void kt_streams_note_several(void);

bool kt_any_stream_is_capturing(void);
bool kt_stream_is_capturing(CUstream stream);

#endif
