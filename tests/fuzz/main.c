/* fuzz HARNESS FILE... runs each file through a harness. Built with KTRACE_FUZZ, what follows the
 * harness's name is libFuzzer's command line. With no arguments it lists the harnesses. */
#include <cjson/cJSON.h>
#include <getopt.h>
#include <unistd.h>

#include "common/util/utf8.h"
#include "tests/fuzz/fuzz.h"

/* The program holds all of ktrace's objects, so the linker is told to start here instead. */
int ktrace_main(int argc, char **argv) __asm__("__real_main");
int start(int argc, char **argv) __asm__("__wrap_main");
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*run)(const uint8_t *, size_t));

static const struct {
    const char *name;
    fuzz_harness *run;
} harnesses[] = {
    { "capture", fuzz_capture },
    { "suite", fuzz_suite },
    { "trace", fuzz_trace },
    { "journal", fuzz_journal },
    { "compacted", fuzz_compacted },
    { "cubin", fuzz_cubin },
    { "name", fuzz_name },
    { "option", fuzz_option },
    { "view", fuzz_view },
    { "data", fuzz_data },
    { "tolerances", fuzz_tolerances },
    { "database", fuzz_database },
    { "recording", fuzz_recording },
    { "element", fuzz_element },
    { "check", fuzz_check },
    { "order", fuzz_order },
    { "suppressions", fuzz_suppressions },
};

static fuzz_harness *chosen;
static char home[PATH_MAX], scratch[PATH_MAX];

void fuzz_give_up(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, what);
    abort();
}

uint64_t fuzz_take_number(struct fuzz_input *input, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size && input->size; i++, input->size--)
        number |= (uint64_t)*input->bytes++ << 8 * i;
    return number;
}

char *fuzz_take_line(struct fuzz_input *input)
{
    const unsigned char *end = memchr(input->bytes, '\n', input->size);
    size_t length = end ? (size_t)(end - input->bytes) : input->size;
    char *line = strndup((const char *)input->bytes, length);
    FUZZ_REQUIRE(line);
    input->bytes += length + (end != NULL);
    input->size -= length + (end != NULL);
    return line;
}

void fuzz_write_file(const char *path, struct fuzz_input content)
{
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(file && fwrite(content.bytes, 1, content.size, file) == content.size);
    FUZZ_REQUIRE(fclose(file) == 0);
}

static void require_json(const char *path)
{
    char *text;
    size_t size;
    FUZZ_REQUIRE(kt_read_file(path, KT_GIB, &text, &size, &(struct kt_error){ 0 }) == 0);
    cJSON *json = cJSON_ParseWithOpts(text, NULL, true);
    char *mended = strdup(text);
    FUZZ_REQUIRE(json && mended && strcmp(kt_utf8_repair(mended), text) == 0);
    cJSON_Delete(json);
    free(mended);
    free(text);
}

void fuzz_run_command(const char *const *words)
{
    char *argv[16] = { "ktrace" };
    int argc = 1;
    bool json = false;
    for (; *words; words++) {
        json |= strcmp(*words, "--json") == 0 || strcmp(*words, "--format=json") == 0 ||
                strcmp(*words, "--format=perfetto") == 0;
        argv[argc++] = (char *)*words;
    }
    FUZZ_REQUIRE(freopen("stdout", "w", stdout));
    optind = 0; /* makes getopt start afresh */
    int status = ktrace_main(argc, argv);
    FUZZ_REQUIRE(status >= KT_EXIT_OK && status <= KT_EXIT_UNAVAILABLE);
    if (json && status <= KT_EXIT_DIFFERENT)
        require_json("stdout");
    kt_remove_tree("out");
}

/* The caller's paths are relative to its own folder. */
static int run_one(const uint8_t *bytes, size_t size)
{
    FUZZ_REQUIRE(chdir(scratch) == 0);
    chosen((struct fuzz_input){ bytes, size });
    FUZZ_REQUIRE(chdir(home) == 0);
    return 0;
}

static int run_all(int argc, char **argv)
{
#ifdef KT_LIBFUZZER
    return LLVMFuzzerRunDriver(&argc, &argv, run_one);
#else
    for (int i = 1; i < argc; i++) {
        char *bytes;
        size_t size;
        fprintf(stderr, "%s\n", argv[i]);
        FUZZ_REQUIRE(kt_read_file(argv[i], KT_MIB, &bytes, &size, &(struct kt_error){ 0 }) == 0);
        run_one((const uint8_t *)bytes, size);
        free(bytes);
    }
    return 0;
#endif
}

static void remove_scratch(void)
{
    kt_remove_tree(scratch);
}

int start(int argc, char **argv)
{
    for (size_t i = 0; i < KT_COUNT(harnesses); i++)
        if (argc < 2)
            puts(harnesses[i].name);
        else if (strcmp(argv[1], harnesses[i].name) == 0)
            chosen = harnesses[i].run;
    if (argc < 2)
        return 0;
    FUZZ_REQUIRE(chosen && getcwd(home, sizeof(home)));
    FUZZ_REQUIRE(kt_make_temporary_folder(scratch, &(struct kt_error){ 0 }) == 0);
    atexit(remove_scratch);
    /* Its parser is not ours. */
    setenv("KTRACE_LIBCLANG", "/dev/null", 1);
    argv[1] = argv[0];
    return run_all(argc - 1, argv + 1);
}
