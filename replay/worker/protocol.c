#include "replay/worker/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

struct header {
    uint64_t build, kind, extra_size;
};

static const size_t body_sizes[] = {
    [KT_MESSAGE_OPEN] = sizeof(struct kt_open_request),
    [KT_MESSAGE_LOAD_CODE] = sizeof(struct kt_code_request),
    [KT_MESSAGE_JUDGE] = sizeof(struct kt_judge_request),
    [KT_MESSAGE_JUDGE_RECORDED_CODE] = sizeof(struct kt_judge_request),
    [KT_MESSAGE_TRY_WITHOUT] = sizeof(struct kt_trial_request),
    [KT_MESSAGE_CUT] = sizeof(struct kt_cut_request),
    [KT_MESSAGE_USAGE] = sizeof(struct kt_usage_request),
    [KT_MESSAGE_HISTORY] = sizeof(struct kt_history_request),
    [KT_MESSAGE_CHECK] = sizeof(struct kt_check_request),
    [KT_MESSAGE_QUIT] = 0,
    [KT_MESSAGE_WORKING] = sizeof(struct kt_working),
    [KT_MESSAGE_REPLY] = sizeof(struct kt_reply),
};

/* A program may still be running with the library of an install that has since been replaced. */
static uint64_t this_build(void)
{
    return kt_hash(body_sizes, sizeof(body_sizes)) ^ kt_hash(KT_VERSION, sizeof(KT_VERSION));
}

static int send_all(int socket, const void *data, size_t size, struct kt_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return kt_fail_unavailable(err, "cannot send a message: %s", strerror(errno));
        if (count > 0)
            done += (size_t)count;
    }
    return 0;
}

static int receive_all(int socket, void *data, size_t size, struct kt_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(socket, (char *)data + done, size - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return kt_fail_unavailable(err, "the other process has ended");
        if (count > 0)
            done += (size_t)count;
    }
    return 0;
}

int kt_message_send(int socket, const struct kt_message *message, struct kt_error *err)
{
    struct header header = { this_build(), message->kind, message->extra_size };
    if (send_all(socket, &header, sizeof(header), err) < 0 ||
        send_all(socket, &message->body, body_sizes[message->kind], err) < 0)
        return -1;
    return send_all(socket, message->extra, message->extra_size, err);
}

int kt_message_receive(int socket, struct kt_message *message, struct kt_error *err)
{
    struct header header;
    message->extra = NULL;
    if (receive_all(socket, &header, sizeof(header), err) < 0)
        return -1;
    if (header.build != this_build() || header.kind >= KT_COUNT(body_sizes))
        return kt_fail(err, "ktrace-worker and its caller come from different builds of ktrace");
    message->kind = (enum kt_message_kind)header.kind;
    message->extra_size = header.extra_size;
    if (receive_all(socket, &message->body, body_sizes[header.kind], err) < 0)
        return -1;
    if (!header.extra_size)
        return 0;
    char *extra = calloc(header.extra_size + 1, 1);
    if (!extra)
        return kt_no_memory(err);
    if (receive_all(socket, extra, header.extra_size, err) < 0) {
        free(extra);
        return -1;
    }
    message->extra = extra;
    return 0;
}
