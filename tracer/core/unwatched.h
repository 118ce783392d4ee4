/* Counts the launches that should have been watched, but ran unwatched. Such a launch may have
 * written anything, so it lowers the certainty of later findings, and an all-clear must mention it.
 * Each reason becomes one KT_FINDING_UNWATCHED row, and is printed once as a note.
 *
 * The tracer itself counts collectives, the bodies of conditional nodes, unknown graphs, and all
 * that goes to kt_watch_refuse_launch(), such as graphs that cannot be stepped.
 * A mode counts only what it passes over by itself. Launches that the user's selection leaves out
 * are not counted. */
#ifndef KT_UNWATCHED_H
#define KT_UNWATCHED_H

#include <stdint.h>

/* Counts one launch. `reason` completes "was not watched: ", and should not vary from launch to
 * launch, because only the first 15 reasons are kept apart. Work that has no id of its own gives
 * that of the latest launch, and NULL for `kernel`. Any thread may call this. */
void kt_unwatched_add(uint64_t launch, const char *kernel, const char *reason);
void kt_unwatched_add_under_link_lock(uint64_t launch, const char *kernel, const char *reason);

/* Returns the count so far, with one atomic load. To learn whether any launch has run unwatched
 * since some point, keep the count at that point and compare. */
uint64_t kt_unwatched_total(void);

struct kt_unwatched {
    uint64_t launch;
    const char *reason; /* lives as long as the process; NULL if no launch ran unwatched */
};
/* Returns the latest unwatched launch. It takes the link's lock, as the next function does. */
struct kt_unwatched kt_unwatched_latest(void);

/* Sends the counts that have changed to the recorder. */
void kt_unwatched_flush(void);

#endif
