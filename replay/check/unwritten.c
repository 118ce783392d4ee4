#include "replay/check/unwritten.h"

#include <stdlib.h>

#include "replay/check/trials.h"

/* Zeros; NaN or -1; and a large number, which a maximum does not pass over as it does a NaN. */
static const unsigned char contents[] = { 0x00, 0xff, 0x7b };

static void describe(struct kt_checker *c, struct kt_suspect *s,
                     const struct kt_footprint *footprint)
{
    struct kt_byte_set read = { 0 };
    KT_EACH (access, *footprint)
        if (access->kind & KT_ACCESS_READ)
            kt_byte_set_add_common(&read, &c->owners.unwritten, access);
    kt_byte_set_list(&read, KT_ACCESS_READ, &s->unwritten);
    KT_EACH (access, *footprint)
        if (access->kind & KT_ACCESS_WRITE)
            kt_byte_set_put(&read, access, false);
    kt_byte_set_list(&read, KT_ACCESS_READ, &s->kept);
    kt_byte_set_free(&read);
    c->out_of_memory |= s->unwritten.out_of_memory || s->kept.out_of_memory;
    s->standing = KT_STANDING_UNDECIDED;
    s->owner = kt_owners_at(&c->owners, s->address);
    s->parties[0].lifetime = s->owner.made;
}

void kt_unwritten_follow(struct kt_checker *c, size_t operation,
                         const struct kt_footprint *footprint, bool may_suspect)
{
    KT_EACH (access, *footprint) {
        uint64_t address = may_suspect && access->kind & KT_ACCESS_READ
                               ? kt_byte_set_first(&c->owners.unwritten, access)
                               : KT_NOWHERE;
        if (address == KT_NOWHERE)
            continue;
        struct kt_suspect *s = kt_checker_count(c, KT_BUG_UNINITIALISED, KT_NEVER, operation);
        if (s && s->count == 1) {
            s->address = address;
            s->parties[1].kind = access->kind;
            describe(c, s, footprint);
        }
        break;
    }
    KT_EACH (access, *footprint)
        if (access->kind & KT_ACCESS_WRITE)
            kt_byte_set_put(&c->owners.unwritten, access, false);
}

struct proof {
    struct kt_trials trials;
    size_t end;
    KT_ARRAY(struct kt_suspect *) open; /* in the order of their operations */
    struct kt_trial_outcome zeros[2], others[2];
};

/* What the operation leaves unwritten is zeroed afterwards, so that only its own reads count. */
static int run_reader(struct proof *p, struct kt_suspect *s, unsigned char content,
                      struct kt_error *err)
{
    struct kt_player *player = p->trials.player;
    size_t operation = s->parties[1].operation;
    if (kt_player_enter(player, operation, err) < 0 ||
        kt_trials_fill(&p->trials, &s->unwritten, content, err) < 0 ||
        kt_player_run(player, operation, err) < 0)
        return -1;
    return player->error ? 0 : kt_trials_fill(&p->trials, &s->kept, 0, err);
}

static void prove(struct kt_suspect *s, enum kt_evidence evidence)
{
    s->standing = KT_STANDING_PROVEN;
    s->evidence = evidence;
}

/* Clears a suspect whose operation writes the same whatever it reads there. */
static int try_alone(struct proof *p, struct kt_suspect *s, struct kt_error *err)
{
    struct kt_player *player = p->trials.player;
    bool differs = false;
    if (kt_trials_save(&p->trials, err) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(contents) && !differs; i++) {
        struct kt_trial_outcome *outcome = i ? p->others : p->zeros;
        kt_trials_begin(&p->trials, outcome);
        if (run_reader(p, s, contents[i], err) < 0 || kt_trials_end(&p->trials, outcome, err) < 0)
            return -1;
        if (player->error) {
            prove(s, KT_EVIDENCE_FAULTS);
            return 0;
        }
        differs = i && !kt_trial_outcomes_equal(p->zeros, p->others);
        if (kt_trials_restore(&p->trials, err) < 0)
            return -1;
    }
    if (!differs)
        s->standing = KT_STANDING_CLEARED;
    return differs && !kt_array_append(&p->open, sizeof(struct kt_suspect *), &s, 1)
               ? kt_no_memory(err)
               : 0;
}

/* Plays from the saved start of the first open suspect to the end. The one that is `chosen`, or all
 * for NULL, get the content, and the others zeros. */
