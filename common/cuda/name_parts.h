/* Takes a demangled C++ name apart, minding its brackets. The text may come from a file or from a
 * person, so unbalanced brackets only make a search find nothing. */
#ifndef KT_NAME_PARTS_H
#define KT_NAME_PARTS_H

#include "common/util/base.h"

/* A piece of a name, which it borrows. */
struct kt_part {
    const char *start, *end;
};

struct kt_part kt_part_of(const char *text);
char *kt_part_copy(struct kt_part part);
bool kt_part_equal(struct kt_part a, struct kt_part b);
/* `words` are separated by spaces. Letter case does not matter. */
bool kt_part_is_one_of(struct kt_part word, const char *words);
bool kt_is_word_letter(char c);

enum kt_part_search {
    KT_FIRST,
    KT_LAST,
    KT_FIRST_IN_TYPES, /* the demangler's own text, where ">>" may be a shift: it closes with "> >"
                        */
};
/* Returns a place outside all brackets where `mark` starts, or NULL. The demangler puts round
 * brackets around a greater-than, so '<' and '>' count as brackets only outside those. */
const char *kt_part_find(struct kt_part part, const char *mark, enum kt_part_search search);

/* Takes the last component off "a::b<c>::d". */
struct kt_part kt_part_pop_component(struct kt_part *path);
/* Takes "(...)" off the end of a signature. The result is empty when there is none. */
struct kt_part kt_part_pop_parameters(struct kt_part *signature);
/* Takes the first type off the demangler's "a, b<c, d>". Returns false when there is none. */
bool kt_part_pop_item(struct kt_part *list, struct kt_part *item);
/* Returns a component without its template arguments and its ABI tag. */
struct kt_part kt_part_identifier(struct kt_part component);

#endif
