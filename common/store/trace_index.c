#include "common/store/trace_index.h"

#include <stdlib.h>

void kt_trace_index_clear(struct kt_trace_index *index)
{
    kt_strlist_free(&index->kernel_names);
    kt_strlist_free(&index->notes);
    kt_strlist_free(&index->remarks);
    free(index->kernels.items);
    free(index->parameters.items);
    free(index->calls.items);
    free(index->frames.items);
    free(index->python_sites.items);
    free(index->modules.items);
    free(index->findings.items);
    free(index->overlaps.items);
    kt_python_frames_clear(&index->python);
}
