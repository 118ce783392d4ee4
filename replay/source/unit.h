/* A translation unit: its flags, and all of the application's own files that it includes. */
#ifndef KT_UNIT_H
#define KT_UNIT_H

#include "replay/source/origin.h"

struct kt_unit {
    struct kt_strlist compiled; /* the main file and, under -rdc, the files that it calls into */
    struct kt_flags flags;
    struct kt_strlist files;     /* every file of the unit, the compiled ones first */
    struct kt_strlist originals; /* the path from which each of `files` is read */
    struct kt_pathname root;     /* the nearest folder that holds them all */
};

/* Lists the unit's files by running nvcc's preprocessor, with its output in the folder `scratch`. A
 * header that the flags do not lead to is searched for nearby. The unit takes over the flags, and
 * leaves them empty. Call kt_unit_free() afterwards, even after a failure. */
int kt_unit_gather(struct kt_unit *unit, const struct kt_origin *origin, const char *path,
                   struct kt_flags *flags, const char *scratch, struct kt_error *err);
void kt_unit_free(struct kt_unit *unit);
/* Gives a file's path in a generated project, "src/...". A path outside the unit's root is returned
 * unchanged. */
struct kt_pathname kt_unit_project_path(const struct kt_unit *unit, const char *path);

/* Describes a compiler's failure by the first error in its log. Returns -1. */
int kt_compiler_failure(const char *log, struct kt_error *err);

#endif
