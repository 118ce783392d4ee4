#include "common/util/install.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <unistd.h>

/* Gives the path of the program or shared library that holds this code. */
static int find_own_file(char path[PATH_MAX], struct kt_error *err)
{
    static const char program[] = "/proc/self/exe";
    char origin[PATH_MAX];
    struct link_map *module = NULL;
    Dl_info info;
    if (!dladdr1(program, &info, (void **)&module, RTLD_DL_LINKMAP) || !module->l_name[0])
        return kt_path(path, err, "%s", program);
    /* The library's name may be relative to a working folder that the program has since left,
     * whereas the loader made its origin absolute when it loaded it. */
    if (module->l_name[0] == '/' || dlinfo(module, RTLD_DI_ORIGIN, origin) < 0)
        return kt_path(path, err, "%s", module->l_name);
    return kt_path(path, err, "%s/%s", origin, basename(module->l_name));
}

int kt_installed_path(const char *relative, char path[PATH_MAX], struct kt_error *err)
{
    char file[PATH_MAX], folder[PATH_MAX], root[PATH_MAX];
    if (find_own_file(file, err) < 0 || kt_folder_of(file, folder, err) < 0)
        return -1;
    if (kt_ends_with(folder, "/lib/ktrace"))
        *strrchr(folder, '/') = '\0';
    if (kt_folder_of(folder, root, err) < 0 || kt_path(path, err, "%s/%s", root, relative) < 0)
        return -1;
    if (access(path, R_OK) < 0)
        return kt_fail_unavailable(
            err, "cannot read '%s': %s; move ktrace's bin and lib folders together", path,
            strerror(errno));
    return 0;
}
