/* A translation unit, with its flags and all the project's own files that it includes. */
#ifndef KT_UNIT_H
#define KT_UNIT_H

#include "replay/source/origin.h"

struct kt_unit {
    struct kt_strlist compiled; /* the unit, and under -rdc those that it calls into */
    struct kt_flags flags;
    bool flags_known;
    struct kt_strlist files;     /* the compiled ones first */
    struct kt_strlist originals; /* where each of those is read from */
    struct kt_pathname root;     /* the nearest folder that holds them all */
};

/* Runs the preprocessor, with its output in the folder `scratch`. Headers that the flags do not
 * lead to are looked for nearby. End it with kt_unit_free(), also after a failure. */
int kt_unit_gather(struct kt_unit *unit, const struct kt_origin *origin, const char *path,
                   const char *scratch, struct kt_error *err);
void kt_unit_free(struct kt_unit *unit);
/* "src/..." in a project; or the path itself if it is not the project's own. */
struct kt_pathname kt_unit_project_path(const struct kt_unit *unit, const char *path);

/* Describes a compiler's failure by the first error in its log. Returns -1. */
int kt_compiler_failure(const char *log, struct kt_error *err);

#endif
