#include "tools/analysis/profile/leaks.h"

int kt_leaks_report(const struct kt_ledger *ledger, struct kt_sites *sites, const char *process,
                    struct kt_profile *profile)
{
    /* An owner and a kind of memory -> an index in its list, plus 1. */
    struct kt_map indexes = { 0 };
    int status = 0;
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&ledger->live, e));) {
        const struct kt_ledger_entry *allocation = e->pointer;
        const char *framework = kt_sites_framework(sites, allocation->stack);
        const struct kt_site *site = framework ? NULL : kt_sites_find(sites, allocation->stack);
        struct kt_leaks *list = framework ? &profile->caches : &profile->leaks;
        uint64_t owner = framework ? kt_hash(framework, strlen(framework)) : (uintptr_t)site;
        struct kt_map_entry *index = kt_map_put(&indexes, owner, allocation->memory);
        if (index && !index->number && KT_PUSH(*list))
            index->number = list->count;
        if (!index || !index->number) {
            status = -1;
            break;
        }
        struct kt_leak *leak = &list->items[index->number - 1];
        *leak = (struct kt_leak){ .process = process,
                                  .site = site,
                                  .framework = framework,
                                  .memory = allocation->memory,
                                  .count = leak->count + 1,
                                  .bytes = leak->bytes + allocation->bytes };
    }
    kt_map_clear(&indexes);
    return status;
}
