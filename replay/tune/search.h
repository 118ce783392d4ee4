/* Chooses which configuration to try next, and never one twice. */
#ifndef KT_SEARCH_H
#define KT_SEARCH_H

#include <stdio.h>
#include <sys/types.h>

#include "common/util/map.h"
#include "replay/tune/space.h"

enum kt_search_method { KT_SEARCH_ALL, KT_SEARCH_OPTUNA, KT_SEARCH_RANDOM };
extern const char *const kt_search_method_names[];

/* All zeros is closed. */
struct kt_search {
    enum kt_search_method method;
    uint64_t size, asked, dice;
    struct kt_map seen; /* by the random search */
    pid_t optimiser;
    int socket;
    FILE *answers;
};

/* Unless it is to try all, it starts Optuna, and without that it picks at random. */
int kt_search_open(struct kt_search *search, const struct kt_space *space, bool tries_all,
                   uint64_t seed, struct kt_error *err);
/* Returns 1 with a configuration, or 0 when there is none left. */
int kt_search_ask(struct kt_search *search, uint64_t *configuration, struct kt_error *err);
/* The cost is 0 for a configuration that is of no use. */
void kt_search_tell(struct kt_search *search, uint64_t configuration, double cost);
void kt_search_close(struct kt_search *search);

#endif
