/* Quotes text for the commands that ktrace suggests, so that a shell reads it back unchanged. */
#ifndef KT_SHELL_H
#define KT_SHELL_H

#include "common/util/files.h"

struct kt_shell_word {
    char text[4 * PATH_MAX + 4];
};
struct kt_shell_word kt_shell_word(const char *text);

#endif
