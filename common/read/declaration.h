/* A kernel's parameters and its module's variables as the programmer declared them, from debug
 * information or from source. Structs are flattened into their numbers and pointers. */
#ifndef KT_DECLARATION_H
#define KT_DECLARATION_H

#include "common/format/signature.h"

#define KT_MEMBER_LIMIT 512
#define KT_NESTING_LIMIT 16

/* How a generated project, from outside the struct, can assign a value to a member. */
enum kt_setting {
    KT_SET_NEVER, /* private or const, or not known to be otherwise */
    KT_SET_PLAIN,
    KT_SET_BOOL,
    KT_SET_CAST, /* an enum, or a float with a constructor */
};

struct kt_member {
    char *path; /* ".size.x", ".parts[2].data"; "" when it is the whole parameter */
    uint64_t offset;
    uint64_t length;   /* of an array of numbers, or 0 */
    enum kt_form form; /* a number or a pointer */
    bool known;        /* whether `type`, of the number or of the pointer's elements, is known */
    enum kt_type type;
    enum kt_setting setting;
};

struct kt_declared {
    char *name, *type; /* either may be NULL */
    uint64_t size;
    bool plain; /* `= {}` makes one of all zeros */
    KT_ARRAY(struct kt_member) members;
};

struct kt_declaration {
    KT_ARRAY(struct kt_declared) parameters, variables;
};

/* The state of a recursive walk through a type, which the readers of debug information and of
 * source share. */
struct kt_walk {
    struct kt_declared *declared;
    char path[256];
    uint64_t offset;
    unsigned depth;
    bool settable;
    bool pointee; /* only the type of the elements is wanted: do not follow pointers */
    unsigned *steps;
};

/* Makes `inner` the walk one level further in: at a field or, if `field` is NULL, at an array's
 * element. Returns false beyond the limits on depth, steps and path length. A field whose name
 * is empty adds nothing to the path. */
bool kt_walk_into(const struct kt_walk *walk, const char *field, uint64_t index, uint64_t offset,
                  struct kt_walk *inner);
/* Adds a member where the walk is. It is left out when memory or the limit has run out. */
void kt_walk_add(const struct kt_walk *walk, struct kt_member member);

uint64_t kt_member_size(const struct kt_member *member);
/* Returns whether it consists entirely of numbers of one type, and if so gives that type. */
bool kt_declared_element(const struct kt_declared *declared, enum kt_type *type);
void kt_declared_free(struct kt_declared *declared);

/* Makes a declaration agree with the captured launch. Afterwards each parameter has an entry,
 * whose members lie within it, and whose name, if any, is an identifier that no other has. What
 * is not declared is taken from the mangled name. */
int kt_declaration_reconcile(struct kt_declaration *declaration, const struct kt_name *name,
                             const struct kt_capture *capture, const struct kt_operation *operation,
                             struct kt_error *err);
void kt_declaration_free(struct kt_declaration *declaration);

bool kt_is_identifier(const char *text);

#endif
