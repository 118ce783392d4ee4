/* Expands text as GNU make does: variables, substitution references, and the common functions on
 * words and file names. Any other function, $(shell) above all, gives KT_UNKNOWN_TEXT. The
 * environment is not read, so a stranger's Makefile cannot copy it into a project. */
#ifndef KT_MAKE_TEXT_H
#define KT_MAKE_TEXT_H

#include "replay/buildsystems/commands.h"
#include "replay/buildsystems/variables.h"

#define KT_BLANKS " \t"

struct kt_make {
    const char *folder; /* make's working directory */
    struct kt_map variables;
    struct kt_expansion_budget budget;
    int depth;
};

/* Returns text that the caller frees, or NULL once the budget or the memory has run out. */
char *kt_make_expand(struct kt_make *make, const char *text);
/* Returns the first of these characters that is outside all brackets, or NULL. */
char *kt_make_find(const char *text, const char *characters);
/* Takes the next word off a text, which it changes. Returns NULL at the end. */
char *kt_make_next_word(char **text);
/* Removes the blanks at both ends, in place. */
char *kt_make_trim(char *text);
/* Returns the start of what the pattern's % stands for in the word and gives its length, or returns
 * NULL if the word does not match. */
const char *kt_make_match(const char *pattern, const char *word, size_t *length);

#endif
