/* A recording's options as KTRACE_* variables. That is how they reach the injected library and the
 * recorder, whether the user sets them or `ktrace run` does. */
#ifndef KT_ENVIRONMENT_H
#define KT_ENVIRONMENT_H

#include "common/config/option_table.h"

struct kt_variable_name {
    char text[32];
};
/* Returns KTRACE_NO_TIMING for --no-timing. */
struct kt_variable_name kt_option_variable(const struct kt_option *option);

/* Reads the variables, calls `warn` (which may be NULL) for each bad one, and returns whether all
 * were good. After a bad selector nothing is selected, because capturing other launches than the
 * user meant would mislead. Any other bad variable is ignored. */
bool kt_options_from_environment(struct kt_options *options, void (*warn)(const char *message));

#endif
