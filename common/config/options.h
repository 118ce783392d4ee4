/* The options of a run, and what they mean together: whether anything is selected, which mode
 * they ask for, and which combinations contradict each other. option_table.h names them for the
 * command line, and environment.h reads them from the KTRACE_* variables. */
#ifndef KT_OPTIONS_H
#define KT_OPTIONS_H

#include <limits.h>

#include "common/config/place.h"
#include "common/format/schema.h"
#include "common/util/numbers.h"
#include "common/util/values.h"

#define KT_QUERY_LIMIT 16384 /* bytes of a --kernel */
#define KT_REGEX_PREFIX "regex:"

/* --on-nan or --on-inf. */
struct kt_value_check {
    bool wanted;
    enum kt_type type; /* assumed for memory whose type is not known; KT_U8 assumes none */
};

/* What --as says about the memory behind the pointer at byte `at` of an argument. */
struct kt_pointer_types {
    size_t count;
    struct kt_pointer_type {
        uint64_t argument, at;
        uint64_t bytes; /* 0 without a shape */
        enum kt_type type;
    } items[64];
};

/* What --memory says. Without it, a NaN's capture saves blocks, and any other what is reachable. */
enum kt_saved_memory { KT_SAVE_DEFAULT, KT_SAVE_REACHABLE, KT_SAVE_TENSORS, KT_SAVE_ALL };

struct kt_options {
    char out[PATH_MAX];
    char kernel[KT_QUERY_LIMIT], exclude[KT_QUERY_LIMIT];
    char nvtx[1024];
    struct kt_place at;
    struct kt_list nth, launch, rank, step;
    uint64_t count;                       /* 0: no limit */
    uint64_t every, budget, keep, shadow; /* 0: not given */
    uint64_t wait, checkpoint;            /* nanoseconds */
    uint64_t pool;                        /* bytes */
    enum kt_saved_memory memory;
    unsigned check; /* a set of enum kt_check; any of them sets `record` too */
    struct kt_value_check on_nan, on_inf;
    struct kt_pointer_types as;
    bool all, distinct, digest, on_fault, record, paused, kill, no_timing, no_stacks, no_marks,
        no_context, full_trace, launch_sites, nvrtc, force, share, share_cupti;
};

/* Sets the defaults, which trace and select nothing. */
void kt_options_init(struct kt_options *options);
bool kt_options_select_any(const struct kt_options *options);
/* Returns whether --nvtx, --at or --step confines the selection to a part of the program. */
bool kt_options_name_part(const struct kt_options *options);
/* Returns whether --check has no selector, so that it records from the first copy or memset on. */
bool kt_options_check_everything(const struct kt_options *options);
/* Returns whether launches get their Python stacks, and what frameworks know of them. */
bool kt_options_want_context(const struct kt_options *options);
/* Returns whether launches get their native stacks, which an --at in C++ source needs too. */
bool kt_options_want_launch_sites(const struct kt_options *options);
/* Returns whether captures save only the blocks that a launch reaches, where those are known. */
bool kt_options_want_blocks(const struct kt_options *options);
/* Clears every selector, and the options that make no sense without one. */
void kt_options_select_nothing(struct kt_options *options);

enum kt_watch kt_options_watch(const struct kt_options *options);
/* GPU times, tensors, the lines of waits and most operators would cost --checkpoint more than its
 * recording does, so it takes them only with --full-trace. */
bool kt_options_trace_lightly(const struct kt_options *options);
bool kt_options_want_timing(const struct kt_options *options);
bool kt_options_want_tensors(const struct kt_options *options);
/* Returns whether all work goes into a recording, as under --record and --checkpoint. */
bool kt_options_record(const struct kt_options *options);
/* Returns whether --all, --distinct or --every asks for many captures. */
bool kt_options_are_bulk(const struct kt_options *options);
/* Returns whether captures stay manifests over the run's chunk files, and are not packed. */
bool kt_options_share_chunks(const struct kt_options *options);

/* Returns whether --launch or --nth has a last number. */
bool kt_options_name_last_launch(const struct kt_options *options);

/* Fails if two modes are given, --as without a use for it, or an option that needs
 * what --no-context leaves out. */
int kt_options_check_watch(const struct kt_options *options, struct kt_error *err);
/* Fails if --kill is given but no capture can be known to be the last. */
int kt_options_check_kill(const struct kt_options *options, struct kt_error *err);

/* Returns the expression in a --kernel of the form regex:EXPR, or NULL. */
const char *kt_query_regex(const char *query);

#endif
