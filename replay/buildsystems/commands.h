/* The commands with which a build compiles one source file. The readers of this folder take them
 * from a build's files, which may be a stranger's, and never run anything. */
#ifndef KT_BUILD_COMMANDS_H
#define KT_BUILD_COMMANDS_H

#include "common/util/paths.h"

/* Stands in a command line for text that only running a program would give. */
#define KT_UNKNOWN_TEXT "\001"
#define KT_BUILD_FILE_LIMIT (256 * KT_MIB)
#define KT_BUILD_INCLUDE_DEPTH 8

struct kt_compile_command {
    struct kt_pathname folder; /* where its relative paths start */
    struct kt_strlist words;
};

struct kt_compile_commands {
    const char *source; /* an absolute path */
    KT_ARRAY(struct kt_compile_command) found;
};

/* Adds those commands of a shell's line in which nvcc compiles the source, without the words that
 * only a shell could fill in. The line starts in `folder`. Returns 0, or -1 when memory runs out.
 */
int kt_compile_commands_add(struct kt_compile_commands *commands, const char *folder,
                            const char *line);
void kt_compile_commands_free(struct kt_compile_commands *commands);

#endif
