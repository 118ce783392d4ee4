/* What a wheel puts on the PATH. It is not a script, because Python and the shells change the
 * signals or the variables that the traced application would inherit. */
#include <errno.h>
#include <unistd.h>

#include "common/util/files.h"
#include "common/util/log.h"

int main(int argc, char **argv)
{
    char bin[PATH_MAX], path[PATH_MAX];
    struct kt_error err;
    (void)argc;
    if (kt_folder_of("/proc/self/exe", bin, &err) < 0 ||
        kt_path(path, &err, "%s/../libexec/ktrace/bin/ktrace", bin) < 0) {
        kt_log("%s", err.message);
        return KT_EXIT_UNAVAILABLE;
    }
    execv(path, argv);
    kt_log("cannot run '%s': %s; install ktrace again", path, strerror(errno));
    return KT_EXIT_UNAVAILABLE;
}
