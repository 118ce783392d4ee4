/* Command lines that the page runs. A first word "ktrace" means this program. */
#ifndef KT_UI_ARGV_H
#define KT_UI_ARGV_H

#include "common/util/error.h"
#include "common/util/strlist.h"

/* These append to a command. The first takes words up to a NULL. */
int kt_argv_add(struct kt_strlist *words, struct kt_error *err, ...) __attribute__((sentinel));
int kt_argv_add_all(struct kt_strlist *words, char *const *more, struct kt_error *err);
/* The caller frees it. NULL when memory runs out. */
char *kt_argv_line(const struct kt_strlist *words);
/* In a child: becomes the command, or says why not and exits. */
_Noreturn void kt_argv_exec(const struct kt_strlist *words);

#endif
