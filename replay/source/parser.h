/* Parses a kernel's source with libclang. The library is loaded on first use, so that ktrace works
 * without it. Only the targets that link clang_headers can include this file. */
#ifndef KT_PARSER_H
#define KT_PARSER_H

#include <clang-c/Index.h>

#include "common/read/declaration.h"
#include "replay/source/origin.h"

/* clang-format off */
#define KT_CLANG_FUNCTIONS(X) \
    X(annotateTokens) X(createIndex) X(Cursor_getArgument) X(Cursor_getNumArguments) \
    X(Cursor_getOffsetOfField) X(Cursor_isAnonymousRecordDecl) X(Cursor_isBitField) \
    X(Cursor_isNull) X(disposeIndex) X(disposeSourceRangeList) X(disposeString) X(disposeTokens) \
    X(disposeTranslationUnit) X(equalCursors) X(getArrayElementType) X(getArraySize) \
    X(getCanonicalCursor) X(getCanonicalType) X(getCString) X(getCursorExtent) \
    X(getCursorReferenced) X(getCursorSemanticParent) X(getCursorSpelling) \
    X(getCursorType) X(getCXXAccessSpecifier) X(getEnumDeclIntegerType) X(getExpansionLocation) \
    X(getFile) X(getFileContents) X(getLocationForOffset) X(getNullCursor) \
    X(getPointeeType) X(getRange) X(getRangeEnd) X(getRangeStart) X(getSkippedRanges) \
    X(getSpecializedCursorTemplate) X(getTokenExtent) X(getTokenKind) \
    X(getTranslationUnitCursor) X(getTypeDeclaration) X(getTypeSpelling) \
    X(isConstQualifiedType) X(isDeclaration) X(isInvalidDeclaration) X(isPODType) \
    X(parseTranslationUnit2) X(tokenize) X(Type_getSizeOf) X(Type_visitFields) X(visitChildren)
/* clang-format on */

struct kt_clang {
#define KT_MEMBER(name) __typeof__(clang_##name) *(name);
    KT_CLANG_FUNCTIONS(KT_MEMBER)
#undef KT_MEMBER
    char path[PATH_MAX];
};
extern struct kt_clang kt_clang;

/* Loads the libclang that $KTRACE_LIBCLANG names, or else the newest that the loader finds. */
int kt_clang_load(struct kt_error *err);

struct kt_parse {
    CXIndex index;
    CXTranslationUnit unit;
    CXCursor kernel; /* a null cursor if the kernel is not found */
};

/* Errors in the source are ignored, because clang is not nvcc and only declarations and names
 * matter. Without `bodies`, function bodies are skipped. Call kt_parse_close() afterwards, even
 * after a failure. */
int kt_parse_open(struct kt_parse *parse, const struct kt_origin *origin,
                  const struct kt_strlist *files, const struct kt_flags *flags, bool bodies,
                  struct kt_error *err);
void kt_parse_close(struct kt_parse *parse);

/* Disposes of a libclang string, and gives a copy that the caller frees. NULL when memory runs
 * out. */
char *kt_clang_text(CXString string);
/* Tells whether a cursor has a child of this kind, such as an attribute. */
bool kt_cursor_has(CXCursor cursor, enum CXCursorKind kind);
/* Tells whether a cursor is a namespace or an extern "C" block. */
bool kt_cursor_is_scope(CXCursor cursor);

#endif