static int play_to_end(struct proof *p, const struct kt_suspect *chosen, unsigned char content,
                       struct kt_trial_outcome *outcome, struct kt_error *err)
{
    struct kt_player *player = p->trials.player;
    size_t position = p->open.items[0]->parties[1].operation;
    if (player->error)
        return 0;
    if (kt_trials_restore(&p->trials, err) < 0)
        return -1;
    kt_trials_begin(&p->trials, outcome);
    KT_EACH (s, p->open) {
        if (kt_player_play(player, position, (*s)->parties[1].operation, err) < 0 ||
            (!player->error && run_reader(p, *s, !chosen || *s == chosen ? content : 0, err) < 0))
            return -1;
        position = (*s)->parties[1].operation + 1;
    }
    if (kt_player_play(player, position, p->end, err) < 0)
        return -1;
    return kt_trials_end(&p->trials, outcome, err);
}

static bool gains_nans(const struct proof *p)
{
    for (size_t i = 0; i < p->zeros->downloads.count; i++)
        if (kt_min(p->others[0].downloads.items[i].nans, p->others[1].downloads.items[i].nans) >
            kt_max(p->zeros[0].downloads.items[i].nans, p->zeros[1].downloads.items[i].nans))
            return true;
    return false;
}

/* In a program that varies by itself, only a new NaN is beyond doubt. */
static int try_to_end(struct proof *p, struct kt_suspect *s, bool is_steady, struct kt_error *err)
{
    const struct kt_player *player = p->trials.player;
    s->standing = KT_STANDING_CLEARED;
    for (size_t i = 1; i < KT_COUNT(contents) && s->standing != KT_STANDING_PROVEN; i++) {
        if (play_to_end(p, s, contents[i], &p->others[0], err) < 0)
            return -1;
        if (!player->error && kt_trial_downloads_equal(p->zeros, p->others))
            continue;
        if (play_to_end(p, s, contents[i], &p->others[1], err) < 0)
            return -1;
        s->standing = KT_STANDING_UNDECIDED;
        s->evidence = KT_EVIDENCE_VARIES;
        if (player->error)
            prove(s, KT_EVIDENCE_FAULTS);
        else if ((is_steady && kt_trial_downloads_equal(p->others, p->others + 1)) || gains_nans(p))
            prove(s, KT_EVIDENCE_DIFFERS);
    }
    return 0;
}

/* Mostly none of them matters, which a few replays show for all at once. */
static int try_together(struct proof *p, bool *matters, struct kt_error *err)
{
    struct kt_player *player = p->trials.player;
    if (kt_player_rewind(player, err) < 0 ||
        kt_player_play(player, 0, p->open.items[0]->parties[1].operation, err) < 0 ||
        kt_player_check(player, err) < 0 || kt_trials_save(&p->trials, err) < 0 ||
        play_to_end(p, NULL, 0, p->zeros, err) < 0 || kt_player_check(player, err) < 0)
        return -1;
    *matters = p->open.count == 1;
    for (size_t i = 1; i < KT_COUNT(contents) && !*matters; i++) {
        if (play_to_end(p, NULL, contents[i], p->others, err) < 0 ||
            kt_player_check(player, err) < 0)
            return -1;
        *matters = !kt_trial_downloads_equal(p->zeros, p->others);
    }
    return 0;
}

static int try_open(struct proof *p, struct kt_error *err)
{
    const struct kt_player *player = p->trials.player;
    bool matters;
    if (try_together(p, &matters, err) < 0 ||
        (matters &&
         (play_to_end(p, NULL, 0, p->zeros + 1, err) < 0 || kt_player_check(player, err) < 0)))
        return -1;
    bool is_steady = matters && kt_trial_outcomes_equal(p->zeros, p->zeros + 1);
    KT_EACH (s, p->open)
        if (!matters)
            (*s)->standing = KT_STANDING_CLEARED;
        else if (!player->error && try_to_end(p, *s, is_steady, err) < 0)
            return -1;
    return 0;
}

int kt_unwritten_prove(struct kt_checker *c, struct kt_error *err)
{
    struct proof p = { .trials.player = c->player, .end = c->end };
    size_t position = KT_NEVER;
    int status = 0;
    KT_EACH (s, c->suspects) {
        if (status < 0 || c->player->error || s->bug != KT_BUG_UNINITIALISED ||
            s->standing != KT_STANDING_UNDECIDED)
            continue;
        if ((position == KT_NEVER && kt_player_rewind(c->player, err) < 0) ||
            kt_player_play(c->player, position == KT_NEVER ? 0 : position, s->parties[1].operation,
                           err) < 0 ||
            kt_player_check(c->player, err) < 0 || try_alone(&p, s, err) < 0)
            status = -1;
        position = s->parties[1].operation;
    }
    if (status == 0 && p.open.count && !c->player->error)
        status = try_open(&p, err);
    kt_trial_outcomes_free(p.zeros, KT_COUNT(p.zeros));
    kt_trial_outcomes_free(p.others, KT_COUNT(p.others));
    kt_trials_free(&p.trials);
    free(p.open.items);
    return status;
}
