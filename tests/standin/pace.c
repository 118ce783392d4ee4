/* With STANDIN_KERNEL_NS, work is reported as if a GPU ran it behind the host: in one queue, with
 * each kernel taking that long. ktrace's own kernels take twice as long, so that a test can tell
 * their times from a launch's. Calls that would wait for the GPU then do. */
#include <pthread.h>
#include <stdlib.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

#define GAP 1500
#define COPY_NS 2000
#define SLOW_CALL_NS 300000
#define LONGEST_STEP 1000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t kernel_ns, queue_end;

__attribute__((constructor)) static void read_pace(void)
{
    const char *text = getenv("STANDIN_KERNEL_NS");
    kernel_ns = text ? strtoull(text, NULL, 10) : 0;
}

static uint64_t length_of(const char *kernel)
{
    if (!kernel)
        return COPY_NS;
    return kt_starts_with(kernel, "ktrace_") ? 2 * kernel_ns : kernel_ns;
}

void standin_schedule(const char *kernel, uint64_t *start, uint64_t *end)
{
    if (!kernel_ns)
        return;
    pthread_mutex_lock(&lock);
    *start = (*end > queue_end ? *end : queue_end) + GAP;
    *end = queue_end = *start + length_of(kernel);
    pthread_mutex_unlock(&lock);
}

void standin_drain(void)
{
    pthread_mutex_lock(&lock);
    uint64_t end = queue_end;
    pthread_mutex_unlock(&lock);
    while (end && standin_now() < end + GAP)
        continue;
}

uint64_t standin_without_stalls(uint64_t now)
{
    static uint64_t latest, skipped;
    pthread_mutex_lock(&lock);
    if (queue_end && now > latest + LONGEST_STEP)
        skipped += now - latest - LONGEST_STEP;
    latest = now > latest ? now : latest;
    now = latest - skipped;
    pthread_mutex_unlock(&lock);
    return now;
}

void standin_slow_call(void)
{
    for (uint64_t end = standin_now() + SLOW_CALL_NS; kernel_ns && standin_now() < end;)
        continue;
}
