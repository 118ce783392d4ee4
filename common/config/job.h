/* Which job a process belongs to, and its rank in it. */
#ifndef KT_JOB_H
#define KT_JOB_H

#include <sys/types.h>

#include "common/util/base.h"

/* `ktrace run` sets these for the processes under it. */
#define KT_JOB_VARIABLE "KTRACE_JOB"
#define KT_SUPERVISED_VARIABLE "KTRACE_SUPERVISED"

struct kt_job {
    char id[40];
    /* "HOST TOKEN", where later jobs may get the same id and only this host can tell them apart. */
    char on_host[128];
};

/* -1 outside torchrun, mpirun and Slurm. */
int32_t kt_job_rank(void);
/* The same for all processes of one job: those of one `ktrace run` or one launcher's job or,
 * failing that, those under the first process that was given the injection variable. */
struct kt_job kt_job_of(pid_t pid);

#endif
