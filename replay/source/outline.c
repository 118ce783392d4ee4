#include "replay/source/outline.h"

#include <stdlib.h>

struct outliner {
    struct kt_outline *outline;
    bool failed;
};

/* Gives a location's offset in its file. A location inside a macro gives that of the macro's
 * use. */
static unsigned offset_in_file(CXSourceLocation location, CXFile *file)
{
    unsigned offset;
    kt_clang.getExpansionLocation(location, file, NULL, NULL, &offset);
    return offset;
}

bool kt_token_is(const struct kt_outlined_file *file, unsigned index, const char *text)
{
    const struct kt_token *token = &file->tokens[kt_min(index, file->count)];
    return index < file->count && token->end - token->start == strlen(text) &&
           memcmp(file->text + token->start, text, strlen(text)) == 0;
}

/* Gives the index of the first token that starts at or after an offset. */
static unsigned token_at(const struct kt_outlined_file *file, unsigned offset)
{
    unsigned low = 0, high = file->count;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (file->tokens[middle].start < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool starts_line(const struct kt_outlined_file *file, unsigned index)
{
    for (unsigned at = index ? file->tokens[index - 1].end : 0; at < file->tokens[index].start;
         at++)
        if (file->text[at] == '\\')
            at += file->text[at + 1] == '\r' ? 2 : 1;
        else if (file->text[at] == '\n')
            return true;
    return index == 0;
}

static int read_tokens(CXTranslationUnit unit, struct kt_outlined_file *file)
{
    kt_clang.tokenize(
        unit,
        kt_clang.getRange(kt_clang.getLocationForOffset(unit, file->handle, 0),
                          kt_clang.getLocationForOffset(unit, file->handle, (unsigned)file->size)),
        &file->raw, &file->count);
    if (!(file->tokens = calloc(file->count + 1, sizeof(*file->tokens))))
        return -1;
    for (unsigned i = 0; i < file->count; i++) {
        CXSourceRange extent = kt_clang.getTokenExtent(unit, file->raw[i]);
        struct kt_token *token = &file->tokens[i];
        token->start = offset_in_file(kt_clang.getRangeStart(extent), NULL);
        token->end = offset_in_file(kt_clang.getRangeEnd(extent), NULL);
        token->kind = kt_clang.getTokenKind(file->raw[i]);
        token->in_directive =
            starts_line(file, i) ? kt_token_is(file, i, "#") : token[-1].in_directive;
    }
    CXSourceRangeList *skipped = kt_clang.getSkippedRanges(unit, file->handle);
    for (unsigned r = 0; r < skipped->count; r++)
        for (unsigned i = token_at(
                          file, offset_in_file(kt_clang.getRangeStart(skipped->ranges[r]), NULL)),
                      end = token_at(
                          file, offset_in_file(kt_clang.getRangeEnd(skipped->ranges[r]), NULL));
             i < end; i++)
            file->tokens[i].skipped = true;
    kt_clang.disposeSourceRangeList(skipped);
    return 0;
}

static bool is_function(CXCursor cursor)
{
    return cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_FunctionTemplate ||
           cursor.kind == CXCursor_CXXMethod || cursor.kind == CXCursor_Constructor ||
           cursor.kind == CXCursor_Destructor || cursor.kind == CXCursor_ConversionFunction;
}

static enum kt_piece_kind kind_of(CXCursor cursor)
{
    if (!is_function(cursor))
        return cursor.kind == CXCursor_UsingDirective ? KT_PIECE_ALWAYS : KT_PIECE_PLAIN;
    return kt_cursor_has(cursor, CXCursor_CUDAGlobalAttr)   ? KT_PIECE_KERNEL
           : kt_cursor_has(cursor, CXCursor_CUDADeviceAttr) ? KT_PIECE_DEVICE_FUNCTION
                                                            : KT_PIECE_HOST_FUNCTION;
}

static bool add_name(struct kt_piece *piece, CXCursor cursor)
{
    char *name = kt_clang_text(kt_clang.getCursorSpelling(cursor));
    bool added = name && (!*name || kt_strlist_add(&piece->names, name, SIZE_MAX) >= 0);
    free(name);
    return added;
}

/* Code refers to an enum through its constants, and to an operator through the types of its
 * operands, so those count as names of the piece too. */
static enum CXChildVisitResult add_other_names(CXCursor cursor, CXCursor parent, CXClientData piece)
{
    bool type = parent.kind == CXCursor_ParmDecl &&
                (cursor.kind == CXCursor_TypeRef || cursor.kind == CXCursor_TemplateRef);
    CXCursor named = type ? kt_clang.getCursorReferenced(cursor) : cursor;
    if ((cursor.kind == CXCursor_EnumConstantDecl ||
         (type && named.kind != CXCursor_TemplateTypeParameter)) &&
        !add_name(piece, named))
        return CXChildVisit_Break;
    return cursor.kind == CXCursor_ParmDecl ? CXChildVisit_Recurse : CXChildVisit_Continue;
}

static bool name_piece(struct kt_piece *piece)
{
    CXCursor cursor = piece->cursor;
    /* A member that is defined outside its class takes the class's name, and so is kept with it. */
    for (CXCursor parent;
         cursor.kind != CXCursor_MacroDefinition &&
         kt_clang.isDeclaration((parent = kt_clang.getCursorSemanticParent(cursor)).kind) &&
         !kt_cursor_is_scope(parent);)
        cursor = parent;
    if (!add_name(piece, cursor))
        return false;
    /* A host member may also be what encloses a kernel's lambda. */
    if (piece->kind == KT_PIECE_HOST_FUNCTION && !kt_clang.equalCursors(cursor, piece->cursor) &&
        !add_name(piece, piece->cursor))
        return false;
    bool is_operator = piece->names.count && kt_starts_with(piece->names.items[0], "operator") &&
                       !kt_is_identifier(piece->names.items[0]);
    return (!is_operator && cursor.kind != CXCursor_EnumDecl) ||
           !kt_clang.visitChildren(cursor, add_other_names, piece);
}

static bool is_code(const struct kt_token *token)
{
    return token->kind != CXToken_Comment && !token->in_directive && !token->skipped;
}

/* Extends a piece to the whole declaration. clang's extent stops before the semicolon, and may
 * leave out attributes at either end. */
static void widen(struct kt_piece *piece)
{
    const struct kt_outlined_file *file = piece->file;
    bool closed = kt_token_is(file, piece->end - 1, "}") && is_function(piece->cursor);
    while (piece->first &&
           (!starts_line(file, piece->first) || kt_token_is(file, piece->first - 1, "]")) &&
           is_code(&file->tokens[piece->first - 1]) &&
           !strchr(";{}", file->text[file->tokens[piece->first - 1].start]) &&
           !file->tokens[piece->first - 1].in_piece)
        piece->first--;
    for (unsigned i = piece->end; i < file->count && !kt_token_is(file, piece->end - 1, ";"); i++) {
        if (kt_token_is(file, i, ";"))
            piece->end = i + 1;
        else if (closed || starts_line(file, i) || strchr("{}", file->text[file->tokens[i].start]))
            break;
    }
}

static struct kt_outlined_file *file_of(const struct kt_outline *outline, CXFile handle)
{
    KT_EACH (file, outline->files)
        if (handle && file->handle == handle)
            return file;
    return NULL;
}

static struct kt_piece *add_piece(struct outliner *s, struct kt_piece piece)
{
    struct kt_piece *added = KT_PUSH(s->outline->pieces);
    s->failed |= !added;
    for (unsigned i = piece.first; i < piece.end; i++)
        piece.file->tokens[i].in_piece = true;
    return added ? memcpy(added, &piece, sizeof(piece)) : NULL;
}

static enum CXChildVisitResult visit(CXCursor cursor, CXCursor parent, CXClientData data)
{
    struct outliner *s = data;
    CXSourceRange extent = kt_clang.getCursorExtent(cursor);
    CXFile handle, end_handle;
    (void)parent;
    if (kt_cursor_is_scope(cursor))
        return CXChildVisit_Recurse;
    if (!kt_clang.isDeclaration(cursor.kind) && cursor.kind != CXCursor_MacroDefinition)
        return CXChildVisit_Continue;
    unsigned start = offset_in_file(kt_clang.getRangeStart(extent), &handle);
    unsigned end = offset_in_file(kt_clang.getRangeEnd(extent), &end_handle);
    struct kt_piece piece = { file_of(s->outline, handle), .cursor = cursor }, *added;
    if (!piece.file || handle != end_handle)
        return CXChildVisit_Continue;
    piece.first = token_at(piece.file, start);
    piece.end = (unsigned)kt_max(token_at(piece.file, end), piece.first + 1);
    piece.kind = kind_of(cursor);
    if (piece.end > piece.file->count)
        return CXChildVisit_Continue;
    if (cursor.kind != CXCursor_MacroDefinition)
        widen(&piece);
    s->failed |= (added = add_piece(s, piece)) && !name_piece(added);
    return s->failed ? CXChildVisit_Break : CXChildVisit_Continue;
}

static bool starts_instantiation(const struct kt_outlined_file *file, unsigned index)
{
    return kt_token_is(file, index, "template") && !kt_token_is(file, index + 1, "<");
}

static bool is_one_of(const struct kt_strlist *macros, const struct kt_outlined_file *file,
                      unsigned index)
{
    KT_EACH (name, *macros)
        if (kt_token_is(file, index, *name))
            return true;
    return false;
}

/* Lists the macros that expand to explicit instantiations, by themselves or through earlier ones.
 */
static void list_instantiating(struct outliner *s, struct kt_strlist *macros)
{
    KT_EACH (piece, s->outline->pieces)
        for (unsigned i = piece->first + 1;
             piece->cursor.kind == CXCursor_MacroDefinition && piece->names.count && i < piece->end;
             i++)
            if ((starts_instantiation(piece->file, i) &&
                 !strchr(".:>", piece->file->text[piece->file->tokens[i - 1].end - 1])) ||
                is_one_of(macros, piece->file, i))
                s->failed |= kt_paths_add(macros, piece->names.items[0]) < 0;
}

/* Returns the index after a macro's use, or 0 if a declaration lies in it. */
static unsigned end_of_macro_use(const struct kt_outlined_file *file, unsigned first)
{
    unsigned end = first + 1;
    for (int depth = 0;
         end < file->count && (depth || (end == first + 1 && kt_token_is(file, end, "("))); end++) {
        if (file->tokens[end].in_piece)
            return 0;
        depth += kt_token_is(file, end, "(") - kt_token_is(file, end, ")");
    }
    return kt_token_is(file, end, ";") ? end + 1 : end;
}

static unsigned end_of_statement(const struct kt_outlined_file *file, unsigned end)
{
    while (end < file->count && !file->tokens[end].in_piece && !kt_token_is(file, end, ";"))
        end++;
    return kt_token_is(file, end, ";") ? end + 1 : 0;
}

static void add_instantiations(struct outliner *s, const struct kt_strlist *macros,
                               struct kt_outlined_file *file)
{
    for (unsigned i = 0; i < file->count; i++) {
        unsigned end = 0;
        if (file->tokens[i].in_piece || !is_code(&file->tokens[i]))
            continue;
        if (kt_token_is(file, kt_token_is(file, i, "extern") ? i + 1 : i, "template"))
            end = end_of_statement(file, i);
        else if (is_one_of(macros, file, i))
            end = end_of_macro_use(file, i);
        if (end)
            add_piece(s, (struct kt_piece){ file, i, end, kt_clang.getNullCursor(),
                                            .kind = KT_PIECE_INSTANTIATION });
    }
}

int kt_outline_make(struct kt_outline *outline, const struct kt_parse *parse,
                    const struct kt_strlist *paths, struct kt_error *err)
{
    struct outliner s = { outline, false };
    *outline = (struct kt_outline){ .unit = parse->unit };
    KT_EACH (path, *paths) {
        struct kt_outlined_file *file = KT_PUSH(outline->files);
        CXFile handle = kt_clang.getFile(parse->unit, *path);
        if (file && handle &&
            (file->text = kt_clang.getFileContents(parse->unit, handle, &file->size)))
            file->handle = handle;
        if (!file || (file->handle && read_tokens(parse->unit, file) < 0))
            return kt_no_memory(err);
    }
    kt_clang.visitChildren(kt_clang.getTranslationUnitCursor(parse->unit), visit, &s);
    struct kt_strlist macros = { 0 };
    list_instantiating(&s, &macros);
    KT_EACH (file, outline->files)
        add_instantiations(&s, &macros, file);
    kt_strlist_free(&macros);
    return s.failed ? kt_no_memory(err) : 0;
}

void kt_outline_free(struct kt_outline *outline)
{
    KT_EACH (file, outline->files) {
        if (file->raw)
            kt_clang.disposeTokens(outline->unit, file->raw, file->count);
        free(file->tokens);
    }
    KT_EACH (piece, outline->pieces)
        kt_strlist_free(&piece->names);
    free(outline->files.items);
    free(outline->pieces.items);
}
