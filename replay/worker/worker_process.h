/* One ktrace-worker, as its supervisor sees it: starting it, one request and its reply, its output,
 * and its end. A worker that stops reporting progress is killed, since it may be stuck in the
 * driver or on a dead mount, where no timeout of its own reaches. */
#ifndef KT_WORKER_PROCESS_H
#define KT_WORKER_PROCESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "replay/worker/protocol.h"
#include "replay/worker/server.h"

/* Where the text goes that kernels, the driver and nvcc print. */
enum kt_output {
    KT_OUTPUT_TO_LOG,    /* line by line to kt_log() */
    KT_OUTPUT_INHERITED, /* to this process's stdout and stderr */
    KT_OUTPUT_TO_STDERR, /* all of it, because stdout holds results */
};

#define KT_CANCELLED "the session was cancelled"

struct kt_worker_setup {
    enum kt_output output;
    /* Set this to kt_worker_serve to run the worker on a thread of this process, where a debugger
     * sees it. There can be only one such worker, and it has no deadline. */
    enum kt_serve_end (*serve_here)(int socket);
    const atomic_bool *cancelled; /* if it is given and becomes true, the worker is killed */
};

struct kt_worker_process {
    struct kt_worker_setup setup;
    bool running;
    int socket;
    pid_t pid;
    pthread_t thread; /* with `serve_here` */
    int thread_socket;
    int output; /* the pipe for KT_OUTPUT_TO_LOG, or -1 */
    char line[1024];
    size_t line_length;
    char ending[64]; /* how it ended, such as "Killed" */
    /* What followed the last reply. The next exchange, or kt_worker_stop(), frees it. */
    void *extra;
    size_t extra_size;
};

enum kt_exchange {
    KT_EXCHANGE_FAILED = -1, /* with an error; the worker may still be there */
    KT_EXCHANGE_REPLIED,
    KT_EXCHANGE_DIED_BEFORE, /* it had not begun on this request */
    KT_EXCHANGE_DIED,
};

int kt_worker_start(struct kt_worker_process *worker, const struct kt_worker_setup *setup,
                    struct kt_error *err);
/* Afterwards `running` tells whether the worker can take another request. */
enum kt_exchange kt_worker_exchange(struct kt_worker_process *worker,
                                    const struct kt_message *request, struct kt_reply *reply,
                                    struct kt_error *err);
/* Asks a running worker to quit, and waits until it has. */
void kt_worker_stop(struct kt_worker_process *worker);

/* Passes on what another program printed. */
void kt_output_relay(enum kt_output output, const char *text);
/* Opens /dev/null on each standard descriptor that is closed. Otherwise the next file would get
 * that number, and messages would be written into it. */
void kt_occupy_closed_streams(void);

#endif
