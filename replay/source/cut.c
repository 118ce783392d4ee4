/* The declarations that a kernel needs are found by name, and not only through clang's references,
 * which are missing inside templates and macros and wherever clang disagrees with nvcc. Keeping too
 * much does no harm, and the result is compiled and compared with the recorded code before it is
 * used. */
#include "replay/source/cut.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/util/digest.h"
#include "common/util/map.h"
#include "replay/source/outline.h"

#define GAP_WORTH_A_NOTE 8 /* removed lines */

/* How kept code uses a name. A later value keeps more of the declarations that have that name. */
enum use { UNUSED, MENTIONED, CALLED, MISSED, ENCLOSING };

struct cutter {
    struct kt_outline outline;
    const struct kt_parse *parse;
    const struct kt_inspector *inspector;
    struct kt_map uses;
    KT_ARRAY(CXCursor) launched; /* kernels that kept code refers to */
    struct kt_strlist templates; /* those that kept code must instantiate for the kernel to exist */
    bool linked, failed;
};

static void note_use(struct cutter *c, const char *name, size_t length, enum use use)
{
    struct kt_digest key = kt_hash_wide(name, length);
    struct kt_map_entry *entry = kt_map_put(&c->uses, key.low, key.high);
    c->failed |= !entry;
    if (entry)
        entry->number = kt_max(entry->number, use);
}

static enum use use_of(const struct cutter *c, const struct kt_piece *piece)
{
    uint64_t most = UNUSED;
    KT_EACH (name, piece->names) {
        struct kt_digest key = kt_hash_wide(*name, strlen(*name));
        const struct kt_map_entry *entry = kt_map_find(&c->uses, key.low, key.high);
        most = kt_max(most, entry ? entry->number : UNUSED);
    }
    return (enum use)most;
}

static bool is_local(CXCursor cursor)
{
    enum CXCursorKind parent = kt_clang.getCursorSemanticParent(cursor).kind;
    return cursor.kind == CXCursor_ParmDecl || cursor.kind == CXCursor_FieldDecl ||
           cursor.kind == CXCursor_TemplateTypeParameter ||
           cursor.kind == CXCursor_NonTypeTemplateParameter ||
           (cursor.kind == CXCursor_VarDecl && kt_clang.isDeclaration(parent) &&
            !kt_cursor_is_scope(kt_clang.getCursorSemanticParent(cursor)));
}

static bool spells(const struct kt_outlined_file *file, unsigned index, CXCursor cursor)
{
    char *name = kt_clang_text(kt_clang.getCursorSpelling(cursor));
    bool same = name && kt_token_is(file, index, name);
    free(name);
    return same;
}

static void note_token(struct cutter *c, const struct kt_outlined_file *file, unsigned index,
                       CXCursor cursor)
{
    const struct kt_token *token = &file->tokens[index];
    CXCursor target = kt_clang.getCursorReferenced(cursor), *slot;
    bool resolved = !kt_clang.Cursor_isNull(target) && spells(file, index, target);
    bool function = resolved && (target.kind == CXCursor_FunctionDecl ||
                                 target.kind == CXCursor_OverloadedDeclRef);
    bool called = function && !kt_clang.isDeclaration(cursor.kind);
    if (resolved && is_local(target))
        return;
    if (called && kt_cursor_has(target, CXCursor_CUDAGlobalAttr) && (slot = KT_PUSH(c->launched)))
        *slot = target;
    else
        note_use(c, file->text + token->start, token->end - token->start,
                 called ? CALLED : MENTIONED);
}

static bool may_be_overloaded(CXCursor operation)
{
    return operation.kind == CXCursor_DeclRefExpr || operation.kind == CXCursor_OverloadedDeclRef ||
           operation.kind == CXCursor_CallExpr ||
           kt_clang.getCursorType(operation).kind == CXType_Dependent;
}

/* Notes the functions that code calls without naming them: overloaded operators, user-defined
 * literal suffixes, and begin() and end() in a range-based for loop. */
static void note_unnamed(struct cutter *c, const struct kt_outlined_file *file, unsigned index,
                         CXCursor cursor)
{
    const struct kt_token *token = &file->tokens[index];
    const char *text = file->text + token->start, *end = file->text + token->end, *suffix = NULL;
    char name[128];
    if (cursor.kind == CXCursor_CXXForRangeStmt) {
        note_use(c, "begin", strlen("begin"), MENTIONED);
        note_use(c, "end", strlen("end"), MENTIONED);
    }
    while (token->kind == CXToken_Literal && end > text &&
           (isalnum((unsigned char)*--end) || *end == '_'))
        suffix = *end == '_' ? end : suffix;
    if (suffix) {
        snprintf(name, sizeof(name), "operator\"\"%.*s", (int)(file->text + token->end - suffix),
                 suffix);
        note_use(c, name, strlen(name), MENTIONED);
    }
    if (token->kind == CXToken_Punctuation && may_be_overloaded(cursor)) {
        snprintf(name, sizeof(name), "operator%.*s", (int)(token->end - token->start), text);
        note_use(c, name, strlen(name), MENTIONED);
    }
}

