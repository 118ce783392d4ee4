#include "common/cuda/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* Substitutions let a short mangled name expand exponentially, so the output is limited. */
#define DEMANGLED_LIMIT (256 * KT_KIB)

struct span {
    const char *start, *end;
};

struct output {
    KT_ARRAY(char) text;
    jmp_buf too_long; /* the callback demangler allocates nothing, so leaving it is safe */
};

static void collect(const char *piece, size_t length, void *opaque)
{
    struct output *out = opaque;
    char *room = out->text.count + length < DEMANGLED_LIMIT ? KT_EXTEND(out->text, length) : NULL;
    if (!room)
        longjmp(out->too_long, 1);
    memcpy(room, piece, length);
}

static bool demangle_into(struct output *out, const char *mangled, int flags)
{
    if (setjmp(out->too_long))
        return false;
    return cplus_demangle_v3_callback(mangled, flags | DMGL_NO_RECURSE_LIMIT, collect, out) &&
           KT_PUSH(out->text);
}

/* Returns how many of a node's `left` and `right` can be subtrees, starting with `left`. */
static int subtree_count(const struct demangle_component *node)
{
    switch (node->type) {
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
        return 0;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
        return 1;
    default:
        return 2;
    }
}

/* The demangler searches a pack expansion without printing, so a limit on its output cannot stop
 * it there. This measures the tree first. Its nodes, at most two for each letter, are one array;
 * a node whose `left` points elsewhere is a leaf, such as a name or a built-in type. */
static bool expands_too_far(const char *mangled)
{
    void *nodes = NULL;
    KT_ARRAY(const void *) pending = { 0 };
    const struct demangle_component *node =
        cplus_demangle_v3_components(mangled, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, &nodes);
    size_t extent = 2 * strlen(mangled) * sizeof(*node);
    for (size_t visited = 0; node && visited < DEMANGLED_LIMIT; visited++) {
        for (int i = 0; i < subtree_count(node); i++) {
            const void *child = i ? node->u.s_binary.right : node->u.s_binary.left, **slot;
            if (child && (uintptr_t)child - (uintptr_t)nodes >= extent)
                break;
            if (child && (slot = KT_PUSH(pending)))
                *slot = child;
        }
        node = pending.count ? pending.items[--pending.count] : NULL;
    }
    bool unfinished = node != NULL;
    free(pending.items);
    free(nodes);
    return unfinished;
}

static char *demangle(const char *mangled, int flags)
{
    /* Under -rdc, nvcc puts a prefix of its own before the name of a static function. */
    const char *start = strncmp(mangled, "__nv_static_", 12) == 0 ? strstr(mangled, "__Z") : NULL;
    start = start ? start + 1 : mangled;
    struct output out = { 0 };
    if (strlen(start) <= KT_DEMANGLE_LIMIT && !expands_too_far(start) &&
        demangle_into(&out, start, flags))
        return out.text.items;
    free(out.text.items);
    return NULL;
}

static struct span span_of(const char *text)
{
    return (struct span){ text, text + strlen(text) };
}

static char *span_copy(struct span span)
{
    return strndup(span.start, (size_t)(span.end - span.start));
}

static bool span_equal(struct span a, struct span b)
{
    return a.end - a.start == b.end - b.start &&
           memcmp(a.start, b.start, (size_t)(a.end - a.start)) == 0;
}

