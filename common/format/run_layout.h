/* The names of the files and folders in a run.
 *
 * A recorder holds an flock() on its process's journal for as long as it runs, and one on the
 * process's folder until the application ends. Readers test the two locks to learn whether a
 * process is running, is being finished, or is over. */
#ifndef KT_RUN_LAYOUT_H
#define KT_RUN_LAYOUT_H

#define KT_JOB_FILE ".ktrace-job"
/* In the run's own folder: the program that `ktrace run` built from a .cu file. */
#define KT_PROGRAM_FILE "ktrace-program"
/* In the folder of a process. */
#define KT_TRACE_FILE "trace.h5"
#define KT_FINGERPRINTS_FILE "fingerprints.h5"
/* With --check. The recorder makes the first, and `ktrace run` replaces it with the second. */
#define KT_UNCHECKED_FILE "unchecked"
#define KT_CHECK_FILE "check.h5"
/* The rank of the `ktrace run` that started the process, if that command has one. */
#define KT_SUPERVISOR_FILE "supervisor"
#define KT_JOURNAL_FILE "journal"
#define KT_BLOCKS_FILE "journal-blocks" /* the older rows of a long trace, until it is finished */
/* With --paused. `ktrace arm` renames the first to the second, which the recorder then removes. */
#define KT_PAUSED_FILE "paused"
#define KT_ARMING_FILE "arming"
#define KT_CAPTURES_FOLDER "captures"
#define KT_RECORDINGS_FOLDER "recordings"
#define KT_CHUNKS_FOLDER "chunks"

/* In the run's own folder. It has a subfolder PID-TIME for each program that NVRTC compiled. */
#define KT_NVRTC_FOLDER "nvrtc-sources"
#define KT_NVRTC_SOURCE "source"   /* its main file and the headers that it was handed */
#define KT_NVRTC_OPTIONS "options" /* lines: the main file, the working folder, each option */
#define KT_NVRTC_KERNELS "kernels" /* lines: each mangled name, then the cubin's XXH3-64 */
#define KT_NVRTC_CHECKSUM "cubin %016" PRIx64

#endif
