/* Describes a call site by the Python stack of the call. */
#ifndef KT_PYTHON_SITE_H
#define KT_PYTHON_SITE_H

#include "common/format/python_frames.h"
#include "tools/analysis/profile/site.h"

/* Returns a new site at the innermost line of the user's own code or, failing that, at `frame`
 * itself. Returns NULL if memory runs out. */
struct kt_site *kt_python_site_new(const struct kt_python_frames *frames, uint32_t frame);
/* Adds the user's lines from `frame` outwards to the site's callers, while it has room for them. */
void kt_python_site_add_callers(struct kt_site *site, const struct kt_python_frames *frames,
                                uint32_t frame);

#endif