static void keep(struct cutter *c, struct kt_piece *piece)
{
    const struct kt_outlined_file *file = piece->file;
    unsigned count = piece->end - piece->first;
    CXCursor *cursors = calloc(count, sizeof(*cursors));
    piece->kept = true;
    c->failed |= !cursors;
    if (!cursors)
        return;
    kt_clang.annotateTokens(c->outline.unit, file->raw + piece->first, count, cursors);
    for (unsigned i = 0; i < count; i++)
        if (file->tokens[piece->first + i].kind == CXToken_Identifier)
            note_token(c, file, piece->first + i, cursors[i]);
        else
            note_unnamed(c, file, piece->first + i, cursors[i]);
    free(cursors);
}

static bool declares(CXCursor cursor, CXCursor kernel)
{
    CXCursor pattern = kt_clang.getSpecializedCursorTemplate(kernel),
             own = kt_clang.getCanonicalCursor(cursor);
    return kt_clang.equalCursors(own, kt_clang.getCanonicalCursor(kernel)) ||
           (!kt_clang.Cursor_isNull(pattern) &&
            kt_clang.equalCursors(own, kt_clang.getCanonicalCursor(pattern)));
}

static bool mentions(const struct kt_piece *piece, const char *name)
{
    for (unsigned i = piece->first; i < piece->end; i++)
        if (kt_token_is(piece->file, i, name))
            return true;
    return false;
}

static bool is_wanted_kernel(const struct cutter *c, const struct kt_piece *piece)
{
    KT_EACH (kernel, c->launched)
        if (declares(piece->cursor, *kernel))
            return true;
    if (kt_clang.Cursor_isNull(c->parse->kernel) &&
        kt_strlist_contains(&piece->names, c->inspector->name.bare))
        return true;
    return use_of(c, piece) >= CALLED;
}

static bool instantiates(const struct cutter *c, const struct kt_piece *piece)
{
    KT_EACH (name, c->templates)
        if (mentions(piece, *name))
            return true;
    return false;
}

/* A host function is kept only at its first declaration. If that is a prototype, the definition is
 * dropped, and the linker later discards the unused host code that calls it. */
static bool is_wanted(const struct cutter *c, const struct kt_piece *piece)
{
    switch (piece->kind) {
    case KT_PIECE_ALWAYS:
        return true;
    case KT_PIECE_KERNEL:
        return is_wanted_kernel(c, piece);
    case KT_PIECE_INSTANTIATION:
        return !c->linked && (mentions(piece, c->inspector->name.bare) || instantiates(c, piece));
    case KT_PIECE_HOST_FUNCTION:
        return use_of(c, piece) >= MISSED || instantiates(c, piece) ||
               (use_of(c, piece) == CALLED &&
                kt_clang.equalCursors(piece->cursor, kt_clang.getCanonicalCursor(piece->cursor)));
    default:
        return use_of(c, piece) >= MENTIONED;
    }
}

/* `int a, b;` and `struct S {} s;` are several pieces that share tokens, so keeping one of them
 * must keep its neighbours. */
static bool shares_tokens_with_kept(const struct kt_outline *outline, const struct kt_piece *piece)
{
    for (int step = -1; step <= 1; step += 2) {
        ptrdiff_t index = piece - outline->pieces.items + step;
        const struct kt_piece *other = index >= 0 && (size_t)index < outline->pieces.count
                                           ? &outline->pieces.items[index]
                                           : NULL;
        if (other && other->kept && other->file == piece->file && other->first < piece->end &&
            piece->first < other->end)
            return true;
    }
    return false;
}

/* Notes every identifier in a demangled name as used. An identifier followed by "(...)::", or
 * "main::", is a host function that encloses a lambda or a local type, so its body must be kept. */
