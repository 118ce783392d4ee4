/* Builds one form of a project in a scratch folder, with its own Makefile, and compares its machine
 * code with the recorded. */
#ifndef KT_TRIAL_BUILD_H
#define KT_TRIAL_BUILD_H

#include "replay/generate/project_plan.h"
#include "replay/source/parser.h"

/* One build of one form of the project, and the code that it produced. */
struct kt_build_attempt {
    enum kt_project_mode mode;
    bool cut;
    enum kt_code_match match;
    char *cubin;
    size_t size;
    struct kt_ptx_traits traits;
    unsigned toolkit_version;
    char *other_variable;    /* one whose initial value is not the recorded, or NULL */
    bool lacks_kernel;       /* it compiled, but not to the kernel */
    struct kt_error failure; /* why the build has no such kernel */
};

/* A file that may be the one that the application's build compiled, with one set of flags. */
struct kt_source_candidate {
    const char *path;
    struct kt_unit unit;
    struct kt_parse parse;
    struct kt_error no_parse;
    struct kt_strlist missed; /* names that the compiler missed in a cut */
    struct kt_build_attempt cut, whole, *chosen;
    enum kt_code_match match; /* the best match of any form of this file */
};

struct kt_source_search {
    struct kt_project_plan *project;
    struct kt_origin origin;
    char scratch[PATH_MAX];
    unsigned builds;
    /* A failure of this machine, such as a full disk. It says nothing about the source, so it ends
     * the search and does not make the project fall back to a lesser form. */
    struct kt_error obstacle;
};

bool kt_search_is_obstructed(const struct kt_source_search *search);
/* Notes a failure as the obstacle, if it is one of this machine. */
void kt_search_check_failure(struct kt_source_search *search, const struct kt_error *failure);

/* Sets the project plan to the form of this attempt. The plan borrows the candidate's unit. */
int kt_attempt_apply(const struct kt_source_search *search, const struct kt_source_candidate *c,
                     const struct kt_build_attempt *attempt, struct kt_error *err);
/* Replaces the attempt with a build of this form, and logs that. A cut is widened and built again
 * while it lacks what the compiler asks for. */
void kt_attempt_build(struct kt_source_search *search, struct kt_source_candidate *c,
                      struct kt_build_attempt *attempt, enum kt_project_mode mode, bool cut);
void kt_attempt_free(struct kt_build_attempt *attempt);

/* Returns the identifier that a compiler's message calls undefined, if it is spelled as macros are.
 * Otherwise the text is empty. */
struct kt_macro_name {
    char text[128];
};
struct kt_macro_name kt_missing_macro(const struct kt_error *failure);

#endif
