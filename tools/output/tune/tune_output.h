/* What `ktrace tune` prints and writes. */
#ifndef KT_TUNE_OUTPUT_H
#define KT_TUNE_OUTPUT_H

#include "common/util/files.h"
#include "replay/tune/tuning.h"

#define KT_TUNE_PLOT_FILE "plot.svg"
#define KT_TUNE_T4_FILE "results.t4.json"

struct kt_tune_view {
    const struct kt_tune_request *request;
    const struct kt_tuning *tuning;
    const char *command; /* from kt_tune_replay_command(), or NULL */
};

/* Returns a command that replays the winner, for the caller to free. Returns NULL if there is none,
 * as when the source has to be edited first. */
char *kt_tune_replay_command(const struct kt_tune_view *view);
/* Without `all`, only the first of the ranking and of each kind of failure are listed. */
int kt_tune_print(const struct kt_tune_view *view, bool all, struct kt_error *err);
void kt_tune_print_json(const struct kt_tune_view *view);
/* Each takes a view. */
kt_file_writer kt_tune_write_t4, kt_tune_write_plot;

/* "TILE=16 UNROLL=4" */
void kt_tune_write_configuration(FILE *out, const struct kt_space *space, uint64_t configuration);

#endif
