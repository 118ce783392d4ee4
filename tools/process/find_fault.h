/* After a run with --checkpoint, replays the recording that a fault left, and cuts the launch that
 * faults there out as a capture. */
#ifndef KT_FIND_FAULT_H
#define KT_FIND_FAULT_H

/* Does so for each process of this rank, and logs what came of it. */
void kt_find_faults(const char *run);

#endif
