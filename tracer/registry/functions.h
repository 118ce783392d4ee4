/* Asks the driver about a kernel's handle. The CUDA runtime launches a CUkernel in the place of a
 * CUfunction, and the cuFunc* calls refuse a CUkernel, so these functions accept either kind. */
#ifndef KT_FUNCTIONS_H
#define KT_FUNCTIONS_H

#include "common/cuda/driver.h"

/* Returns true for a CUfunction and false for a CUkernel. */
bool kt_is_cufunction(CUfunction handle);
/* Gives the CUfunction for the handle in the current context, and loads it. */
CUresult kt_function_resolve(CUfunction handle, CUfunction *function);
/* Returns the mangled name, or NULL. `is_cufunction` is the answer of kt_is_cufunction(). */
const char *kt_function_name(CUfunction handle, bool is_cufunction);

#endif
