/* Reads a compile_commands.json. */
#ifndef KT_DATABASE_H
#define KT_DATABASE_H

#include "replay/source/flags.h"

/* All zeros is one with no entries. */
struct kt_database {
    struct cJSON *entries;
    struct kt_pathname file;
};
int kt_database_open(struct kt_database *database, const char *path, struct kt_error *err);
/* Adds the .cu files that it has commands for. */
int kt_database_units(const struct kt_database *database, struct kt_strlist *units);
/* Adds a file's flags. Returns 1 if there is an entry for it, 0 if not, or -1. */
int kt_database_flags(const struct kt_database *database, const char *unit, struct kt_flags *flags,
                      struct kt_error *err);
void kt_database_close(struct kt_database *database);

#endif
