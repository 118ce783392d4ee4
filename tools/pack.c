#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/command.h"
#include "tools/target.h"

enum { OUT, FORCE, SHARE };

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *path = invocation->values[OUT];
    struct kt_study study;
    struct stat info;
    if (!path)
        return kt_fail(err, "'pack' needs -o FILE");
    if (!invocation->values[FORCE] && stat(path, &info) == 0 && info.st_size)
        return kt_fail(err, "'%s' exists; name another file, or replace it with --force", path);
    kt_run_set_privacy(invocation->values[SHARE] != NULL);
    int status = kt_target_study(invocation->operands[0], &study, err);
    if (status == 0) {
        struct kt_progress progress =
            kt_progress_begin("packing", kt_capture_packed_size(study.capture));
        status = kt_capture_write_packed(path, study.file, true, &progress, err);
        kt_progress_end(&progress);
    }
    if (status == 0 && stat(path, &info) == 0)
        kt_say("wrote '%s' (%s)", path, kt_size_text((uint64_t)info.st_size).text);
    kt_study_close(&study);
    return status;
}

const struct kt_command kt_pack_command = {
    .name = "pack",
    .usage = "CAPTURE -o FILE",
    .summary = "write a capture as one compressed, self-contained file",
    .operand = "CAPTURE",
    .flags = {
        [OUT] = { "out", 'o', "FILE", "the file to write" },
        [FORCE] = { "force", 0, NULL, "replace that file if it exists" },
        [SHARE] = KT_FLAG_SHARE,
    },
    .run = run,
};
