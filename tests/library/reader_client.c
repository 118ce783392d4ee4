/* A user's program of <ktrace/reader.h>, which tests/e2e/test_library.py builds outside the
 * checkout, as C and as C++. It prints tab-separated lines, and exits with an error's kind.
 *
 *   reader_client list TARGET
 *   reader_client read TARGET BUFFER PHASE OFFSET SIZE FILE */
#include <inttypes.h>
#include <ktrace/reader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ktrace_error error;

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static void print_log(const char *message, void *prefix)
{
    printf("%s\t%s\n", (const char *)prefix, message);
}

static int list_process(ktrace_run *run, size_t index)
{
    const ktrace_process *process;
    const ktrace_launch *launch;
    if (ktrace_run_process(run, index, &process, &error) < 0)
        return -1;
    printf("process\t%s\t%d\t%d\t%d\n", process->name, process->has_trace, process->complete,
           process->pid);
    for (uint64_t i = 0, count = process->launch_count; i < count; i++) {
        if (ktrace_run_launch(run, index, i, &launch, &error) < 0)
            return -1;
        printf("launch\t%" PRIu64 "\t%s\t%" PRIu64 "\t%u\t%u\t%td\n", launch->id,
               launch->kernel->name, launch->nth, launch->shape.grid[0], launch->shape.block[0],
               launch->capture);
    }
    return 0;
}

static void list_capture(const ktrace_capture *capture)
{
    const ktrace_operation *operation;
    const ktrace_argument *argument;
    const ktrace_buffer *buffer;
    const ktrace_gap *gap;
    for (size_t i = 0; (operation = ktrace_capture_operation(capture, i)); i++) {
        printf("operation\t%" PRIu64 "\t%s\t%u\t%u\t%d\n", operation->id,
               operation->kernel->mangled, operation->shape.grid[0], operation->shape.block[0],
               operation->error);
        for (size_t a = 0; (argument = ktrace_capture_argument(capture, i, a)); a++) {
            printf("argument\t%s\t", or_dash(argument->type));
            for (size_t at = 0; at < argument->size; at++)
                printf("%02x", ((const unsigned char *)argument->bytes)[at]);
            printf("\t%td\t%" PRIu64 "\n", argument->buffer, argument->offset);
        }
    }
    for (size_t i = 0; (buffer = ktrace_capture_buffer(capture, i)); i++)
        printf("buffer\t%" PRIu64 "\t%s\t%s\t%s\t%d\t%" PRIu64 "\n", buffer->size, buffer->memory,
               or_dash(buffer->variable), buffer->dtype, buffer->changed, buffer->dropped_bytes);
    for (size_t i = 0; (gap = ktrace_capture_gap(capture, i)); i++)
        printf("gap\t%s\t%s\n", gap->kind, gap->text);
}

static int list(const char *target)
{
    ktrace_run *run;
    ktrace_capture *capture = NULL;
    const ktrace_capture_entry *entry;
    if (ktrace_run_open(target, &run, &error) < 0)
        return -1;
    int status = 0;
    for (size_t i = 0; status == 0 && i < ktrace_run_process_count(run); i++)
        status = list_process(run, i);
    for (size_t i = 0; status == 0 && (entry = ktrace_run_capture(run, i)); i++) {
        printf("capture\t%zu\t%" PRIu64 "\t%s\n", entry->process, entry->launch, entry->target);
        ktrace_capture_close(capture);
        if ((status = ktrace_run_open_capture(run, i, &capture, &error)) == 0)
            list_capture(capture);
    }
    /* The last capture must still be readable after its run is closed. */
    ktrace_run_close(run);
    char byte;
    if (status == 0 && capture && ktrace_capture_describe(capture)->buffer_count)
        status = ktrace_capture_read(capture, 0, KTRACE_BEFORE, 0, &byte, 1, &error);
    ktrace_capture_close(capture);
    return status;
}

static int save(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return -1;
    size_t written = fwrite(data, 1, size, file);
    return fclose(file) == 0 && written == size ? 0 : -1;
}

static int read_buffer(char **words)
{
    ktrace_capture *capture;
    if (ktrace_capture_open(words[0], &capture, &error) < 0)
        return -1;
    size_t size = strtoull(words[4], NULL, 10);
    ktrace_phase phase = strcmp(words[2], "after") == 0 ? KTRACE_AFTER : KTRACE_BEFORE;
    void *data = malloc(size + 1);
    int status = data ? ktrace_capture_read(capture, strtoull(words[1], NULL, 10), phase,
                                            strtoull(words[3], NULL, 10), data, size, &error)
                      : -1;
    if (status == 0)
        status = save(words[5], data, size);
    free(data);
    ktrace_capture_close(capture);
    return status;
}

int main(int argc, char **argv)
{
    static char prefix[] = "log";
    if (getenv("CLIENT_LOGS"))
        ktrace_set_log_callback(print_log, prefix);
    printf("version\t%s\n", ktrace_version());
    int status = -1;
    if (argc == 3 && strcmp(argv[1], "list") == 0)
        status = list(argv[2]);
    if (argc == 8 && strcmp(argv[1], "read") == 0)
        status = read_buffer(argv + 2);
    if (status == 0)
        return 0;
    printf("error\t%s\n", error.message);
    return error.kind ? (int)error.kind : 99;
}
