/* Call sites. Of a stack, that is the innermost place that the application's author can change:
 * above the driver, CUDA's runtime and libraries, Thrust and the C++ library. */
#ifndef KT_SITES_H
#define KT_SITES_H

#include "common/store/trace_file.h"

/* Any text but the first may be NULL. */
struct kt_site {
    char *text; /* all of the below, for people */
    char *function, *file, *module;
    char *through; /* the library function that was called there */
    int line;
    struct kt_strlist callers; /* the next few places up the stack, for people */
};

struct kt_sites;

/* The sites of a whole run: those with the same text and callers are one. */
struct kt_sites *kt_sites_new(void);
void kt_sites_free(struct kt_sites *sites); /* NULL is accepted */
/* Turns to the stacks of another process. The index is borrowed until the next call. */
void kt_sites_begin(struct kt_sites *sites, const struct kt_trace_index *index,
                    const char *process_folder);
/* NULL for a stack that the trace does not hold. A site lasts as long as `sites`. */
const struct kt_site *kt_sites_find(struct kt_sites *sites, uint32_t stack);
/* The files that a site needed, but that are gone or have been rebuilt. */
const struct kt_strlist *kt_sites_missing(const struct kt_sites *sites);

#endif