static void note_names_in(struct cutter *c, const char *text)
{
    for (const char *at = text, *end; *at; at = end > at ? end : at + 1) {
        for (end = at; isalnum((unsigned char)*end) || *end == '_' || (unsigned char)*end >= 0x80;)
            end++;
        const char *after = end;
        for (int depth = 0; *after && (depth || *after == '<' || *after == '('); after++)
            depth += (*after == '<' || *after == '(') - (*after == '>' || *after == ')');
        bool enclosing = (after > end && after[-1] == ')' &&
                          (kt_starts_with(after, "::") || kt_starts_with(after, " const::"))) ||
                         kt_starts_with(at, "main::");
        if (end > at)
            note_use(c, at, (size_t)(end - at), enclosing ? ENCLOSING : MENTIONED);
    }
}

/* Notes the module variables that the kernel may reach through a pointer. Its source does not name
 * them, so they would otherwise be dropped. */
static void note_variables(struct cutter *c)
{
    const struct kt_capture *capture = c->inspector->capture;
    bool through_memory = false;
    KT_EACH (buffer, capture->buffers)
        through_memory |= buffer->points_to_variables;
    for (size_t i = 0; i < capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &capture->buffers.items[i];
        bool pointed_to = through_memory || kt_capture_changed(capture, i);
        struct kt_name name;
        if (buffer->memory != KT_MEMORY_VARIABLE)
            continue;
        struct kt_operation launch = kt_capture_operation(capture, 0);
        for (size_t at = 0; at + sizeof(uint64_t) <= launch.arguments.count; at += 4) {
            uint64_t word;
            memcpy(&word, launch.arguments.items + at, sizeof(word));
            pointed_to |= word - buffer->address <= buffer->size;
        }
        c->failed |= kt_name_parse(&name, capture->names.items[buffer->name]) < 0;
        if (pointed_to && !c->failed)
            note_use(c, name.bare, strlen(name.bare), MENTIONED);
        kt_name_free(&name);
    }
}

static bool encloses_kernel(const struct cutter *c, const struct kt_piece *piece)
{
    return piece->kind == KT_PIECE_HOST_FUNCTION && use_of(c, piece) == ENCLOSING;
}

static bool is_template(const struct kt_piece *piece)
{
    return kt_token_is(piece->file, piece->first, "template") &&
           !kt_token_is(piece->file, piece->first + 2, ">");
}

static void add_template(struct cutter *c, const struct kt_piece *piece)
{
    KT_EACH (name, piece->names)
        c->failed |= kt_paths_add(&c->templates, *name) < 0;
}

/* A kernel that is launched by name exists only if some code instantiates it. An ordinary function
 * that encloses its lambda does. Otherwise the callers of the templates are kept, and in turn those
 * of the callers that are templates, or the macros that stand for such. */
static void find_templates(struct cutter *c)
{
    bool enclosed = false;
    KT_EACH (piece, c->outline.pieces)
        if (encloses_kernel(c, piece)) {
            if (!is_template(piece))
                return;
            enclosed = true;
        }
    for (size_t known = SIZE_MAX; known != c->templates.count && !c->failed;) {
        known = c->templates.count;
        KT_EACH (piece, c->outline.pieces) {
            bool is_macro = piece->cursor.kind == CXCursor_MacroDefinition;
            bool is_root = enclosed ? encloses_kernel(c, piece)
                                    : kt_strlist_contains(&piece->names, c->inspector->name.bare);
            if (is_macro ? instantiates(c, piece)
                         : is_template(piece) && (is_root || instantiates(c, piece)))
                add_template(c, piece);
        }
    }
}

static void choose_pieces(struct cutter *c, const struct kt_strlist *missed)
{
    CXCursor *root = kt_clang.Cursor_isNull(c->parse->kernel) ? NULL : KT_PUSH(c->launched);
    if (root)
        *root = c->parse->kernel;
    note_names_in(c, c->inspector->name.full);
    note_variables(c);
    KT_EACH (name, *missed)
        note_use(c, *name, strlen(*name), MISSED);
    if (!c->linked)
        find_templates(c);
    for (bool more = true; more && !c->failed;) {
        more = false;
        KT_EACH (piece, c->outline.pieces)
            if (!piece->kept &&
                (is_wanted(c, piece) || shares_tokens_with_kept(&c->outline, piece))) {
                keep(c, piece);
                more = true;
            }
    }
}

static size_t lines_between(const struct kt_outlined_file *file, size_t start, size_t end)
{
    size_t count = 0;
    while (start < end)
        count += file->text[start++] == '\n';
    return count;
}

static size_t lines_before(const struct kt_outlined_file *file, unsigned index)
{
    return index ? lines_between(file, file->tokens[index - 1].end, file->tokens[index].start) : 2;
}

/* Marks a piece's tokens as dropped, along with the comments attached to it. Preprocessor
 * directives inside the piece are kept, except for #pragma and #include, which are part of the
 * dropped code. */
