/* What a supervisor and its ktrace-worker say to each other, over a stream socket.
 *
 * The supervisor sends one request at a time. The worker answers with any number of
 * KT_MESSAGE_WORKING, and then one KT_MESSAGE_REPLY. The first request is KT_MESSAGE_OPEN.
 *
 * A message is a header, a struct and perhaps further bytes. Structs travel as they lie in memory,
 * so both sides must come from one build. The header's `build` catches those that do not. */
#ifndef KT_PROTOCOL_H
#define KT_PROTOCOL_H

#include <limits.h>

#include "common/store/parsed_manifest.h"
#include "replay/check/check.h"
#include "replay/engine/judge.h"
#include "replay/recording/history.h"

enum kt_message_kind {
    KT_MESSAGE_OPEN,      /* kt_open_request, then the spans */
    KT_MESSAGE_LOAD_CODE, /* kt_code_request, then the cubin if the supervisor compiled one */
    KT_MESSAGE_JUDGE,     /* kt_judge_request, then the views */
    KT_MESSAGE_JUDGE_RECORDED_CODE, /* kt_judge_request, then the provisional report */
    KT_MESSAGE_TRY_WITHOUT, /* kt_trial_request, then a bool for each digest: whether to drop it */
    KT_MESSAGE_CUT,         /* kt_cut_request */
    KT_MESSAGE_HISTORY,     /* kt_history_request; the reply is followed by the writes */
    KT_MESSAGE_CHECK,       /* kt_check_request */
    KT_MESSAGE_USAGE,       /* kt_usage_request; without a path, rows follow the reply */
    KT_MESSAGE_QUIT,        /* nothing, and it gets no reply */
    KT_MESSAGE_WORKING,     /* kt_working */
    KT_MESSAGE_REPLY,       /* kt_reply */
};

struct kt_open_request {
    uint32_t compute_capability;
    uint64_t memory_size;  /* of the one case; 0 when there are many */
    bool many_cases;       /* which share memory, so what the GPU holds already is not uploaded */
    bool may_move;         /* go on although some addresses are taken */
    bool stdout_to_stderr; /* for what kernels print */
    bool shows_progress;
    bool follows_accesses;    /* so the sanitizer is started */
    bool may_follow_accesses; /* it is started if it can be, for replay/challenge */
};

struct kt_code_request {
    char path[PATH_MAX]; /* empty for the recorded cubin */
    char name[PATH_MAX]; /* the path as the user gave it, for messages */
    char entry[8192];    /* empty for the recorded kernel */
};

/* A case is named by its file, which stays the same whatever else appears in its run. */
struct kt_case_location {
    char path[PATH_MAX];
    bool in_suite;
    size_t suite_index;
    struct kt_parsed_manifest parsed; /* if the supervisor has read that file ahead */
};

struct kt_judge_request {
    struct kt_case_location location;
    bool other_code;                 /* test what KT_MESSAGE_LOAD_CODE gave */
    struct kt_judge_options options; /* the worker points `views` to the bytes that follow */
};

/* Runs the recorded code once, with poison in the place of some chunks. */
struct kt_trial_request {
    struct kt_case_location location;
    uint64_t timeout;
    unsigned char poison;
};

/* These two are about a recording. */
struct kt_cut_request {
    struct kt_case_location location;
    size_t operation;
    char path[PATH_MAX];
};

struct kt_history_request {
    struct kt_case_location location;
    uint64_t timeout;
    struct kt_history_query query;
};

/* The result is written to a file. */
struct kt_check_request {
    struct kt_case_location location;
    struct kt_check_query query;
    char path[PATH_MAX];
};

/* About a capture of one launch. With a path, it is written there with only the bytes that it uses,
 * and that file is replayed. */
struct kt_usage_request {
    struct kt_case_location location;
    char path[PATH_MAX];
};

/* The worker is alive, and its next piece of work may take this long and go through this much
 * memory. */
struct kt_working {
    uint64_t nanoseconds, bytes;
};

struct kt_case_identity {
    uint64_t id, nth;
    uint32_t grid[3], block[3];
    char kernel[256], label[256], signature[1024];
    char where[2048]; /* the text of common/format/where.h, with only the user's line */
};

enum kt_reply_status {
    KT_REPLY_DONE,
    KT_REPLY_FAILED,
    KT_REPLY_NEEDS_NEW_WORKER, /* nothing was done; only a worker that is not new says this */
};

struct kt_reply {
    enum kt_reply_status status;
    bool is_last; /* the context is of no more use, and the worker ends */
    struct kt_error error;

    /* To KT_MESSAGE_OPEN. */
    uint32_t compute_capability;
    bool has_addresses;

    /* To a request about a case. */
    struct kt_case_identity identity; /* all zeros if the file could not be opened */
    char tested_kernel[1024];         /* the signature of the other code's kernel */
    struct kt_report report;
    struct kt_history_summary history;
    struct kt_check_retry retry;
    double seconds;
};

union kt_message_body {
    struct kt_open_request open;
    struct kt_code_request code;
    struct kt_judge_request judge;
    struct kt_trial_request trial;
    struct kt_cut_request cut;
    struct kt_history_request history;
    struct kt_check_request check;
    struct kt_usage_request usage;
    struct kt_working working;
    struct kt_reply reply;
};

struct kt_message {
    enum kt_message_kind kind;
    union kt_message_body body;
    /* A received message has its own copy, with a zero after it, which the receiver frees. */
    const void *extra;
    size_t extra_size;
};

/* Both fail when the other side has gone. */
int kt_message_send(int socket, const struct kt_message *message, struct kt_error *err);
int kt_message_receive(int socket, struct kt_message *message, struct kt_error *err);

#endif
