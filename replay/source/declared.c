#include "replay/source/declared.h"

#include <stdlib.h>

static void walk_type(const struct kt_walk *walk, CXType type);

static uint64_t size_of(CXType type)
{
    long long size = kt_clang.Type_getSizeOf(type);
    return size > 0 ? (uint64_t)size : 0;
}

static enum CXChildVisitResult look_for_invalid(CXCursor cursor, CXCursor parent,
                                                CXClientData depth)
{
    (void)parent;
    if (cursor.kind != CXCursor_TypeRef)
        return CXChildVisit_Continue;
    CXCursor type = kt_clang.getCursorReferenced(cursor);
    bool alias = type.kind == CXCursor_TypedefDecl || type.kind == CXCursor_TypeAliasDecl;
    int left = *(int *)depth - 1;
    return alias && (kt_clang.isInvalidDeclaration(type) ||
                     (left && kt_clang.visitChildren(type, look_for_invalid, &left)))
               ? CXChildVisit_Break
               : CXChildVisit_Continue;
}

/* clang substitutes int for a type that it does not know, as when a macro or a header is missing.
 * Such a declaration must not be trusted, or its data would be shown with the wrong type. */
static bool is_understood(CXCursor declaration)
{
    return !kt_clang.isInvalidDeclaration(declaration) &&
           !kt_clang.visitChildren(declaration, look_for_invalid, &(int){ KT_NESTING_LIMIT });
}

static bool as_number(CXType type, struct kt_member *member)
{
    *member = (struct kt_member){ .form = KT_FORM_NUMBER, .known = true, .setting = KT_SET_CAST };
    if (type.kind == CXType_Record) {
        char *name = kt_clang_text(kt_clang.getCursorSpelling(kt_clang.getTypeDeclaration(type)));
        bool found = name && kt_signature_small_float(name, &member->type);
        free(name);
        return found;
    }
    if (type.kind == CXType_Enum)
        type = kt_clang.getCanonicalType(
            kt_clang.getEnumDeclIntegerType(kt_clang.getTypeDeclaration(type)));
    else
        member->setting = type.kind == CXType_Bool ? KT_SET_BOOL : KT_SET_PLAIN;
    /* CXTypeKind lists the unsigned integers first, then the signed ones, then the floats. */
    return type.kind >= CXType_Bool && type.kind <= CXType_Double &&
           kt_type_of_size(size_of(type), type.kind >= CXType_Float, type.kind >= CXType_Char_S,
                           &member->type);
}

static CXType element_of(CXType array)
{
    return kt_clang.getCanonicalType(kt_clang.getArrayElementType(array));
}

static void describe(struct kt_declared *declared, CXType type, bool pointee)
{
    type = kt_clang.getCanonicalType(type);
    while (pointee && (type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray))
        type = element_of(type);
    declared->size = size_of(type);
    declared->plain = kt_clang.isPODType(type);
    if (declared->size)
        walk_type(&(struct kt_walk){ declared, .settable = true, .pointee = pointee,
                                     .steps = &(unsigned){ 0 } },
                  type);
}

static void walk_pointer(const struct kt_walk *walk, CXType type)
{
    struct kt_member member = { .form = KT_FORM_POINTER, .setting = KT_SET_PLAIN };
    struct kt_declared target = { 0 };
    if (!walk->pointee)
        describe(&target, kt_clang.getPointeeType(type), true);
    member.known = kt_declared_element(&target, &member.type);
    kt_declared_free(&target);
    kt_walk_add(walk, member);
}

static void walk_array(const struct kt_walk *walk, CXType type)
{
    CXType element = element_of(type);
    uint64_t length = (uint64_t)kt_clang.getArraySize(type);
    struct kt_member member;
    struct kt_walk inner;
    if (as_number(element, &member)) {
        member.length = length;
        if (length)
            kt_walk_add(walk, member);
        return;
    }
    for (uint64_t i = 0; i < length && kt_walk_into(walk, NULL, i, i * size_of(element), &inner);
         i++)
        walk_type(&inner, element);
}

static enum CXVisitorResult walk_field(CXCursor field, CXClientData walk)
{
    CXType type = kt_clang.getCanonicalType(kt_clang.getCursorType(field));
    long long bits = kt_clang.Cursor_getOffsetOfField(field);
    bool anonymous = kt_clang.Cursor_isAnonymousRecordDecl(kt_clang.getTypeDeclaration(type));
    char *name = kt_clang_text(kt_clang.getCursorSpelling(field));
    struct kt_walk inner;
    if (name && bits >= 0 && is_understood(field) && !kt_clang.Cursor_isBitField(field) &&
        kt_walk_into(walk, anonymous ? "" : name, 0, (uint64_t)bits / 8, &inner)) {
        inner.settable &= kt_clang.getCXXAccessSpecifier(field) == CX_CXXPublic &&
                          !kt_clang.isConstQualifiedType(type);
        walk_type(&inner, type);
    }
    free(name);
    return CXVisit_Continue;
}