static bool is_word_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool has_at(struct span span, const char *at, const char *text)
{
    return (size_t)(span.end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

/* Returns the length of the operator at `c` if it holds a '<' or '>' that is not a bracket, and
 * otherwise 0. A doubtful case, such as "A<T>::n<m", leaves a bracket open. What follows is then
 * not split at all, which is better than splitting it wrongly. */
static size_t operator_at(struct span span, const char *c, bool shifts)
{
    static const char *const unmistakable[] = { "<=>", "<<", "<=", ">=", "->" };
    static const char keyword[] = "operator";
    const ptrdiff_t length = sizeof(keyword) - 1, before = c - span.start;
    if (*c != '<' && *c != '>' && *c != '-')
        return 0;
    for (size_t i = 0; i < KT_COUNT(unmistakable); i++)
        if (has_at(span, c, unmistakable[i]))
            return strlen(unmistakable[i]);
    bool named = before >= length && has_at(span, c - length, keyword) &&
                 (before == length || !is_word_letter(c[-length - 1]));
    bool operand_follows = c + 2 < span.end && (c[2] == '(' || is_word_letter(c[2]));
    if (has_at(span, c, ">>") && (named || (shifts && operand_follows)))
        return 2;
    return named || (*c == '<' && before && c[-1] == ')');
}

enum search {
    FIRST,
    LAST,
    FIRST_IN_TYPES, /* the demangler's own text, where ">>" may be a shift: it closes with "> >" */
};

/* Returns a place outside all brackets where `mark` starts, or NULL. The demangler puts round
 * brackets around a greater-than, so '<' and '>' count as brackets only outside those. */
static const char *find_outside(struct span span, const char *mark, enum search search)
{
    const char *found = NULL;
    size_t length = strlen(mark);
    int round = 0, angle = 0;
    for (const char *c = span.start; c + length <= span.end; c++) {
        if (!round && !angle && memcmp(c, mark, length) == 0) {
            found = c;
            if (search != LAST)
                break;
        }
        size_t skipped = operator_at(span, c, search == FIRST_IN_TYPES);
        if (skipped)
            c += skipped - 1;
        else if (strchr("([{", *c))
            round++;
        else if (strchr(")]}", *c))
            round--;
        else if (!round)
            angle += (*c == '<') - (*c == '>');
    }
    return found;
}

/* Takes the last component off "a::b<c>::d". */
static struct span pop_component(struct span *path)
{
    const char *colons = find_outside(*path, "::", LAST);
    struct span last = { colons ? colons + 2 : path->start, path->end };
    path->end = colons ? colons : path->start;
    return last;
}

static struct span identifier_of(struct span component)
{
    const char *c = component.start;
    while (c < component.end && *c != '<' && *c != '[')
        c++;
    return (struct span){ component.start, c };
}

/* Takes "(...)" off the end of a signature. The result is empty when there is none. */
static struct span pop_parameters(struct span *signature)
{
    struct span list = { signature->end, signature->end };
    int depth = 0;
    for (const char *c = signature->end; c > signature->start && (depth || c[-1] == ')');) {
        c--;
        depth += (*c == ')') - (*c == '(');
        if (!depth) {
            list.start = signature->end = c;
            break;
        }
    }
    return list;
}

static int split_parameters(struct kt_name *name)
{
    struct span signature = span_of(name->full), list = pop_parameters(&signature);
    name->typed = list.start < list.end;
    if (!name->typed)
        return 0;
    for (list.start++, list.end--; list.start < list.end;) {
        const char *comma = find_outside(list, ", ", FIRST_IN_TYPES);
        char **slot = KT_PUSH(name->parameters);
        if (!slot || !(*slot = span_copy((struct span){ list.start, comma ? comma : list.end })))
            return -1;
        list.start = comma ? comma + 2 : list.end;
    }
    return 0;
}

int kt_name_parse(struct kt_name *name, const char *mangled)
{
    *name = (struct kt_name){ .mangled = strdup(mangled),
                              .full = demangle(mangled, DMGL_PARAMS),
                              .qualified = demangle(mangled, 0) };
    if (!name->full || !name->qualified) {
        free(name->full);
        free(name->qualified);
        name->full = strdup(mangled);
        name->qualified = strdup(mangled);
        name->bare = strdup(mangled);
        return name->mangled && name->full && name->qualified && name->bare ? 0 : -1;
    }
    struct span path = span_of(name->qualified);
    name->bare = span_copy(identifier_of(pop_component(&path)));
    return name->mangled && name->bare ? split_parameters(name) : -1;
}

void kt_name_free(struct kt_name *name)
{
    KT_EACH (parameter, name->parameters)
        free(*parameter);
    free(name->parameters.items);
    free(name->mangled);
    free(name->full);
    free(name->qualified);
    free(name->bare);
    *name = (struct kt_name){ 0 };
}

/* Drops what people leave out or add at will: spaces, a leading "void", anonymous namespaces and
 * the suffixes of integers (3u). */
static char *normalise(const char *text)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *out = calloc(strlen(text) + 1, 1), *end = out;
    bool in_word = false, in_number = false;
    if (strncmp(text, "void ", 5) == 0)
        text += 5;
    for (; out && *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (strncmp(text, anonymous, strlen(anonymous)) == 0) {
            text += strlen(anonymous) - 1;
            continue;
        }
        bool word = is_word_letter(*text);
        in_number = word && (in_word ? in_number : isdigit(c));
        in_word = word;
        if (!isspace(c) && !(in_number && strchr("uUlL", c)))
            *end++ = (char)c;
    }
    return out;
}

static bool component_matches(struct span have, struct span want)
{
    if (!span_equal(identifier_of(have), identifier_of(want)))
        return false;
    const char *wanted = find_outside(want, "<", FIRST), *given = find_outside(have, "<", FIRST);
    if (!wanted)
        return true;
    ptrdiff_t length = want.end - wanted - 1; /* without the closing '>' */
    return given && want.end[-1] == '>' && have.end - given > length &&
           memcmp(given, wanted, (size_t)length) == 0 &&
           (given[length] == ',' || given + length + 1 == have.end);
}

/* `have` is the qualified name, because in the full one a return type may precede it. */
static bool signature_matches(struct span have, struct span full, struct span want)
{
    if (span_equal(full, want))
        return true;
    struct span have_list = pop_parameters(&full), want_list = pop_parameters(&want);
    if (want.start == want.end ||
        (want_list.start < want_list.end && !span_equal(have_list, want_list)))
        return false;
    while (want.start < want.end)
        if (have.start == have.end ||
            !component_matches(pop_component(&have), pop_component(&want)))
            return false;
    return true;
}

bool kt_name_matches(const struct kt_name *name, const char *query)
{
    if (strcmp(name->mangled, query) == 0)
        return true;
    char *have = normalise(name->qualified), *full = normalise(name->full),
         *want = normalise(query);
    bool matches =
        have && full && want && signature_matches(span_of(have), span_of(full), span_of(want));
    free(have);
    free(full);
    free(want);
    return matches;
}

size_t kt_name_distance(const struct kt_name *name, const char *query)
{
    enum { LONGEST = 128 };
    struct span path = span_of(query);
    pop_parameters(&path);
    struct span want = identifier_of(pop_component(&path));
    size_t length = kt_min((size_t)(want.end - want.start), LONGEST), row[LONGEST + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; name->bare[i] && i < LONGEST; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            bool same =
                tolower((unsigned char)name->bare[i]) == tolower((unsigned char)want.start[j]);
            size_t best = kt_min(diagonal + !same, kt_min(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    /* The distance is Levenshtein's, doubled so that a query that is part of the name ranks
     * before any misspelling. */
    return strcasestr(name->bare, query) ? kt_min(row[length], 1) : 2 * row[length];
}
