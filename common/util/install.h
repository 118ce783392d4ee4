/* Finds the files of ktrace's own tree, which is a build tree or an installed one. No path is
 * compiled in: the tree is found from the program or shared library that holds this code, which
 * lies in its bin, lib or lib/ktrace. A tree therefore works wherever it is moved. */
#ifndef KT_INSTALL_H
#define KT_INSTALL_H

#include "common/util/files.h"

/* Gives the absolute path of a file such as "lib/libktrace.so", and fails if it cannot be read. */
int kt_installed_path(const char *relative, char path[PATH_MAX], struct kt_error *err);

#endif
