/* A parsed unit's own files as tokens, and their declarations and macros as runs of those tokens.
 */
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
    KT_PIECE_INSTANTIATION, /* `template __global__ void f<int>(int);`, for which clang has no
                               cursor */
    KT_PIECE_ALWAYS,        /* `using namespace` */
};

struct kt_piece {
    struct kt_outlined_file *file;
    unsigned first, end; /* tokens */
    CXCursor cursor;
    enum kt_piece_kind kind;
    struct kt_strlist names; /* by which code may mean it */
    bool kept;
};

struct kt_outline {
    CXTranslationUnit unit;
    KT_ARRAY(struct kt_outlined_file) files; /* as the paths were given */
    KT_ARRAY(struct kt_piece) pieces;
};

/* End it with kt_outline_free(), also after a failure. */
int kt_outline_make(struct kt_outline *outline, const struct kt_parse *parse,
                    const struct kt_strlist *paths, struct kt_error *err);
void kt_outline_free(struct kt_outline *outline);

bool kt_token_is(const struct kt_outlined_file *file, unsigned index, const char *text);

#endif
