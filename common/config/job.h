/* Tells which job a process belongs to, and its rank in it. Processes of one job share a run's
 * folder, and another job may not write there. */
#ifndef KT_JOB_H
#define KT_JOB_H

#include <sys/types.h>

#include "common/util/base.h"

/* `ktrace run` sets these for the processes under it. The second holds its own kt_job_rank(). */
#define KT_JOB_VARIABLE "KTRACE_JOB"
#define KT_SUPERVISED_VARIABLE "KTRACE_SUPERVISED"

struct kt_job {
    char id[40];
    /* This is "HOST TOKEN" under a launcher that may give later jobs the same id. Only processes
     * of the same host can then tell the jobs apart. Otherwise it is empty. */
    char on_host[128];
};

/* Returns this process's rank, or -1 outside torchrun, mpirun and Slurm. */
int32_t kt_job_rank(void);
/* Returns the number of ranks in the job, or -1 if the launcher does not tell it. */
int32_t kt_job_size(void);
/* Returns the same job for all processes under one `ktrace run` or one launcher or, failing
 * that, under the first process that was given CUDA_INJECTION64_PATH. */
struct kt_job kt_job_of(pid_t pid);

#endif
