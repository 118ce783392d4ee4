/* Builds and runs the command lines of the web UI's tasks. A first word of "ktrace" means this
 * program. */
#ifndef KT_UI_ARGV_H
#define KT_UI_ARGV_H

#include "common/util/error.h"
#include "common/util/strlist.h"

/* These append words to a command. kt_argv_add() takes words up to a NULL. */
int kt_argv_add(struct kt_strlist *words, struct kt_error *err, ...) __attribute__((sentinel));
int kt_argv_add_all(struct kt_strlist *words, char *const *more, struct kt_error *err);
/* Gives the command as one line quoted for a shell, which the caller frees. NULL when memory runs
 * out. */
char *kt_argv_line(const struct kt_strlist *words);
/* Executes the command in place of this process, or logs why it cannot and exits. Call it only in a
 * child. */
_Noreturn void kt_argv_exec(const struct kt_strlist *words);

#endif