/* Unions, bit fields and the fields of base classes get no members, so they are shown as bytes. */
static void walk_type(const struct kt_walk *walk, CXType type)
{
    struct kt_member member;
    if (as_number(type, &member))
        kt_walk_add(walk, member);
    else if (type.kind == CXType_Pointer)
        walk_pointer(walk, type);
    else if (type.kind == CXType_ConstantArray)
        walk_array(walk, type);
    else if (type.kind == CXType_Record &&
             kt_clang.getTypeDeclaration(type).kind != CXCursor_UnionDecl)
        kt_clang.Type_visitFields(type, walk_field, (void *)walk);
}

/* Spells the type for a local variable that holds this parameter. Top-level const and restrict are
 * dropped, so that the variable can be assigned. */
static char *spell_type(CXType type)
{
    static const char *const endings[] = { "__restrict__", "__restrict", "restrict", "const", " " };
    type = kt_clang.getCanonicalType(type);
    char *text = kt_clang_text(kt_clang.getTypeSpelling(type));
    for (size_t i = 0; text && type.kind == CXType_Pointer && i < KT_COUNT(endings);)
        if (kt_ends_with(text, endings[i++])) {
            text[strlen(text) - strlen(endings[i - 1])] = '\0';
            i = 0;
        }
    if (text && type.kind != CXType_Pointer && kt_starts_with(text, "const "))
        memmove(text, text + 6, strlen(text + 6) + 1);
    return text;
}

struct declaration_reader {
    const struct kt_capture *capture;
    struct kt_declaration *declaration;
};

static void add_parameter(const struct declaration_reader *r, CXCursor cursor)
{
    size_t index = r->declaration->parameters.count;
    struct kt_declared *declared = KT_PUSH(r->declaration->parameters);
    if (!declared)
        return;
    declared->name = kt_clang_text(kt_clang.getCursorSpelling(cursor));
    if (is_understood(cursor))
        describe(declared, kt_clang.getCursorType(cursor), false);
    if (declared->size)
        declared->type = spell_type(kt_clang.getCursorType(cursor));
    else if (index < kt_capture_operation(r->capture, 0)
                         /* The type is unknown or depends on a template parameter. */
                         .parameters.count)
        declared->size = kt_capture_operation(r->capture, 0).parameters.items[index].size;
}

static enum CXChildVisitResult visit_parameter(CXCursor cursor, CXCursor parent, CXClientData r)
{
    (void)parent;
    if (cursor.kind == CXCursor_ParmDecl)
        add_parameter(r, cursor);
    return CXChildVisit_Continue;
}

static enum CXChildVisitResult visit_variable(CXCursor cursor, CXCursor parent, CXClientData data)
{
    const struct declaration_reader *r = data;
    (void)parent;
    if (kt_cursor_is_scope(cursor))
        return CXChildVisit_Recurse;
    bool on_device =
        cursor.kind == CXCursor_VarDecl && (kt_cursor_has(cursor, CXCursor_CUDADeviceAttr) ||
                                            kt_cursor_has(cursor, CXCursor_CUDAConstantAttr));
    struct kt_declared *declared = on_device ? KT_PUSH(r->declaration->variables) : NULL;
    if (declared) {
        declared->name = kt_clang_text(kt_clang.getCursorSpelling(cursor));
        if (is_understood(cursor))
            describe(declared, kt_clang.getCursorType(cursor), true);
    }
    return CXChildVisit_Continue;
}

bool kt_parse_declare(const struct kt_parse *parse, const struct kt_capture *capture,
                      struct kt_declaration *declaration)
{
    struct declaration_reader r = { capture, declaration };
    CXCursor kernel = parse->kernel;
    kt_clang.visitChildren(kt_clang.getTranslationUnitCursor(parse->unit), visit_variable, &r);
    if (kt_clang.Cursor_isNull(kernel))
        return false;
    if (kernel.kind == CXCursor_FunctionTemplate)
        kt_clang.visitChildren(kernel, visit_parameter, &r);
    for (int i = 0; i < kt_clang.Cursor_getNumArguments(kernel); i++)
        add_parameter(&r, kt_clang.Cursor_getArgument(kernel, (unsigned)i));
    return true;
}
