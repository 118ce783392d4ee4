/* ktrace-worker: the process in which replays run. A fault or a hang ruins a CUDA context for the
 * rest of its process, and a replay needs addresses that any other use of CUDA may take. The
 * commands and the public library therefore never start CUDA themselves, and send their requests
 * here. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cuda/driver.h"
#include "common/util/log.h"
#include "replay/worker/server.h"
#include "replay/worker/worker_process.h"

/* Ends the worker when its supervisor has gone, even in the middle of a kernel. PR_SET_PDEATHSIG
 * would do so as soon as the thread that started the worker ended. */
static void *watch_supervisor(void *socket)
{
    struct pollfd hangup = { .fd = *(int *)socket, .events = POLLRDHUP };
    while (ppoll(&hangup, 1, NULL, NULL) < 0)
        continue;
    _exit(KT_EXIT_UNAVAILABLE);
}

int main(int argc, char **argv)
{
    static int socket;
    struct stat info;
    pthread_t watcher;
    socket = argc == 2 ? (int)strtol(argv[1], NULL, 10) : -1;
    if (fstat(socket, &info) < 0 || !S_ISSOCK(info.st_mode)) {
        kt_log("ktrace-worker is started by 'ktrace replay', 'ktrace test' and libktrace-api");
        return KT_EXIT_BAD_INPUT;
    }
    kt_occupy_closed_streams();
    kt_forget_injection();
    /* A session has one stream. The driver's other work queues would more than double the time to
     * make and end a context. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
    /* Ctrl-C reaches the whole process group, and is for the supervisor's program to act on. */
    signal(SIGINT, SIG_IGN);
    if (pthread_create(&watcher, NULL, watch_supervisor, &socket) != 0)
        return KT_EXIT_UNAVAILABLE;
    pthread_detach(watcher);
    if (kt_worker_serve(socket) == KT_SERVE_HUNG)
        _exit(KT_EXIT_OK);
    return KT_EXIT_OK;
}
