#include "tracer/context/blocks.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "tracer/context/python_stacks.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"

#define DEADLINE (2 * KT_SECOND)

/* There is one request at a time. A thread that is late with its answer keeps it until it ends. */
static struct request {
    struct kt_blocks blocks;
    bool is_whole;
    atomic_bool is_open;
} request;
static void (*lister)(void *request);

void kt_blocks_set_lister(void (*list)(void *))
{
    lister = list;
}

void kt_blocks_add(void *opaque, uint64_t address, uint64_t size, bool is_free)
{
    struct request *to = opaque;
    struct kt_block *block = KT_PUSH(to->blocks);
    if (block)
        *block = (struct kt_block){ address, size, is_free };
    to->is_whole &= block != NULL;
}

static void *ask(void *unused)
{
    (void)unused;
    lister(&request);
    request.is_open = false;
    return NULL;
}

static bool start_asking(void)
{
    pthread_t thread;
    sigset_t all, before;
    request.blocks.count = 0;
    request.is_whole = true;
    request.is_open = true;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, ask, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    else
        request.is_open = false;
    return started;
}

struct kt_blocks kt_blocks_list(void)
{
    struct kt_blocks blocks = { 0 };
    if (!lister || request.is_open || kt_tracer.exiting || !kt_python_stacks_can_spare_gil() ||
        !start_asking())
        return blocks;
    for (uint64_t start = kt_steady_clock(); request.is_open; kt_poll_pause(start))
        if (kt_steady_clock() - start > DEADLINE) {
            kt_note("Python was too busy to list its allocators' blocks, so a capture holds whole "
                    "allocations");
            return blocks;
        }
    if (request.is_whole) {
        blocks = request.blocks;
        request.blocks = (struct kt_blocks){ 0 };
    }
    return blocks;
}
