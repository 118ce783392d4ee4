#include "replay/check/run_ahead.h"

enum { PLAIN = 1, NEEDS_MEMORY };

static struct kt_map_entry *site_entry(struct kt_checker *c, size_t operation)
{
    const struct kt_operation_row *row = &c->capture->operations.items[operation];
    struct kt_map_entry *entry =
        kt_map_put(&c->ahead.sites, kt_operation_site(c->capture, operation),
                   kt_hash(row->grid, sizeof(row->grid)));
    c->out_of_memory |= !entry;
    return entry;
}

static bool may_queue(struct kt_checker *c, size_t operation)
{
    if (!c->ahead.is_allowed || operation == c->end ||
        kt_player_places_buffers(c->player, operation))
        return false;
    enum kt_operation_kind kind = c->capture->operations.items[operation].kind;
    if (!kt_checker_runs_kernel(c, operation))
        return kind != KT_OPERATION_UPLOAD && kind != KT_OPERATION_DOWNLOAD;
    const struct kt_map_entry *site = site_entry(c, operation);
    return site && site->number == PLAIN && !kt_tracker_is_full(c->tracker);
}

static int queue(struct kt_checker *c, size_t operation, struct kt_error *err)
{
    bool is_launch = kt_checker_runs_kernel(c, operation);
    if (kt_player_enter(c->player, operation, err) < 0)
        return -1;
    if (!kt_operation_is_work(&c->capture->operations.items[operation]))
        return 0;
    if ((is_launch && kt_tracker_watch(c->tracker, operation, err) < 0) ||
        kt_player_queue(c->player, operation, err) < 0)
        return -1;
    return is_launch ? kt_tracker_end_watch(c->tracker, operation, err) : 0;
}

static int run_alone(struct kt_checker *c, size_t operation, struct kt_error *err)
{
    bool is_launch = kt_checker_runs_kernel(c, operation);
    struct kt_map_entry *site = is_launch && c->ahead.is_allowed ? site_entry(c, operation) : NULL;
    if (site && !site->number)
        site->number = PLAIN;
    c->ahead.next = operation + 1;
    if ((is_launch && kt_tracker_watch(c->tracker, operation, err) < 0) ||
        kt_checker_run(c, operation, err) < 0)
        return -1;
    return is_launch && !kt_session_is_lost(c->session)
               ? kt_tracker_end_watch(c->tracker, operation, err)
               : 0;
}

int kt_run_ahead_to(struct kt_checker *c, size_t operation, struct kt_footprint *footprint,
                    struct kt_observed_launch *observed, struct kt_error *err)
{
    struct kt_run_ahead *a = &c->ahead;
    a->is_ahead = a->next > operation || may_queue(c, operation);
    if (!a->is_ahead && run_alone(c, operation, err) < 0)
        return -1;
    if (!a->is_ahead && kt_session_is_lost(c->session))
        return 0;
    while (a->is_ahead && may_queue(c, a->next)) {
        kt_player_keep_alive(c->player);
        if (queue(c, a->next++, err) < 0)
            return -1;
    }
    if (!kt_checker_runs_kernel(c, operation))
        return 0;
    if (c->player)
        kt_player_keep_alive(c->player);
    return kt_tracker_collect(c->tracker, operation, c->timeout, footprint, observed, err);
}

int kt_run_ahead_claim_memory(struct kt_checker *c, size_t operation, struct kt_error *err)
{
    struct kt_map_entry *site = c->ahead.is_allowed ? site_entry(c, operation) : NULL;
    if (site)
        site->number = NEEDS_MEMORY;
    return c->ahead.is_ahead ? kt_fail_unavailable(err, "the replay has run past %s",
                                                   kt_operation_text(c->capture, operation).text)
                             : 0;
}
