/* Works out a launch shape from the values of --grid, --block and --shared, which may be
 * expressions over a search's parameters, the recorded shape and the kernel's integer arguments. */
#ifndef KT_SHAPE_RULE_H
#define KT_SHAPE_RULE_H

#include <stdio.h>

#include "common/read/inspector.h"
#include "common/util/expression.h"
#include "common/util/map.h"
#include "replay/engine/replay.h"

enum kt_shape_part { KT_SHAPE_GRID, KT_SHAPE_BLOCK, KT_SHAPE_SHARED, KT_SHAPE_PARTS };
extern const char *const kt_shape_part_names[KT_SHAPE_PARTS];

struct kt_shape_rule {
    const char *parts[KT_SHAPE_PARTS]; /* NULL for one that stays as it is */
};

/* Where names get their values. The caller sets the first three, any of which may be NULL, and
 * leaves the rest zero. */
struct kt_shape_names {
    const char *source; /* of --source */
    const char *code;   /* of --with, whose names serve if the recorded code has none */
    const struct kt_strlist *parameters; /* NAME=VALUE */
    struct kt_map arguments;             /* by a kernel and a name: reading source is slow */
    struct kt_inspector *inspector;
};

bool kt_shape_rule_is_given(const struct kt_shape_rule *rule);
/* Checks the syntax of one part, and of all. The second names the flag in its message. */
int kt_shape_part_check(enum kt_shape_part part, const char *text, struct kt_error *err);
int kt_shape_rule_check(const struct kt_shape_rule *rule, struct kt_error *err);
/* Changes the given parts of a shape, for the launch of an open capture. */
int kt_shape_rule_apply(const struct kt_shape_rule *rule, struct kt_shape_names *names,
                        struct kt_inspector *inspector, struct kt_shape *shape,
                        struct kt_error *err);
/* Fails if an expression has a name that stands for nothing. */
int kt_shape_rule_check_names(const struct kt_shape_rule *rule, struct kt_shape_names *names,
                              struct kt_inspector *inspector, struct kt_error *err);
/* Gives the same names to another expression. */
struct kt_variables kt_shape_variables(struct kt_shape_names *names,
                                       struct kt_inspector *inspector);
/* Writes the given parts of a shape as flags, each after a space. */
void kt_shape_write_flags(FILE *out, const struct kt_shape_rule *rule,
                          const struct kt_shape *shape);
void kt_shape_names_free(struct kt_shape_names *names);

#endif
