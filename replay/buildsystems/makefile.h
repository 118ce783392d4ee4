/* Reads a Makefile's assignments, conditionals, includes and rules, without running anything. */
#ifndef KT_MAKEFILE_H
#define KT_MAKEFILE_H

#include "replay/buildsystems/commands.h"

/* Adds the commands of the recipes that compile the source, those of explicit rules first. `folder`
 * is where make would run. Lines that are not understood, and missing includes, are passed over. */
int kt_makefile_commands(const char *path, const char *folder, struct kt_compile_commands *commands,
                         struct kt_error *err);

#endif
