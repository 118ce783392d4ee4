/* The folders that may hold CUPTI, best first. One that memory does not suffice for is left out. */
#ifndef KT_CUPTI_FOLDERS_H
#define KT_CUPTI_FOLDERS_H

#include "common/util/strlist.h"

/* $CUDA_HOME, the toolkit that ktrace was built with (which may be NULL), and /usr/local/cuda. */
void kt_cupti_add_toolkit_folders(struct kt_strlist *folders, const char *of_build);
/* Where pip and conda put it: beside the application's libraries, beside ktrace, and in the Python
 * environments that variables name. */
void kt_cupti_add_python_folders(struct kt_strlist *folders);
/* The loader searches these by itself; they serve to explain why it found nothing. */
void kt_cupti_add_library_path(struct kt_strlist *folders);

#endif
