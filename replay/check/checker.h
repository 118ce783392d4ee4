/* What the parts of a check share. A check replays once with every launch watched, which gives
 * suspects. Further replays then find their threads, and prove or clear them. */
#ifndef KT_CHECKER_H
#define KT_CHECKER_H

#include "common/format/check.h"
#include "replay/access/tracker.h"
#include "replay/check/owners.h"
#include "replay/recording/player.h"

#define KT_TRY_LIMIT 3

enum kt_standing {
    KT_STANDING_SUSPECTED,
    KT_STANDING_PROVEN,
    KT_STANDING_UNDECIDED, /* it is listed as unchecked, unless a replay proves it */
    KT_STANDING_CLEARED,
};

/* What the replays showed of a suspect. */
enum kt_evidence {
    KT_EVIDENCE_SEEN, /* none was needed, or none was possible */
    KT_EVIDENCE_DIFFERS,
    KT_EVIDENCE_FAULTS,
    KT_EVIDENCE_SAME,
    KT_EVIDENCE_VARIES,
};

struct kt_party {
    size_t operation; /* or KT_NEVER, for one that is only a row of the lifetimes */
    size_t lifetime;  /* or KT_NEVER */
    unsigned kind;    /* of its access */
    uint64_t culprit;
    bool was_aimed_at;
};

struct kt_race_instance {
    size_t earlier, later;
    uint64_t address, end;
};

/* The first occurrence of something that may be a bug. */
struct kt_suspect {
    enum kt_bug bug;
    enum kt_standing standing;
    enum kt_evidence evidence;
    uint64_t count, address;
    size_t counted; /* the operation of the latest occurrence */
    /* The second is the operation that made it a suspect. An overrun has no first. */
    struct kt_party parties[2];
    /* Of the address; for an overrun, the nearest that the launch was given. */
    struct kt_owner owner;

    /* A race's first, second and latest occurrence, and the one that the evidence is about. */
    struct kt_race_instance tries[KT_TRY_LIMIT];
    size_t proof;
    uint32_t timelines[2];
    bool is_early;

    /* What the operation read that was unwritten, and the part of that which it did not write. */
    struct kt_footprint unwritten, kept;
};

/* The state of run_ahead.h. */
struct kt_run_ahead {
    bool is_allowed;
    bool is_ahead;       /* the operation at hand was queued, and later ones may have run */
    size_t next;         /* the first operation that the GPU has not been given */
    struct kt_map sites; /* by a site and its grid: whether it is plain or has needed a read */
};

struct kt_checker {
    struct kt_session *session;
    struct kt_player *player; /* NULL for a capture of one launch */
    const struct kt_capture *capture;
    struct kt_tracker *tracker;
    unsigned checks;
    size_t focus;  /* only this operation's suspects count, unless it is KT_NEVER */
    size_t end;    /* no replay reaches this operation */
    size_t failed; /* the operation that faulted or hung in the first replay, or KT_NEVER */
    uint64_t timeout;

    struct kt_run_ahead ahead;
    struct kt_owners owners;
    KT_ARRAY(struct kt_suspect) suspects;
    struct kt_map sites; /* by a bug and the sites of its parties: a suspect, plus 1 */
    size_t suspect_counts[KT_BUG_OVERRUN + 1];
    struct kt_map noted;
    struct kt_check_result *result;
    bool out_of_memory;
};

/* Puts memory back as it was at the start, and patches the code. */
int kt_checker_restart(struct kt_checker *checker, struct kt_error *err);
/* Runs an operation and waits for it. A fault or a hang loses the session. */
int kt_checker_run(struct kt_checker *checker, size_t operation, struct kt_error *err);
bool kt_checker_runs_kernel(const struct kt_checker *checker, size_t operation);

/* The first reason is kept. */
void kt_checker_set_incomplete(struct kt_checker *checker, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Counts an occurrence. Returns its suspect, or NULL if it is not wanted or is counted already. A
 * new suspect has a count of 1, its operations and nothing else. The pointer lasts until the next
 * call. `earlier` may be KT_NEVER. */
struct kt_suspect *kt_checker_count(struct kt_checker *checker, enum kt_bug bug, size_t earlier,
                                    size_t later);
bool kt_checker_has_noted(const struct kt_checker *checker, const void *key, size_t operation);
/* Adds to the list of what is unchecked, once for each `key` and each site of an operation, which
 * may be KT_NEVER. */
void kt_checker_note(struct kt_checker *checker, const void *key, size_t operation,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Returns the name of the module variable at an address of the replay, and gives the offset; or
 * returns NULL. */
const char *kt_checker_variable_at(const struct kt_checker *checker, uint64_t address,
                                   uint64_t *offset);

/* Tells apart the places in the program from which operations come. It accepts KT_NEVER. */
uint64_t kt_operation_site(const struct kt_capture *capture, size_t operation);

/* "launch 7 (scale)", "the copy after launch 6" and the like. */
struct kt_operation_text {
    char text[256];
};
struct kt_operation_text kt_operation_text(const struct kt_capture *capture, size_t operation);

void kt_checker_free(struct kt_checker *checker);

#endif
