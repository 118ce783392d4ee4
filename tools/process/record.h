/* Runs an application under the injected library: claims the run's folder, sets the variables that
 * load the library, and waits for the application. The options must be in the environment already,
 * which is where the library reads them. */
#ifndef KT_RECORD_H
#define KT_RECORD_H

#include "common/config/options.h"

/* `command` is the application's argv, and `program` the file to execute. Returns 0 once the
 * application has ended, however it did, and the summary of the run has been printed. */
int kt_record_program(const struct kt_options *options, const char *program, char **command,
                      int *wait_status, struct kt_error *err);
/* Does the same for the .cu file that command[0] names, which is compiled first. */
int kt_record_source(const struct kt_options *options, char **command, int *wait_status,
                     struct kt_error *err);

#endif
