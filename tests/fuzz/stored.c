/* Stored files, through whole commands. An input is a byte that picks a sample, one that picks a
 * command, and edits. Inputs in regressions/ count on the order of these tables: add at the ends.
 */
#include <ftw.h>
#include <sys/stat.h>

#include "common/store/capture_file.h"
#include "replay/check/happens_before.h"
#include "replay/check/owners.h"
#include "tests/fuzz/edits.h"

#define WORD_LIMIT 8
/* In a command, these stand for the edited sample and for the original. */
#define EDITED "E"
#define ORIGINAL "O"

struct sample {
    const char *path;   /* a file or a run */
    const char *edited; /* the file in a run */
    const char *suffix; /* that makes a target of the path */
};

static const char *const capture_commands[][WORD_LIMIT] = {
    { "show", EDITED, "--all" },
    { "show", EDITED, "--json" },
    { "show", EDITED, "--as", "0=f32" },
    { "export", EDITED, "--format=json" },
    { "export", EDITED, "--format=npy", "-o", "out" },
    { "pack", EDITED, "-o", "out" },
    { "generate", EDITED, "--recorded", "-o", "out" },
    { "generate", EDITED, "--recorded", "--data=json", "-o", "out" },
    { "diff", EDITED, ORIGINAL },
    { "diff", ORIGINAL, EDITED, "--json" },
    { "test", EDITED, "--list" },
};

/* With no GPU, those that need one end when they have read all that they can without it. */
static const char *const recording_commands[][WORD_LIMIT] = {
    { "show", EDITED, "--all" },
    { "show", EDITED, "--json" },
    { "pack", EDITED, "-o", "out" },
    { "test", EDITED, "--list" },
    { "history", EDITED, "0[1]", "--json" },
    { "history", EDITED, "1[0,1]", "--as", "1=f32[2,2]" },
};

static const char *const run_commands[][WORD_LIMIT] = {
    { "ls", EDITED },
    { "ls", EDITED, "--json" },
    { "ls", EDITED, "-k", "nothing" },
    { "export", EDITED, "--format=json" },
    { "why", EDITED, "--all" },
    { "why", EDITED, "--json" },
    { "diff", EDITED, ORIGINAL },
    { "diff", ORIGINAL, EDITED, "--json" },
    { "summary", EDITED, "--all" },
    { "summary", EDITED, "--json" },
    { "export", EDITED, "--format=perfetto" },
};

static const char *const check_commands[][WORD_LIMIT] = {
    { "why", EDITED },
    { "why", EDITED, "--all" },
    { "why", EDITED, "--json" },
    { "why", EDITED, "--suppress", SAMPLES "ktrace.suppress" },
};

static size_t sample_length;

static int copy_entry(const char *path, const struct stat *info, int kind)
{
    char copy[PATH_MAX], *bytes;
    size_t size;
    struct kt_error err;
    (void)info;
    FUZZ_REQUIRE(kt_path(copy, &err, "sample%s", path + sample_length) == 0);
    if (kind == FTW_D)
        return mkdir(copy, 0700);
    FUZZ_REQUIRE(kt_read_file(path, KT_MIB, &bytes, &size, &err) == 0);
    fuzz_write_file(copy, (struct fuzz_input){ (unsigned char *)bytes, size });
    free(bytes);
    return 0;
}

/* Leaves the edited copy as "sample". */
static void copy_and_edit(const struct sample *sample, struct fuzz_input edits)
{
    char file[PATH_MAX];
    sample_length = strlen(sample->path);
    FUZZ_REQUIRE(ftw(sample->path, copy_entry, 8) == 0);
    kt_path(file, &(struct kt_error){ 0 }, "sample%s", sample->edited);
    (kt_ends_with(file, "/journal") ? fuzz_edit_journal : fuzz_edit_hdf5)(file, &edits);
}

static void edit_and_run(const struct sample *sample, const char *const *command,
                         struct fuzz_input edits)
{
    char edited[PATH_MAX], original[PATH_MAX];
    const char *words[WORD_LIMIT] = { 0 };
    struct kt_error err;
    copy_and_edit(sample, edits);
    kt_path(edited, &err, "sample%s", sample->suffix);
    kt_path(original, &err, "%s%s", sample->path, sample->suffix);
    for (size_t i = 0; command[i]; i++)
        words[i] = !strcmp(command[i], EDITED)     ? edited
                   : !strcmp(command[i], ORIGINAL) ? original
                                                   : command[i];
    fuzz_run_command(words);
    kt_remove_tree("sample");
}

/* Not modulo the counts, which would give old inputs a new meaning when a table grows. */
#define PICK_AND_RUN(samples, commands, input)                                                     \
    do {                                                                                           \
        size_t sample = fuzz_take_number(&(input), 1), command = fuzz_take_number(&(input), 1);    \
        if (sample < KT_COUNT(samples) && command < KT_COUNT(commands))                            \
            edit_and_run(&(samples)[sample], (commands)[command], (input));                        \
    } while (0)

