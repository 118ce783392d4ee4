#include "replay/recording/rewinder.h"

#define WINDOW_SIZE (2 * KT_GIB)

static uint64_t size_of(const struct kt_rewinder *r, size_t operation)
{
    return kt_stash_size(r->player, kt_changes_of(&r->changes, operation));
}

/* Putting a late buffer in place cannot be undone, so a window does not reach back past that. */
static bool places_late_buffer(const struct kt_player *p, size_t operation)
{
    const struct kt_operation_row *row = &p->capture->operations.items[operation];
    for (size_t i = operation ? row[-1].buffers : 0; i < row->buffers; i++)
        if (p->index->lives[i].is_late)
            return true;
    return false;
}

static int play_window(struct kt_rewinder *r, size_t last, struct kt_error *err)
{
    struct kt_player *p = r->player;
    uint64_t size = size_of(r, r->first = last);
    while (r->first && !places_late_buffer(p, r->first) &&
           size + size_of(r, r->first - 1) <= WINDOW_SIZE)
        size += size_of(r, --r->first);
    if (kt_stash_reserve(&r->stash, size, err) < 0 || kt_player_rewind(p, err) < 0 ||
        kt_player_play(p, 0, r->first, err) < 0)
        return -1;
    r->position = 0;
    for (r->next = r->first; r->next <= last && !p->error; r->next++) {
        struct kt_chunk_changes chunks = kt_changes_of(&r->changes, r->next);
        if (kt_player_enter(p, r->next, err) < 0 ||
            kt_stash_save(&r->stash, r->position, p, chunks, err) < 0 ||
            kt_player_run(p, r->next, err) < 0)
            return -1;
        r->position += size_of(r, r->next);
    }
    return kt_player_check(p, err);
}

static int undo(struct kt_rewinder *r, struct kt_error *err)
{
    r->position -= size_of(r, --r->next);
    return kt_stash_restore(&r->stash, r->position, r->player, kt_changes_of(&r->changes, r->next),
                            err);
}

int kt_rewinder_reach_end_of(struct kt_rewinder *r, size_t operation, struct kt_error *err)
{
    if (operation < r->first || operation >= r->next)
        return play_window(r, operation, err);
    while (r->next > operation + 1)
        if (undo(r, err) < 0)
            return -1;
    return 0;
}

int kt_rewinder_reach_start_of(struct kt_rewinder *r, size_t operation, struct kt_error *err)
{
    return kt_rewinder_reach_end_of(r, operation, err) < 0 ? -1 : undo(r, err);
}

void kt_rewinder_forget(struct kt_rewinder *r)
{
    r->first = r->next = 0;
}

void kt_rewinder_free(struct kt_rewinder *r)
{
    kt_stash_free(&r->stash, r->player);
    kt_changes_free(&r->changes);
}
