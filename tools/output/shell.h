/* Where ktrace is, and words that a shell reads back unchanged. */
#ifndef KT_SHELL_H
#define KT_SHELL_H

#include "common/util/files.h"

/* A path in the tree that holds this program, such as "lib/libktrace.so". It must exist. */
int kt_installed_path(const char *relative, char path[PATH_MAX], struct kt_error *err);

struct kt_shell_word {
    char text[4 * PATH_MAX + 4];
};
struct kt_shell_word kt_shell_word(const char *text);

#endif