void fuzz_capture(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { FIXTURES "v1/finished", "/vm-1040/captures/6-append.h5", ":6" },
        { FIXTURES "v1/killed", "/vm-1115/captures/1-await_flag.h5", ":1" },
        { FIXTURES "v1/killed", "/vm-1115/chunks/1.h5", ":1" },
        { FIXTURES "v1/textures.h5", "", "" },
        { FIXTURES "v2/shrunk.h5", "", "" },
        { KT_SOURCE "/docs/example/blur.h5", "", "" },
    };
    PICK_AND_RUN(samples, capture_commands, input);
}

void fuzz_suite(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { FIXTURES "v2/suite.h5", "", "" },
        { FIXTURES "v2/suite.h5", "", ":1" },
        { FIXTURES "v2/suite.h5", "", ":6" },
    };
    PICK_AND_RUN(samples, capture_commands, input);
}

void fuzz_recording(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { FIXTURES "v3/recording-pitched.h5", "", "" },
        { FIXTURES "v3/recording-reuse.h5", "", "" },
        { FIXTURES "v3/recording-chain.h5", "", "" },
        { FIXTURES "v3/recording-reuse.h5", "", ":4" },
        { FIXTURES "v3/recording-chain.h5", "", ":2" },
        { SAMPLES "dangling-table", "/vm-21867/recordings/1.h5", "/vm-21867/recordings/1.h5" },
        { SAMPLES "missing-wait", "/vm-21837/recordings/1.h5", ":2" },
    };
    PICK_AND_RUN(samples, recording_commands, input);
}

void fuzz_trace(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { FIXTURES "v1/finished", "/vm-1040/trace.h5", "" },
        { FIXTURES "v2/digested", "/vm-828/trace.h5", "" },
        { FIXTURES "v2/digested", "/vm-828/fingerprints.h5", "" },
        { FIXTURES "v2/marked", "/vm-958/trace.h5", "" },
        { FIXTURES "v2/findings", "/vm-4357/trace.h5", "" },
        { FIXTURES "v2/suspect-note", "/vm-3774/trace.h5", "" },
        { FIXTURES "v2/regions/a", "/vm-9114/fingerprints.h5", "" },
    };
    PICK_AND_RUN(samples, run_commands, input);
}

void fuzz_journal(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { FIXTURES "v1/killed", "/vm-1115/journal", "" },
        { FIXTURES "v2/unfinished", "/vm-1150/journal", "" },
        { FIXTURES "v2/findings-journal", "/vm-4892/journal", "" },
    };
    PICK_AND_RUN(samples, run_commands, input);
}

/* The sample has too many launches for the commands that print each. */
void fuzz_compacted(struct fuzz_input input)
{
    static const struct sample samples[] = { { FIXTURES "v3/compacted", "/vm-14368/journal", "" } };
    static const char *const commands[][WORD_LIMIT] = {
        { "ls", EDITED, "-k", "nothing" },
        { "why", EDITED, "--json" },
        { "summary", EDITED, "--json" },
    };
    PICK_AND_RUN(samples, commands, input);
}

void fuzz_check(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { SAMPLES "missing-wait", "/vm-21837/check.h5", "" },
        { SAMPLES "dangling-table", "/vm-21867/check.h5", "" },
        { SAMPLES "flag", "/vm-21897/check.h5", "" },
        { SAMPLES "missing-wait", "/vm-21837/trace.h5", "" },
    };
    PICK_AND_RUN(samples, check_commands, input);
}

static void follow_recording(const struct kt_capture *capture)
{
    struct kt_owners owners = { .capture = capture };
    struct kt_happens_before order = { 0 };
    struct kt_error err;
    for (size_t i = 0; i < capture->operations.count; i++) {
        const struct kt_operation_row *row = &capture->operations.items[i];
        if (!kt_owners_advance(&owners, i) || kt_happens_before_follow(&order, row, i, &err) < 0)
            break;
        uint64_t address = kt_min(row->transfer.address, KT_ADDRESS_LIMIT);
        struct kt_owner owner = kt_owners_at(&owners, address);
        FUZZ_REQUIRE(owner.start <= address && address < owner.end && order.primary <= i);
    }
    kt_happens_before_free(&order);
    kt_owners_free(&owners);
}

/* What `replay --check` makes of a recording's order and lifetimes. No command gets that far with
 * no GPU, so this has no byte for a command. */
void fuzz_order(struct fuzz_input input)
{
    static const struct sample samples[] = {
        { SAMPLES "missing-wait/vm-21837/recordings/1.h5", "", "" },
        { SAMPLES "dangling-table/vm-21867/recordings/1.h5", "", "" },
        { FIXTURES "v3/recording-reuse.h5", "", "" },
    };
    struct kt_capture_file *file;
    size_t sample = fuzz_take_number(&input, 1);
    if (sample >= KT_COUNT(samples))
        return;
    copy_and_edit(&samples[sample], input);
    if (kt_capture_file_open("sample", &file, &(struct kt_error){ 0 }) == 0) {
        follow_recording(kt_capture_file_capture(file));
        kt_capture_file_close(file);
    }
    kt_remove_tree("sample");
}
