/* Reads a compilation database, compile_commands.json, to learn the flags of a source file. */
#ifndef KT_DATABASE_H
#define KT_DATABASE_H

#include "replay/source/flags.h"

#define KT_DATABASE_NAME "compile_commands.json"

/* A zeroed struct is a valid database with no entries. */
struct kt_database {
    struct cJSON *entries;
    struct kt_pathname file;
};
int kt_database_open(struct kt_database *database, const char *path, struct kt_error *err);
/* Adds to `units` every .cu file that the database has a command for. */
int kt_database_units(const struct kt_database *database, struct kt_strlist *units);
/* Adds a file's flags and sets flags->known, if the database has an entry for the file. */
int kt_database_flags(const struct kt_database *database, const char *unit, struct kt_flags *flags,
                      struct kt_error *err);
void kt_database_close(struct kt_database *database);

#endif
