#include "tracer/capture/selector.h"

#include <stdlib.h>

#include "common/config/selection.h"
#include "tracer/core/link.h"
#include "tracer/core/thread.h"
#include "tracer/core/unwatched.h"
#include "tracer/core/warnings.h"

static struct kt_options selection;
static bool has_selection;
/* The generation in which the selection was made. A block leaves it alone, so that a kernel's first
 * launch does not come again after the block. */
static unsigned made_in;
static struct kt_options every_launch;

int kt_selector_replace(const struct kt_options *selectors, struct kt_error *err)
{
    if (!kt_tracer.prepared)
        return kt_fail_unavailable(
            err, "the process was not prepared for captures when it started CUDA");
    kt_link_lock();
    has_selection = selectors != NULL;
    if (selectors) {
        selection = kt_tracer.options;
        memcpy(selection.kernel, selectors->kernel, sizeof(selection.kernel));
        selection.nth = selectors->nth;
        selection.launch = selectors->launch;
        selection.every = selectors->every;
        selection.all = selectors->all;
    }
    made_in = ++kt_tracer.selection_generation;
    kt_link_unlock();
    return 0;
}

void kt_selector_set_block(bool open)
{
    every_launch.all = true;
    memcpy(every_launch.exclude, kt_tracer.options.exclude, sizeof(every_launch.exclude));
    kt_tracer.in_block = open;
    kt_tracer.selection_generation++;
}

/* A watched collective is never cached as rejected, so that each of its launches is counted. */
KT_RARE static bool matches(struct kt_kernel_name_entry *entry)
{
    const struct kt_name *name = &entry->name;
    const struct kt_options *current = kt_tracer.in_block ? &every_launch : &selection;
    bool wanted = (kt_tracer.in_block || has_selection) && kt_selection_wants_kernel(current, name);
    /* A recording has to learn of a collective that it should hold, to say that it does not. */
    if (wanted && (kt_options_record(current) || !kt_selection_skips_collective(current, name)))
        return true;
    if (wanted && kt_options_watch(&selection) != KT_WATCH_NOTHING) {
        kt_unwatched_add_under_link_lock(kt_link_last_launch_id(), name->bare,
                                         "collectives are watched only when --kernel names them");
        return false;
    }
    if (wanted)
        kt_warn_under_link_lock(
            "collectives such as %.200s are captured only when --kernel names them", name->bare);
    entry->rejected_in = kt_tracer.selection_generation;
    return false;
}

bool kt_selector_wants_kernel(struct kt_kernel_name_entry *entry)
{
    unsigned generation = kt_tracer.selection_generation;
    if (entry->rejected_in == generation)
        return false;
    if (entry->wanted_in == generation)
        return true;
    if (!matches(entry))
        return false;
    entry->wanted_in = generation;
    return true;
}

bool kt_selector_wants_launch(const struct kt_launch *launch)
{
    struct kt_kernel_name_entry *entry = launch->kernel->name_entry;
    bool first = entry->offered_in != made_in;
    entry->offered_in = made_in;
    return kt_selection_wants_launch(&selection, launch->id, launch->nth, first);
}

bool kt_selector_names_kernels(void)
{
    return has_selection && selection.kernel[0];
}

static void check_past(const struct kt_kernel_name_entry *entry, void *opaque)
{
    bool *past = opaque;
    if (entry->offered_in == made_in &&
        !kt_selection_is_past(&selection, kt_link_last_launch_id(), entry->launches))
        *past = false;
}

bool kt_selector_is_past(void)
{
    bool past = true;
    kt_kernels_each_name(check_past, &past);
    return past;
}

struct tallies {
    struct kt_kernel_tally *items;
    size_t count, capacity;
};

static void add_tally(const struct kt_kernel_name_entry *entry, void *opaque)
{
    struct tallies *tallies = opaque;
    struct kt_kernel_tally *tally = entry->launches ? KT_PUSH(*tallies) : NULL;
    if (tally)
        *tally = (struct kt_kernel_tally){ .name = &entry->name, .launches = entry->launches };
}

void kt_selector_warn(uint64_t captures, bool found, bool checked)
{
    struct tallies tallies = { 0 };
    kt_kernels_each_name(add_tally, &tallies);
    kt_link_lock();
    if (has_selection)
        kt_selection_warn(&selection, tallies.items, tallies.count, captures, found, checked, "");
    kt_link_unlock();
    free(tallies.items);
}
