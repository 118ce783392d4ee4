#include "common/config/options.h"

void kt_options_init(struct kt_options *options)
{
    memset(options, 0, sizeof(*options));
    options->wait = 10 * KT_SECOND;
    options->pool = 128 * KT_MIB;
}

bool kt_options_select_any(const struct kt_options *options)
{
    return options->kernel[0] || kt_options_name_part(options) || options->nth.count ||
           options->launch.count || options->count || kt_options_watch(options) ||
           kt_options_are_bulk(options) || options->record;
}

bool kt_options_name_part(const struct kt_options *options)
{
    return options->nvtx[0] || options->at.text[0] || options->step.count;
}

bool kt_options_check_everything(const struct kt_options *options)
{
    return options->check && !options->kernel[0] && !options->exclude[0] &&
           !kt_options_name_part(options) && !options->nth.count && !options->launch.count &&
           !options->every && !options->paused;
}

bool kt_options_want_context(const struct kt_options *options)
{
    return !options->no_context &&
           (!options->no_timing || options->launch_sites || kt_options_select_any(options));
}

bool kt_options_want_launch_sites(const struct kt_options *options)
{
    return options->launch_sites || kt_place_is_native(&options->at) ||
           (options->check && !options->no_context);
}

static bool watches_values(const struct kt_options *options)
{
    return options->on_nan.wanted || options->on_inf.wanted;
}

enum kt_watch kt_options_watch(const struct kt_options *options)
{
    if (options->on_fault)
        return options->checkpoint ? KT_WATCH_CHECKPOINTS : KT_WATCH_FAULTS;
    if (watches_values(options))
        return KT_WATCH_NANS;
    return options->digest ? KT_WATCH_DIGESTS : KT_WATCH_NOTHING;
}

/* A fault may be an access outside every block, so its capture keeps whole allocations. */
bool kt_options_want_blocks(const struct kt_options *options)
{
    if (options->memory == KT_SAVE_DEFAULT)
        return kt_options_watch(options) == KT_WATCH_NANS;
    return options->memory == KT_SAVE_TENSORS && !options->on_fault && !options->record;
}

bool kt_options_trace_lightly(const struct kt_options *options)
{
    return kt_options_watch(options) == KT_WATCH_CHECKPOINTS && !options->full_trace;
}

bool kt_options_want_timing(const struct kt_options *options)
{
    return !options->no_timing && !kt_options_trace_lightly(options);
}

bool kt_options_want_tensors(const struct kt_options *options)
{
    return !options->digest && !kt_options_trace_lightly(options);
}

bool kt_options_record(const struct kt_options *options)
{
    return options->record || kt_options_watch(options) == KT_WATCH_CHECKPOINTS;
}

bool kt_options_are_bulk(const struct kt_options *options)
{
    return options->all || options->distinct || options->every;
}

bool kt_options_share_chunks(const struct kt_options *options)
{
    return !kt_options_watch(options) && !options->record &&
           (kt_options_are_bulk(options) || options->budget);
}

void kt_options_select_nothing(struct kt_options *options)
{
    options->kernel[0] = options->exclude[0] = options->nvtx[0] = options->at.text[0] = '\0';
    options->nth.count = options->launch.count = options->rank.count = options->as.count = 0;
    options->step.count = 0;
    options->count = options->every = options->budget = options->checkpoint = 0;
    options->on_nan.wanted = options->on_inf.wanted = options->digest = options->record = false;
    options->full_trace = false;
    options->check = 0;
    options->all = options->distinct = options->on_fault = options->paused = options->kill = false;
}

static bool is_finite(const struct kt_list *list)
{
    return list->count && kt_list_last(list) != UINT64_MAX;
}

bool kt_options_name_last_launch(const struct kt_options *options)
{
    return is_finite(&options->launch) || is_finite(&options->nth);
}

int kt_options_check_watch(const struct kt_options *options, struct kt_error *err)
{
    if ((options->on_fault && options->digest) ||
        (watches_values(options) && (options->on_fault || options->digest)))
        return kt_fail(
            err, "--on-fault, --on-nan (with --on-inf) and --digest each need a run of their own");
    const char *recorder = options->check ? "--check" : "--record";
    if (options->record && kt_options_watch(options))
        return kt_fail(err,
                       "%s needs a run of its own, with no --on-fault, --on-nan, "
                       "--on-inf or --digest",
                       recorder);
    if (options->checkpoint && !options->on_fault)
        return kt_fail(err, "--checkpoint needs --on-fault");
    if (options->full_trace && !options->checkpoint)
        return kt_fail(err, "--full-trace needs --checkpoint; other runs have a full trace anyway");
    if (options->record && options->memory == KT_SAVE_TENSORS)
        return kt_fail(err, "%s saves whole allocations, so --memory tensors does not apply",
                       recorder);
    if (options->as.count && (!options->kernel[0] || kt_options_watch(options) != KT_WATCH_NANS))
        return kt_fail(err, "--as needs --kernel, and --on-nan or --on-inf");
    if (options->launch_sites && options->no_context)
        return kt_fail(err, "--launch-sites needs the stacks that --no-context leaves out");
    if (options->at.text[0] && options->no_context)
        return kt_fail(err, "--at needs the Python stacks that --no-context leaves out");
    if (options->no_context && (options->step.count || options->memory == KT_SAVE_TENSORS))
        return kt_fail(err, "%s needs what a framework knows, which --no-context leaves out",
                       options->step.count ? "--step" : "--memory tensors");
    return 0;
}

int kt_options_check_kill(const struct kt_options *options, struct kt_error *err)
{
    if (!options->kill || kt_options_watch(options) ||
        (options->budget && kt_options_select_any(options)))
        return 0;
    if (options->record)
        return kt_options_name_last_launch(options) || is_finite(&options->step) || options->count
                   ? 0
                   : kt_fail(err, "--kill cannot tell where the recording ends: add --step, "
                                  "--launch, --nth or --count");
    if (kt_options_are_bulk(options) && !options->nth.count && !options->launch.count &&
        !options->count)
        return kt_fail(
            err,
            "--kill cannot tell which capture of a bulk run is the last: add --count or --budget");
    if (kt_options_name_part(options) && !options->kernel[0] && !options->nth.count &&
        !options->launch.count && !options->count)
        return kt_fail(err, "--kill cannot tell which capture %s is the last: add --count",
                       options->nvtx[0]      ? "in a range"
                       : options->at.text[0] ? "at a place"
                                             : "in a step");
    if (!kt_options_select_any(options))
        return kt_fail(err, "--kill needs something to capture: add --kernel or --launch");
    uint64_t nth = kt_list_last(&options->nth), launch = kt_list_last(&options->launch);
    bool endless = (nth == UINT64_MAX || launch == UINT64_MAX) && (!nth || nth == UINT64_MAX) &&
                   (!launch || launch == UINT64_MAX);
    if (endless && !options->count)
        return kt_fail(err, "--kill cannot tell which capture of 'all' is the last: add --count");
    return 0;
}

const char *kt_query_regex(const char *query)
{
    size_t prefix = strlen(KT_REGEX_PREFIX);
    return strncasecmp(query, KT_REGEX_PREFIX, prefix) ? NULL : query + prefix;
}
