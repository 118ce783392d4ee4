#include "common/read/launch_filter.h"

#include "common/config/option_table.h"

int kt_launch_filter_set(struct kt_options *filter, const char *at, const char *step,
                         const char *nvtx, struct kt_error *err)
{
    if (at && kt_options_set(filter, kt_option_named("at"), at, err) < 0)
        return kt_error_wrap(err, "--at");
    if (step && kt_options_set(filter, kt_option_named("step"), step, err) < 0)
        return kt_error_wrap(err, "--step");
    if (nvtx && kt_options_set(filter, kt_option_named("nvtx"), nvtx, err) < 0)
        return kt_error_wrap(err, "--nvtx");
    return 0;
}

bool kt_launch_filter_passes(const struct kt_options *filter, const struct kt_where *where)
{
    return (!filter->step.count || kt_list_has(&filter->step, where->step)) &&
           (!filter->at.text[0] || kt_place_has_launch(&filter->at, where)) &&
           (!filter->nvtx[0] || kt_where_is_inside(where, filter->nvtx));
}

const char *kt_launch_filter_explain(const struct kt_options *filter, bool has_stacks)
{
    if (kt_place_is_native(&filter->at) && !has_stacks)
        return "the run was made without --launch-sites, so --at selects nothing";
    if (filter->at.text[0] && !has_stacks)
        return "the run has no Python stacks, so --at selects nothing";
    return "no such launch was made there; 'ktrace summary RUN' lists the lines and the ranges, "
           "and any modules, operators and steps";
}
