/* Where ktrace and other programs are, and words that a shell reads back unchanged. */
#ifndef KT_SHELL_H
#define KT_SHELL_H

#include "common/files.h"

/* A path in the tree that holds this program, such as "lib/libktrace.so". It must exist. */
int kt_installed_path(const char *relative, char path[PATH_MAX], struct kt_error *err);
/* Looks a program up as a shell would. Returns 0, or an errno value. */
int kt_find_program(const char *name, char path[PATH_MAX]);

struct kt_shell_word {
    char text[4 * PATH_MAX + 4];
};
struct kt_shell_word kt_shell_word(const char *text);

#endif
