/* A whole run as JSON, for `ktrace export`: each process with its launches and other events. */
#ifndef KT_RUN_JSON_H
#define KT_RUN_JSON_H

#include "common/util/files.h"

/* What it is given to write is the run's path. */
kt_file_writer kt_run_json_write;

#endif
