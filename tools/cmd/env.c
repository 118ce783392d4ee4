/* ktrace env: prints shell lines that put this ktrace on the PATH, its library on the loader's
 * path, and its package on Python's. */
#include <stdio.h>
#include <string.h>

#include "common/util/install.h"
#include "tools/cmd/command.h"
#include "tools/output/shell.h"

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    char lib[PATH_MAX], bin[PATH_MAX], python[PATH_MAX];
    (void)invocation;
    if (kt_installed_path("lib/libktrace.so", lib, err) < 0 ||
        kt_installed_path("bin", bin, err) < 0)
        return -1;
    *strrchr(lib, '/') = '\0';
    if (strpbrk(lib, ":;$"))
        return kt_fail_unavailable(
            err,
            "'%s' holds ':', ';' or '$', which LD_LIBRARY_PATH cannot; move ktrace, "
            "or give CUDA_INJECTION64_PATH the library's full path",
            lib);
    printf("export LD_LIBRARY_PATH=%s\"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"\n",
           kt_shell_word(lib).text);
    printf("export PATH=%s\"${PATH:+:$PATH}\"\n", kt_shell_word(bin).text);
    /* A wheel has no such folder, because its package is in the environment already. */
    if (kt_installed_path("share/ktrace/python", python, &(struct kt_error){ 0 }) == 0)
        printf("export PYTHONPATH=%s\"${PYTHONPATH:+:$PYTHONPATH}\"\n", kt_shell_word(python).text);
    return KT_EXIT_OK;
}

const struct kt_command kt_env_command = {
    .name = "env",
    .usage = "   (as in: eval \"$(ktrace env)\")",
    .summary = "print the shell lines that make the bare name libktrace.so load",
    .run = run,
};
