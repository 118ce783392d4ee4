/* Searches a trace's launches incrementally. A search stores only the number of matches in each
 * block of rows, so its memory use does not grow with the matches. */
#ifndef KT_UI_SEARCH_H
#define KT_UI_SEARCH_H

#include "tools/ui/recorded_ids.h"

#define KT_SLOWEST_LIMIT 1000
#define KT_SEARCH_TEXT_LIMIT 1024

struct kt_search;

/* A launch must match every word of the query. A word is a part of the kernel's name, in any case;
 * or kernel:NAME as for --kernel, at:PLACE as for --at, #ID, nth:N, step:N, stream:N, thread:N,
 * >TIME, <TIME, is:failed, is:captured or is:recorded. `captured` has the sorted ids of the
 * captured launches, and is copied. With `slowest`, the matches are the KT_SLOWEST_LIMIT launches
 * with the longest GPU time. */
struct kt_search_terms {
    const char *query;
    bool slowest;
    const uint64_t *captured;
    size_t captured_count;
    const struct kt_recorded_ids *recorded;
};

/* The search borrows the trace and the recorded ids. */
int kt_search_new(struct kt_trace *trace, const struct kt_search_terms *terms,
                  struct kt_search **out, struct kt_error *err);
void kt_search_free(struct kt_search *search); /* NULL is accepted */
bool kt_search_is_for(const struct kt_search *search, const struct kt_search_terms *terms);

/* Scans until the search is done, or until `deadline` on the steady clock. */
int kt_search_advance(struct kt_search *search, uint64_t deadline, struct kt_error *err);
/* These give the number of rows scanned, and the number of matches, so far. */
uint64_t kt_search_progress(const struct kt_search *search);
uint64_t kt_search_count(const struct kt_search *search);
/* Gives the rows of `count` matches, from match number `first`. They must have been found
 * already. */
int kt_search_rows(struct kt_search *search, uint64_t first, size_t count, uint64_t *rows,
                   struct kt_error *err);

#endif
