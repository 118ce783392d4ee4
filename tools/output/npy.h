/* Writes tensors as NumPy's .npy files, in version 1.0 of that format. */
#ifndef KT_NPY_H
#define KT_NPY_H

#include "common/read/views.h"

/* Writes NAME.before.npy and NAME.after.npy for each view in `tensors` or, with none, for each
 * buffer and each of the framework's tensors. Types that NumPy lacks (bf16, fp8) are widened to
 * f32, which holds them exactly. An earlier export's files of those names are removed first. */
int kt_npy_export(const char *folder, struct kt_inspector *inspector,
                  const struct kt_tensors *tensors, struct kt_error *err);

#endif
