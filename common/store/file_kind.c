#include "common/store/file_kind.h"

#include "common/store/h5/h5_file.h"

bool kt_is_hdf5_file(const char *path)
{
    return kt_h5_is_hdf5(path);
}
