/* ktrace doctor: checks each thing that ktrace needs on this machine, and prints a line for it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/cuda/cupti_loader.h"
#include "common/cuda/driver.h"
#include "common/util/install.h"
#include "common/util/programs.h"
#include "common/util/utf8.h"
#include "replay/access/sanitizer.h"
#include "replay/source/load_types.h"
#include "tools/cmd/command.h"
#include "tools/output/shell.h"
#include "tools/process/trial.h"

/* A check returns 0 or -1, and either way leaves what it found in `found`. */
#define PASS(found, ...) (kt_error_set((found), KT_EXIT_OK, __VA_ARGS__), 0)

static int check_library(struct kt_error *found)
{
    char library[PATH_MAX], recorder[PATH_MAX];
    if (kt_installed_path("lib/libktrace.so", library, found) < 0 ||
        kt_installed_path("lib/ktrace/ktrace-recorder", recorder, found) < 0)
        return -1;
    if (access(recorder, X_OK) < 0)
        return kt_fail_unavailable(found, "cannot run '%s': %s", recorder, strerror(errno));
    return PASS(found, "%s", library);
}

static int check_gpu(struct kt_error *found)
{
    char name[96];
    int count, version;
    uint32_t capability;
    CUdevice device;
    if (kt_driver_start(found) < 0 || KT_CU(found, cuDriverGetVersion, &version) < 0 ||
        KT_CU(found, cuDeviceGetCount, &count) < 0 || KT_CU(found, cuDeviceGet, &device, 0) < 0 ||
        KT_CU(found, cuDeviceGetName, name, sizeof(name), device) < 0 ||
        kt_driver_capability(device, &capability, found) < 0)
        return -1;
    if (version / 1000 < CUDA_VERSION / 1000)
        return kt_fail_unavailable(
            found,
            "the driver is for CUDA %d, and this ktrace was built with CUDA %d; "
            "build it with the older toolkit",
            version / 1000, CUDA_VERSION / 1000);
    return PASS(found, "%s (sm_%u), %d in all; the driver is for CUDA %d.%d", name, capability,
                count, version / 1000, version % 1000 / 10);
}

static int check_cupti(struct kt_error *found)
{
    if (kt_cupti_load(found) < 0)
        return -1;
    return PASS(found, "%s (API version %u)", kt_cupti.path, kt_cupti.version);
}

static int check_trial(struct kt_error *found)
{
    if (kt_try_capture_and_replay(found) < 0)
        return -1;
    return PASS(found, "a small kernel was captured, and its replay gave the same");
}

static int check_streams(struct kt_error *found)
{
    if (!kt_cu.cuCtxRecordEvent)
        return kt_fail_unavailable(found, "with a driver before CUDA 12.5, a capture cannot wait "
                                          "for other streams, and lists that as a gap");
    return PASS(found, "a capture waits for the work of other streams");
}

static int check_compiler(struct kt_error *found)
{
    char nvcc[PATH_MAX], make[PATH_MAX];
    if (kt_find_nvcc(nvcc, found) < 0)
        return kt_error_wrap(found, "only for generated projects and .cu files");
    if (kt_find_program("make", make))
        return kt_fail_unavailable(found,
                                   "make is not on the PATH; only generated projects need it");
    return PASS(found, "%s", nvcc);
}

static int check_parser(struct kt_error *found)
{
    const char *path;
    if (kt_source_parser_path(&path, found) < 0)
        return kt_error_wrap(
            found, "only for cutting a kernel out of its source, and for its arguments' names");
    return PASS(found, "%s", path);
}

static int check_sanitizer(struct kt_error *found)
{
    char path[PATH_MAX];
    if (kt_sanitizer_find(path, found) < 0)
        return kt_error_wrap(found, "only for --check");
    return PASS(found, "%s", path);
}

static int check_folder(struct kt_error *found)
{
    if (access(".", W_OK) < 0)
        return kt_fail_unavailable(found, "cannot write here (%s); name a run's folder with -o",
                                   strerror(errno));
    return PASS(found, "runs can be written here");
}

static const struct {
    const char *name;
    int (*check)(struct kt_error *found);
    bool needed;
    bool builds_on_others; /* it is left out if something that is needed is missing */
} checks[] = {
    { "library", check_library, .needed = true },
    { "GPU", check_gpu, .needed = true },
    { "CUPTI", check_cupti, .needed = true },
    { "trial", check_trial, .needed = true, .builds_on_others = true },
    { "streams", check_streams, .builds_on_others = true },
    { "compiler", check_compiler, .needed = false },
    { "parser", check_parser, .needed = false },
    { "sanitizer", check_sanitizer, .needed = false },
    { "folder", check_folder, .needed = false },
};

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    bool ready = true;
    (void)invocation, (void)err;
    for (size_t i = 0; i < KT_COUNT(checks); i++) {
        struct kt_error found;
        if (checks[i].builds_on_others && !ready)
            continue;
        bool passed = checks[i].check(&found) == 0;
        printf("%-8s %-9s %s\n",
               passed             ? "ok"
               : checks[i].needed ? "MISSING"
                                  : "note",
               checks[i].name, kt_sanitize(found.message));
        ready &= passed || !checks[i].needed;
    }
    puts(ready ? "ktrace can trace, capture and replay here."
               : "ktrace cannot capture and replay here. It can still list, show, export, pack and "
                 "generate.");
    return ready ? KT_EXIT_OK : KT_EXIT_UNAVAILABLE;
}

const struct kt_command kt_doctor_command = {
    .name = "doctor",
    .usage = "",
    .summary = "capture and replay a small kernel, and say what is missing on this machine",
    .run = run,
};
