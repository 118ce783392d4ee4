/* Turns call stacks into call sites. A stack's site is the innermost place that the application's
 * author can change, above the driver, CUDA's runtime and libraries, Thrust and the C++ library.
 * In a Python program that is a line of the script, unless the C++ code has a source line. */
#ifndef KT_SITES_H
#define KT_SITES_H

#include "common/store/trace_file.h"
#include "tools/analysis/profile/site.h"

struct kt_sites;

/* Holds the sites of a whole run. Stacks with the same text and callers share one site. */
struct kt_sites *kt_sites_new(void);
void kt_sites_free(struct kt_sites *sites); /* NULL is accepted */
/* Switches to the stacks of another process. The index is borrowed until the next call. */
void kt_sites_begin(struct kt_sites *sites, const struct kt_trace_index *index,
                    const char *process_folder);
/* Gives NULL for a stack that the trace does not hold. A site is valid until kt_sites_free(). */
const struct kt_site *kt_sites_find(struct kt_sites *sites, uint32_t stack);
/* Names the framework whose own code made the call, such as "PyTorch", or gives NULL. It needs none
 * of the application's files. */
const char *kt_sites_framework(const struct kt_sites *sites, uint32_t stack);
/* Lists the executables and libraries that a site needed, but that are gone or have been
 * rebuilt. */
const struct kt_strlist *kt_sites_missing(const struct kt_sites *sites);

#endif
