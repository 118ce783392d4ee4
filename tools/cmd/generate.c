/* ktrace generate: writes a standalone project for a capture. replay/generate does the work. */
#include <dirent.h>
#include <string.h>

#include "common/config/run_folder.h"
#include "common/util/log.h"
#include "replay/generate/generate.h"
#include "tools/cmd/command.h"
#include "tools/cmd/open_capture.h"
#include "tools/output/shell.h"

enum { OUT, SOURCE, NVCC_FLAGS, COMMANDS, RECORDED, DATA, AS, FORCE, SHARE };

static bool holds_files(const char *path)
{
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    if (folder)
        closedir(folder);
    return found;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *folder = invocation->values[OUT];
    const char *const *values = invocation->values, *data = values[DATA] ? values[DATA] : "raw";
    const struct kt_generation wanted = {
        .folder = folder,
        .hints = { values[SOURCE], values[NVCC_FLAGS], values[COMMANDS] },
        .views = invocation->views,
        .recorded = values[RECORDED] != NULL,
        .json = strcasecmp(data, "json") == 0,
    };
    ktrace_capture *capture;
    if (!wanted.json && strcasecmp(data, "raw") != 0)
        return kt_fail(err, "--data: '%s' is neither 'raw' nor 'json'", data);
    if (!folder || !*folder)
        return kt_fail(err, "'generate' needs -o DIR");
    if (!invocation->values[FORCE] && holds_files(folder))
        return kt_fail(err, "'%s' is not empty; name another folder, or %s with --force", folder,
                       kt_is_project_folder(folder) ? "overwrite the project in it"
                                                    : "write the project beside its files");
    kt_run_set_privacy(invocation->values[SHARE] != NULL);
    int status = kt_open_capture(invocation->operands[0], &capture, err);
    if (status == 0)
        status = kt_generate(&wanted, &capture->inspector, err);
    if (status == 0)
        kt_log("wrote the project; next: make -C %s run", kt_shell_word(folder).text);
    ktrace_capture_close(capture);
    return status;
}

const struct kt_command kt_generate_command = {
    .name = "generate",
    .usage = "CAPTURE -o DIR [OPTION...]",
    .summary = "write a standalone CUDA or Triton project that replays a capture and checks its result",
    .operand = "CAPTURE",
    .flags = {
        [OUT] = { "out", 'o', "DIR", "the folder to write" },
        [SOURCE] = KT_FLAG_SOURCE,
        [NVCC_FLAGS] = { "nvcc-flags", 0, "FLAGS", "for compiling the source" },
        [COMMANDS] = { "compile-commands", 0, "FILE", "the compile_commands.json, build.ninja or Makefile to take flags from" },
        [RECORDED] = { "recorded", 0, NULL, "run the recorded cubin, even if there is source" },
        [DATA] = { "data", 0, "FORM", "the inputs as 'raw' bytes (default), or as 'json' to edit" },
        [AS] = KT_FLAG_AS,
        [FORCE] = { "force", 0, NULL, "write into a folder that is not empty" },
        [SHARE] = KT_FLAG_SHARE,
    },
    .run = run,
};
