/* Lists the folders that may hold CUPTI, the best first. If memory runs out, folders are
 * silently left out. */
#ifndef KT_CUPTI_FOLDERS_H
#define KT_CUPTI_FOLDERS_H

#include "common/util/strlist.h"

/* Adds the folders of $CUDA_HOME, of the toolkit that ktrace was built with (which may be NULL),
 * and of /usr/local/cuda. */
void kt_cupti_add_toolkit_folders(struct kt_strlist *folders, const char *of_build);
/* Adds the folders where pip and conda put CUPTI: beside the application's libraries, beside
 * ktrace, and in the Python environments that variables name. */
void kt_cupti_add_python_folders(struct kt_strlist *folders);
/* Adds the folders of LD_LIBRARY_PATH. The dynamic loader searches them by itself, so they serve
 * only to explain why it found nothing. */
void kt_cupti_add_library_path(struct kt_strlist *folders);

#endif
