/* Reads a Ninja file, such as CMake or PyTorch's cpp_extension writes, without running anything. */
#ifndef KT_NINJA_H
#define KT_NINJA_H

#include "replay/buildsystems/commands.h"

/* Adds the commands of the build statements that have the source as an input. Lines that are not
 * understood, and missing includes, are passed over. */
int kt_ninja_commands(const char *path, struct kt_compile_commands *commands, struct kt_error *err);

#endif
