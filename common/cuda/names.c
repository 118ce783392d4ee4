#include "common/cuda/names.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "common/cuda/name_label.h"
#include "common/cuda/name_parts.h"

/* Substitutions let a short mangled name expand exponentially, so the output is limited. */
#define DEMANGLED_LIMIT (256 * KT_KIB)
#define COPIED_NODE_LIMIT 8192
/* The printer takes stack for each pair of a template and a reference to a template's parameter. */
#define SCOPE_PAIR_LIMIT 8192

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

/* Prints `tree`, or with NULL the mangled name. */
static bool demangle_into(struct output *out, const char *mangled, struct demangle_component *tree,
                          int flags)
{
    out->text.count = 0;
    flags |= DMGL_NO_RECURSE_LIMIT;
    if (setjmp(out->too_long))
        return false;
    return (tree ? cplus_demangle_print_callback(flags, tree, collect, out)
                 : cplus_demangle_v3_callback(mangled, flags, collect, out)) &&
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

/* Copies a tree so that no node has two parents. Returns false if it is too large to print. */
static bool copy_unshared(struct demangle_component *copy, const struct demangle_component *root,
                          const void *nodes, size_t extent)
{
    size_t count = 1, templates = 0, references = 0;
    copy[0] = *root;
    for (struct demangle_component *node = copy; node < copy + count; node++) {
        for (int i = 0; i < subtree_count(node); i++) {
            struct demangle_component **child =
                i ? &node->u.s_binary.right : &node->u.s_binary.left;
            if (*child && (uintptr_t)*child - (uintptr_t)nodes >= extent)
                break;
            if (*child && count == COPIED_NODE_LIMIT)
                return false;
            if (*child) {
                copy[count] = **child;
                *child = &copy[count++];
            }
        }
        templates += node->type == DEMANGLE_COMPONENT_TEMPLATE;
        references += (node->type == DEMANGLE_COMPONENT_REFERENCE ||
                       node->type == DEMANGLE_COMPONENT_RVALUE_REFERENCE) &&
                      node->u.s_binary.left &&
                      node->u.s_binary.left->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM;
    }
    return templates * references <= SCOPE_PAIR_LIMIT;
}

/* The printer takes a node that it enters a third time for a cycle. With lambdas nested in function
 * templates that happens to a template's parameter, which the mangled name shares between them. */
static bool demangle_unshared(struct output *out, const char *mangled, int flags)
{
    void *nodes = NULL;
    const struct demangle_component *root =
        cplus_demangle_v3_components(mangled, flags | DMGL_NO_RECURSE_LIMIT, &nodes);
    struct demangle_component *copy = root ? malloc(COPIED_NODE_LIMIT * sizeof(*copy)) : NULL;
    bool printed = copy && copy_unshared(copy, root, nodes, 2 * strlen(mangled) * sizeof(*root)) &&
                   demangle_into(out, mangled, copy, flags);
    free(copy);
    free(nodes);
    return printed;
}

static char *demangle(const char *mangled, int flags)
{
    /* Under -rdc, nvcc puts a prefix of its own before the name of a static function. */
    const char *start = strncmp(mangled, "__nv_static_", 12) == 0 ? strstr(mangled, "__Z") : NULL;
    start = start ? start + 1 : mangled;
    struct output out = { 0 };
    if (strlen(start) <= KT_DEMANGLE_LIMIT && !expands_too_far(start) &&
        (demangle_into(&out, start, NULL, flags) || demangle_unshared(&out, start, flags)))
        return out.text.items;
    free(out.text.items);
    return NULL;
}

static int split_parameters(struct kt_name *name)
{
    struct kt_part signature = kt_part_of(name->full), list = kt_part_pop_parameters(&signature);
    name->typed = list.start < list.end;
    if (!name->typed)
        return 0;
    list = (struct kt_part){ list.start + 1, list.end - 1 };
    for (struct kt_part type; kt_part_pop_item(&list, &type);) {
        char **slot = KT_PUSH(name->parameters);
        if (!slot || !(*slot = kt_part_copy(type)))
            return -1;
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
        name->label = strdup(mangled);
        return name->mangled && name->full && name->qualified && name->bare && name->label ? 0 : -1;
    }
    struct kt_part path = kt_part_of(name->qualified);
    name->bare = kt_part_copy(kt_part_identifier(kt_part_pop_component(&path)));
    name->label = kt_name_label(name->qualified);
    return name->mangled && name->bare && name->label ? split_parameters(name) : -1;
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
    free(name->label);
    *name = (struct kt_name){ 0 };
}
