/* Queues a mounted case's operations with the loaded code, and waits for them. */
#ifndef KT_ENGINE_LAUNCH_H
#define KT_ENGINE_LAUNCH_H

#include "replay/engine/session_state.h"

/* Gives each kernel the function attributes that it had in the application. */
int kt_launch_prepare(struct kt_session *session, struct kt_error *err);
/* Returns what the driver said of the first launch that it did not take, or CUDA_SUCCESS. */
CUresult kt_launch_queue(struct kt_session *session);
/* These do the same for one operation, with its own function or with another build of that. */
int kt_launch_prepare_one(const struct kt_session *session, size_t operation, CUfunction function,
                          struct kt_error *err);
CUresult kt_launch_queue_one(struct kt_session *session, size_t operation, CUfunction function);
/* Returns CUDA_ERROR_NOT_READY when the timeout runs out. Any error marks the session as lost. */
CUresult kt_launch_await(struct kt_session *session, uint64_t timeout);
/* Fails with the driver's reason for refusing what was queued. */
int kt_launch_refusal(const struct kt_session *session, CUresult result, struct kt_error *err);

#endif
