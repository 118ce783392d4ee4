/* Groups the memory that a process never freed: a framework's cache by framework, and the rest by
 * call site. */
#ifndef KT_LEAKS_H
#define KT_LEAKS_H

#include "tools/analysis/profile/figures.h"
#include "tools/analysis/profile/ledger.h"

/* Adds the ledger's live allocations to the profile's `leaks` and `caches`. Fails only when memory
 * runs out. */
int kt_leaks_report(const struct kt_ledger *ledger, struct kt_sites *sites, const char *process,
                    struct kt_profile *profile);

#endif
