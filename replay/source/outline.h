/* Splits the application's files in a parsed translation unit into tokens, and groups those into
 * pieces. A piece is one top-level declaration or macro, which cut.c keeps or drops whole. */
#ifndef KT_OUTLINE_H
#define KT_OUTLINE_H

#include "replay/source/parser.h"

struct kt_token {
    unsigned start, end; /* offsets in the file */
    CXTokenKind kind;
    bool in_directive, skipped, in_piece;
};

struct kt_outlined_file {
    CXFile handle; /* NULL when clang did not read it */
    const char *text;
    size_t size;
    CXToken *raw;
    unsigned count;
    struct kt_token *tokens;
};

enum kt_piece_kind {
    KT_PIECE_PLAIN, /* a type, a variable or a macro */
    KT_PIECE_DEVICE_FUNCTION,
    KT_PIECE_HOST_FUNCTION,
    KT_PIECE_KERNEL,
    KT_PIECE_INSTANTIATION, /* an explicit instantiation, for which clang has no cursor */
    KT_PIECE_ALWAYS,        /* `using namespace`, which is always kept */
};

struct kt_piece {
    struct kt_outlined_file *file;
    unsigned first, end; /* indexes of its first token and of the one after its last */
    CXCursor cursor;
    enum kt_piece_kind kind;
    struct kt_strlist names; /* the names by which other code may refer to it */
    bool kept;
};

struct kt_outline {
    CXTranslationUnit unit;
    KT_ARRAY(struct kt_outlined_file) files; /* in the order of the paths that were given */
    KT_ARRAY(struct kt_piece) pieces;
};

/* Call kt_outline_free() afterwards, even after a failure. */
int kt_outline_make(struct kt_outline *outline, const struct kt_parse *parse,
                    const struct kt_strlist *paths, struct kt_error *err);
void kt_outline_free(struct kt_outline *outline);

bool kt_token_is(const struct kt_outlined_file *file, unsigned index, const char *text);

#endif
