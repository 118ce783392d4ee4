/* A run as a timeline, in the JSON form of Trace Events that Perfetto opens. */
#ifndef KT_PERFETTO_H
#define KT_PERFETTO_H

#include "common/util/files.h"

/* `run` is its path. */
kt_file_writer kt_perfetto_write;

#endif
