/* Searching a trace's launches, a little at a time. A search remembers only how many launches match
 * in each block of rows, so its memory does not grow with the matches. */
#ifndef KT_UI_SEARCH_H
#define KT_UI_SEARCH_H

#include "common/store/trace_file.h"

#define KT_SLOWEST_LIMIT 1000
#define KT_SEARCH_TEXT_LIMIT 1024

struct kt_search;

/* The words of a query must all hold. Each is a part of the kernel's name, in any case; or
 * kernel:NAME as for --kernel, #ID, nth:N, stream:N, thread:N, >TIME, <TIME, is:failed or
 * is:captured. `captured` has the ids of the captured launches in order, and is copied. With
 * `slowest`, the matches are the slowest KT_SLOWEST_LIMIT, by time on the GPU. */
struct kt_search_terms {
    const char *query;
    bool slowest;
    const uint64_t *captured;
    size_t captured_count;
};

/* It borrows the trace. */
int kt_search_new(struct kt_trace *trace, const struct kt_search_terms *terms,
                  struct kt_search **out, struct kt_error *err);
void kt_search_free(struct kt_search *search); /* NULL is accepted */
bool kt_search_is_for(const struct kt_search *search, const struct kt_search_terms *terms);

/* Works until it is done, or until this time on the steady clock. */
int kt_search_advance(struct kt_search *search, uint64_t deadline, struct kt_error *err);
/* How many rows it has looked at, and how many matches it has found. */
uint64_t kt_search_progress(const struct kt_search *search);
uint64_t kt_search_count(const struct kt_search *search);
/* The rows of the matches from `first` on, which must have been found. */
int kt_search_rows(struct kt_search *search, uint64_t first, size_t count, uint64_t *rows,
                   struct kt_error *err);

#endif
