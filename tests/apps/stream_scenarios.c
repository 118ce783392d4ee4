/* Scenarios in which one stream is held up while the host, or another stream, goes on. */
#include <pthread.h>
#include <stdio.h>

#include "tests/apps/scenario.h"

/* Their activity records fill several of the windows through which a withheld buffer is read. */
#define LAUNCHES_BEFORE_HANG 1000
#define HANG_MILLISECONDS 30000

/* The launch on the second stream waits for an event behind a slow launch on the first. */
static void across_an_event(long unused)
{
    CUevent event;
    unsigned result;
    CUdeviceptr word = upload(NULL, sizeof(result)), flag = upload(NULL, sizeof(unsigned));
    CUstream first = new_stream(), second = new_stream();
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuCtxSynchronize());
    append_later(first, word, 1, flag, 30);
    CHECK(cuEventRecord(event, first));
    CHECK(cuStreamWaitEvent(second, event, 0));
    append(second, word, 2);
    CHECK(cuEventRecord(event, second));
    CHECK(cuEventSynchronize(event));
    CHECK(cuMemcpyDtoH(&result, word, sizeof(result)));
    printf("%u\n", result);
}

static void *set_flag_on_input(void *flag)
{
    (void)getchar();
    *(volatile unsigned *)flag = 1;
    return NULL;
}

/* A kernel spins until stdin has a line or ends. Three launches wait behind it. With `streams` at
 * 2, one more is made on another stream, and finishes. */
static void hang(long streams)
{
    pthread_t thread;
    unsigned *flag;
    CUdeviceptr word = upload(NULL, sizeof(unsigned)), other_word = upload(NULL, sizeof(unsigned));
    CUstream other = new_stream();
    CHECK(cuMemHostAlloc((void **)&flag, sizeof(*flag), CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    CHECK(cuFuncLoad(kernel(APPEND_LATER))); /* loading a kernel may wait for the GPU */
    for (int i = 0; i < LAUNCHES_BEFORE_HANG; i++)
        append(NULL, word, 1);
    append_later(NULL, word, 2, (CUdeviceptr)flag, HANG_MILLISECONDS);
    for (int i = 0; i < 3; i++)
        append(NULL, word, 4);
    if (streams == 2)
        append(other, other_word, 5);
    puts("ready");
    pthread_create(&thread, NULL, set_flag_on_input, flag);
    CHECK(cuCtxSynchronize());
    pthread_join(thread, NULL);
    account(word, sizeof(unsigned));
}

const struct scenario stream_scenarios[] = {
    { "event", across_an_event },
    { "hang", hang },
    { 0 },
};