static void drop_piece(const struct kt_piece *piece, bool *dropped)
{
    const struct kt_outlined_file *file = piece->file;
    const struct kt_token *tokens = file->tokens;
    unsigned first = piece->first, end = piece->end;
    bool is_part = false;
    while (first && tokens[first - 1].kind == CXToken_Comment && !tokens[first - 1].in_directive &&
           lines_before(file, first) < 2 && lines_before(file, first - 1) > 0)
        first--;
    if (end < file->count && tokens[end].kind == CXToken_Comment && !lines_before(file, end))
        end++;
    for (unsigned i = first; i < end; i++) {
        if (kt_token_is(file, i, "#") && lines_before(file, i))
            is_part = kt_token_is(file, i + 1, "pragma") || kt_token_is(file, i + 1, "include");
        dropped[i] = !tokens[i].in_directive || (is_part && i > piece->first);
    }
}

/* Writes what replaces a run of dropped tokens: as many line ends as it had, so that line numbers
 * do not change, and the indentation of the next kept token. */
static void put_gap(FILE *out, const struct kt_outlined_file *file, size_t start, size_t end)
{
    const char *newline = memmem(file->text, file->size, "\r\n", 2) ? "\r\n" : "\n";
    size_t lines = lines_between(file, start, end), indent = end;
    while (indent > start && (file->text[indent - 1] == ' ' || file->text[indent - 1] == '\t'))
        indent--;
    for (size_t i = 0; i < lines; i++) {
        if (i == 2 && lines >= GAP_WORTH_A_NOTE)
            fputs("// What the kernel does not need is left out. The blank lines keep the line "
                  "numbers.",
                  out);
        fputs(newline, out);
    }
    if (lines)
        fwrite(file->text + indent, 1, end - indent, out);
    else if (start)
        fputc(' ', out);
}

static char *cut_text(const struct kt_outline *outline, const struct kt_outlined_file *file)
{
    char *text = NULL;
    size_t size, written = 0;
    bool *dropped = calloc(file->count + 1, sizeof(*dropped));
    FILE *out = dropped ? open_memstream(&text, &size) : NULL;
    KT_EACH (piece, outline->pieces)
        if (out && piece->file == file && !piece->kept &&
            piece->cursor.kind != CXCursor_MacroDefinition)
            drop_piece(piece, dropped);
    for (unsigned i = 0; out && i < file->count; i++) {
        if (dropped[i])
            continue;
        if (i && dropped[i - 1]) {
            put_gap(out, file, written, file->tokens[i].start);
            written = file->tokens[i].start;
        }
        fwrite(file->text + written, 1, file->tokens[i].end - written, out);
        written = file->tokens[i].end;
    }
    if (out) {
        fputs(memmem(file->text, file->size, "\r\n", 2) ? "\r\n" : "\n", out);
        fclose(out);
    }
    free(dropped);
    return text;
}

int kt_source_cut_make(struct kt_source_cut *cut, const struct kt_parse *parse,
                       const struct kt_origin *origin, const struct kt_unit *unit, bool linked,
                       const struct kt_strlist *missed, struct kt_error *err)
{
    struct cutter c = { .parse = parse, .inspector = origin->inspector, .linked = linked };
    *cut = (struct kt_source_cut){ .texts = calloc(unit->files.count, sizeof(char *)) };
    int status =
        cut->texts ? kt_outline_make(&c.outline, parse, &unit->files, err) : kt_no_memory(err);
    if (status == 0)
        choose_pieces(&c, missed);
    for (; status == 0 && cut->count < unit->files.count; cut->count++) {
        const struct kt_outlined_file *file = &c.outline.files.items[cut->count];
        const char *path = unit->files.items[cut->count];
        if (file->handle &&
            (cut->count < unit->compiled.count || !strcmp(path, origin->kernel_file.path)))
            c.failed |= !(cut->texts[cut->count] = cut_text(&c.outline, file));
    }
    for (size_t i = 0; status == 0 && i < c.outline.pieces.count; i++) {
        const struct kt_piece *piece = &c.outline.pieces.items[i];
        cut->has_host_code |= encloses_kernel(&c, piece);
        cut->kept_count += piece->kept && cut->texts[piece->file - c.outline.files.items];
    }
    kt_outline_free(&c.outline);
    kt_map_clear(&c.uses);
    free(c.launched.items);
    kt_strlist_free(&c.templates);
    return c.failed ? kt_no_memory(err) : status;
}

void kt_source_cut_free(struct kt_source_cut *cut)
{
    for (size_t i = 0; i < cut->count; i++)
        free(cut->texts[i]);
    free(cut->texts);
    *cut = (struct kt_source_cut){ 0 };
}
