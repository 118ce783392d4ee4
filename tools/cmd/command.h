/* What a subcommand is. Each file of this folder defines one struct kt_command, which parses its
 * values, calls a library and prints. tools/main.c lists the commands and parses their flags. */
#ifndef KT_COMMAND_H
#define KT_COMMAND_H

#include "common/util/base.h"
#include "common/util/error.h"

#define KT_FLAG_LIMIT 64  /* a command's flags, and the empty one that ends them */
#define KT_VIEW_LIMIT 256 /* times that a flag may be repeated */

struct kt_flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help; NULL for a switch */
    const char *help;
};

/* All of ktrace's commands, in the order of the help. */
struct kt_command_list {
    const struct kt_command *const *items;
    size_t count;
};

/* A command line that has been parsed. */
struct kt_invocation {
    const char *values[KT_FLAG_LIMIT];         /* by flag: NULL when absent, "1" for a switch */
    const char *views[KT_VIEW_LIMIT + 1];      /* each --as, and then NULL */
    const char *parameters[KT_VIEW_LIMIT + 1]; /* each --param, the other flag that repeats */
    char **operands;                           /* ends with NULL */
    char **application;              /* see `takes_application`; NULL when there is none */
    char **argv;                     /* of the whole program */
    struct kt_command_list commands; /* for a command that describes the others */
};

struct kt_command {
    const char *name, *usage, *summary;
    const char *operand; /* what the one operand is called; NULL when there is none */
    bool takes_program;  /* the operands are a command line, and the flags those of a recording */
    bool takes_many;     /* that operand may be given several times */
    /* A command line may follow "--", and the operand may be left out. */
    bool takes_application;
    struct kt_flag flags[KT_FLAG_LIMIT - 1];
    /* Returns the exit code, or -1 with `err` set. */
    int (*run)(const struct kt_invocation *invocation, struct kt_error *err);
};

#define KT_FLAG_AT                                                                                 \
    {                                                                                              \
        "at", 0, "PLACE", "only launches made at a line, module or operator, such as model.py:42"  \
    }
#define KT_FLAG_STEP                                                                               \
    {                                                                                              \
        "step", 0, "LIST", "only launches in these steps, from 1"                                  \
    }
#define KT_FLAG_NVTX                                                                               \
    {                                                                                              \
        "nvtx", 0, "RANGE", "only launches inside this NVTX range"                                 \
    }
#define KT_FLAG_JSON                                                                               \
    {                                                                                              \
        "json", 0, NULL, "print JSON"                                                              \
    }
#define KT_FLAG_AS                                                                                 \
    {                                                                                              \
        "as", 0, "ARG=TYPE[SHAPE]", "what is at an argument's pointer: 0=bf16[8,768]; repeats"     \
    }
#define KT_FLAG_PARAM                                                                              \
    {                                                                                              \
        "param", 0, "NAME=VALUE",                                                                  \
            "a constexpr or num_warps of a .py file, or a macro of a .cu file; repeats"            \
    }
#define KT_FLAG_SOURCE                                                                             \
    {                                                                                              \
        "source", 0, "FILE|DIR", "the kernel's source, if the cubin does not lead to it"           \
    }
#define KT_FLAG_GRID                                                                               \
    {                                                                                              \
        "grid", 0, "EXPR", "another grid, such as 8x8 or 'cdiv(n, 128)'"                           \
    }
#define KT_FLAG_BLOCK                                                                              \
    {                                                                                              \
        "block", 0, "EXPR", "another block"                                                        \
    }
#define KT_FLAG_SHARED                                                                             \
    {                                                                                              \
        "shared", 0, "EXPR", "another amount of dynamic shared memory"                             \
    }
#define KT_FLAG_PERTURB                                                                            \
    {                                                                                              \
        "perturb", 0, NULL, "also compare with the recorded code on changed float inputs"          \
    }
#define KT_FLAG_NO_POISON                                                                          \
    {                                                                                              \
        "no-poison", 0, NULL, "do not also run with poison in the outputs, which is faster"        \
    }
#define KT_FLAG_SUPPRESS                                                                           \
    {                                                                                              \
        "suppress", 0, "FILE", "findings of --check that are known (default: ktrace.suppress)"     \
    }
#define KT_FLAG_SHARE                                                                              \
    {                                                                                              \
        "share", 0, NULL, "let other users read what is written"                                   \
    }

/* Fills in all of a command's flags, and after them one with no name. */
void kt_command_flags(const struct kt_command *command, struct kt_flag flags[KT_FLAG_LIMIT]);
/* Returns whether a flag's value may be left out, as in --on-nan[=TYPE]. */
bool kt_flag_is_optional(const struct kt_flag *flag);
bool kt_flag_repeats(const struct kt_flag *flag);

#endif
