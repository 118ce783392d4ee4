/* The flags that a kernel's file was compiled with, as far as they bear on device code. */
#ifndef KT_FLAGS_H
#define KT_FLAGS_H

#include "replay/source/source_files.h"

#define KT_INCLUDE_FLAG "-I"
#define KT_PREINCLUDE_FLAG "--pre-include="

struct kt_flags {
    struct kt_strlist words; /* one for each flag and its value; paths are absolute */
    bool separate, debug;    /* -rdc and -G, which are not among the words */
    char arch[32];           /* the user's -arch, or empty */
};

/* Adds a command line's flags, whose relative paths start in `folder`. Of a build's it takes only
 * those that it knows; of the user's, all but those that choose the output. */
int kt_flags_add(struct kt_flags *flags, const struct kt_strlist *words, const char *folder,
                 bool from_user, struct kt_error *err);
/* Adds the words of a command line, as a shell would part them. */
int kt_flags_split(const char *text, struct kt_strlist *words, struct kt_error *err);
/* The path in a word that has one, or NULL. */
const char *kt_flag_path(const char *word);
void kt_flags_free(struct kt_flags *flags);

#endif
