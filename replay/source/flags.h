/* Collects the nvcc flags that a kernel's file was compiled with, keeping those that affect device
 * code. */
#ifndef KT_FLAGS_H
#define KT_FLAGS_H

#include "replay/source/source_files.h"

#define KT_INCLUDE_FLAG "-I"
#define KT_PREINCLUDE_FLAG "--pre-include="

struct kt_flags {
    struct kt_strlist words;    /* each word is a flag with its value; paths are absolute */
    bool separate, debug;       /* -rdc and -G, which are kept out of `words` */
    bool known;                 /* they come from the build or the user, and are not guessed */
    char arch[32];              /* the user's -arch, or empty */
    struct kt_pathname from;    /* the build's file that they were read from, or empty */
    struct kt_strlist inferred; /* those of `words` that ktrace has guessed */
};

/* Adds the flags of a command line whose relative paths start in `folder`. From a build's command
 * it takes only the flags that it knows. With `from_user` it takes all but those that choose the
 * output. */
int kt_flags_add(struct kt_flags *flags, const struct kt_strlist *words, const char *folder,
                 bool from_user, struct kt_error *err);
/* Adds the words of a command line from a build's files, which may be a stranger's. Quotes and
 * backslashes work as in a shell, but unlike kt_split_flags() it expands no variable or pattern. */
int kt_flags_split_unexpanded(const char *text, struct kt_strlist *words, struct kt_error *err);
/* Adds a flag as a guess, unless it is there. Returns 0, or -1 when memory runs out. */
int kt_flags_guess(struct kt_flags *flags, const char *word);
/* Gives the path inside an include or pre-include flag, or NULL for any other word. */
const char *kt_flag_path(const char *word);
void kt_flags_free(struct kt_flags *flags);

#endif
