/* Lists the buffers of each capture on the command line, and replays it. A kernel that faults or
 * hangs costs only its own verdict: the program goes on to the next capture. */
#include <inttypes.h>
#include <ktrace/replay.h>
#include <stdio.h>

static int list_and_replay(ktrace_capture *capture, ktrace_error *error)
{
    const ktrace_buffer *buffer;
    const ktrace_result *result;
    ktrace_session *session;

    printf("%s\n", ktrace_capture_operation(capture, 0)->kernel->signature);
    for (size_t i = 0; (buffer = ktrace_capture_buffer(capture, i)); i++)
        printf("  buffer %zu: %" PRIu64 " bytes of %s%s\n", i, buffer->size, buffer->dtype,
               buffer->changed ? ", changed" : "");

    if (ktrace_session_open(capture, 0, &session, error) < 0)
        return -1;
    int status = ktrace_session_replay(session, 0, &result, error);
    if (status == 0)
        printf("  verdict: %s%s%s\n", ktrace_verdict_name(result->verdict),
               result->reason[0] ? ": " : "", result->reason);
    ktrace_session_close(session);
    return status;
}

int main(int argc, char **argv)
{
    int exit_code = 0;
    for (int i = 1; i < argc; i++) {
        ktrace_capture *capture;
        ktrace_error error;
        if (ktrace_capture_open(argv[i], &capture, &error) < 0 ||
            list_and_replay(capture, &error) < 0) {
            fprintf(stderr, "%s: %s\n", argv[i], error.message);
            exit_code = (int)error.kind;
        }
        ktrace_capture_close(capture);
    }
    return exit_code;
}
