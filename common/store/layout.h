/* The names in a run's folder.
 *
 * While a recorder runs it holds an flock() on its process's journal. Until the application ends
 * it holds one on the process's folder too. */
#ifndef KT_LAYOUT_H
#define KT_LAYOUT_H

#define KT_JOB_FILE ".ktrace-job"
#define KT_TRACE_FILE "trace.h5"
#define KT_JOURNAL_FILE "journal"
#define KT_CAPTURES_FOLDER "captures"
#define KT_CHUNKS_FOLDER "chunks"

#endif
