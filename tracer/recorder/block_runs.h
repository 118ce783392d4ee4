/* Gives each block of <ktrace/control.h> a process's folder of its own, with a trace of the block's
 * rows, and sends the block's captures there. Outside blocks, captures go to the recorder's own run
 * if it has one. Only the thread that reads the ring calls these functions. */
#ifndef KT_BLOCK_RUNS_H
#define KT_BLOCK_RUNS_H

#include "tracer/recorder/process_folder.h"

/* Starts the writing of captures into `own`, the folder in the recorder's own run, if that is open.
 * `packing` is as for kt_captures_start(). */
int kt_block_runs_start(const struct kt_process_folder *own, bool packing, struct kt_error *err);
/* Takes the records before KT_RECORD_TRANSIENT. */
void kt_block_runs_trace(const struct kt_record *record);
/* Takes the records of kt_captures_add(), and drops them while no folder takes captures. */
void kt_block_runs_add_capture(const struct kt_record *record);
/* Carries out the request, and answers it in the channel. */
void kt_block_runs_switch(const struct kt_block_record *request);
void kt_block_runs_flush(void);
/* Completes all captures, and the trace of a block that the process has ended in. */
void kt_block_runs_finish(enum kt_ending ending, uint64_t time);

#endif
