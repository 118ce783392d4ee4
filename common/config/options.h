/* The options of a recording. One table serves `ktrace run`, its help and the KTRACE_* variables.
 */
#ifndef KT_OPTIONS_H
#define KT_OPTIONS_H

#include <limits.h>

#include "common/util/base.h"
#include "common/util/error.h"
#include "common/util/values.h"

#define KT_LIST_LIMIT 1024 /* items in a list such as 3,7,10-20 */
#define KT_QUERY_LIMIT 16384
#define KT_REGEX_PREFIX "regex:"

struct kt_list {
    size_t count; /* 0 when the option was not given */
    struct {
        uint64_t first, last;
    } ranges[KT_LIST_LIMIT];
};

bool kt_list_has(const struct kt_list *list, uint64_t value);
uint64_t kt_list_last(const struct kt_list *list);

struct kt_alarm {
    bool wanted;
    enum kt_type type; /* of memory whose type is not known; KT_U8 for none */
};

/* What --as says of the memory at a pointer, which is at byte `at` of an argument. */
struct kt_pointer_types {
    size_t count;
    struct kt_pointer_type {
        uint64_t argument, at;
        uint64_t bytes; /* 0 without a shape */
        enum kt_type type;
    } items[64];
};

struct kt_options {
    char out[PATH_MAX];
    char kernel[KT_QUERY_LIMIT];
    char nvtx[1024];
    struct kt_list nth, launch, rank;
    uint64_t count;               /* 0: no limit */
    uint64_t every, budget, keep; /* 0: not given */
    uint64_t wait;                /* nanoseconds */
    uint64_t pool;                /* bytes */
    struct kt_alarm on_nan, on_inf;
    struct kt_pointer_types as;
    bool all, distinct, digest, on_fault, paused, all_memory, kill, no_timing, no_stacks, no_marks,
        nvrtc, force, share;
};

struct kt_option {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help, in [=] if it may be left out; NULL for a switch */
    const char *help;
    size_t offset;
    int (*parse)(const char *text, void *field, struct kt_error *err);
    bool selects; /* without it, other launches would be captured */
};

extern const struct kt_option kt_option_table[];
extern const size_t kt_option_count;
const struct kt_option *kt_option_named(const char *name); /* or NULL */

struct kt_variable_name {
    char text[32];
};
struct kt_variable_name kt_option_variable(const struct kt_option *option);

void kt_options_init(struct kt_options *options);
/* Leaves the option as it was on failure. The message does not name the option. */
int kt_options_set(struct kt_options *options, const struct kt_option *option, const char *text,
                   struct kt_error *err);
/* Each fails when its options contradict the others. */
int kt_options_check_watch(const struct kt_options *options, struct kt_error *err);
int kt_options_check_kill(const struct kt_options *options, struct kt_error *err);
/* Reads the variables, and calls `warn` (which may be NULL) for each bad one. A bad selector
 * selects nothing. Returns whether all were good. */
bool kt_options_from_environment(struct kt_options *options, void (*warn)(const char *message));
bool kt_options_select_any(const struct kt_options *options);
/* With any of these, selected launches are watched, and at most one is captured. */
enum kt_watch { KT_WATCH_NOTHING, KT_WATCH_FAULTS, KT_WATCH_NANS, KT_WATCH_DIGESTS };
enum kt_watch kt_options_watch(const struct kt_options *options);
bool kt_options_are_bulk(const struct kt_options *options);
/* Then captures stay manifests over the run's chunk files. */
bool kt_options_share_chunks(const struct kt_options *options);

/* The expression in a --kernel of the form regex:EXPR, or NULL. */
const char *kt_query_regex(const char *query);

/* Parsers that other commands share. */
int kt_type_parse(const char *text, size_t length, enum kt_type *type, struct kt_error *err);
int kt_parse_count(const char *text, uint64_t *value, struct kt_error *err);
int kt_parse_shape(const char *text, uint32_t shape[3], struct kt_error *err);
int kt_parse_tolerance(const char *text, double *value, struct kt_error *err);
int kt_parse_size(const char *text, uint64_t *bytes, struct kt_error *err);
int kt_parse_seconds(const char *text, uint64_t *nanoseconds, struct kt_error *err);

#endif
