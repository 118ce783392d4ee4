#include "tracer/trace/marks.h"

#include <errno.h>
#include <unistd.h>

#include "common/util/system_calls.h"
#include "tracer/core/clock.h"
#include "tracer/core/link.h"
#include "tracer/core/locks.h"
#include "tracer/core/state.h"

#define EARLY_LIMIT 1024

/* The marks made before the link opened. They have no lock, because a fork could leave it taken. */
static struct early {
    struct kt_mark mark;
    atomic_int pid; /* set last; a forked child leaves out its parent's */
} early[EARLY_LIMIT];
static atomic_size_t early_count;

static void keep(struct kt_mark *mark)
{
    size_t slot = early_count++;
    if (slot >= EARLY_LIMIT)
        return;
    mark->thread = (uint32_t)kt_thread_id();
    early[slot].mark = *mark;
    early[slot].pid = getpid();
}

void kt_marks_add(struct kt_mark *mark)
{
    static _Thread_local uint32_t thread;
    int saved_errno = errno;
    mark->time = kt_quick_clock();
    /* A forked child has no ring. It may get here before ktrace's atfork handler has run, so the
     * process id is checked too. */
    if (!kt_tracer.active || getpid() != kt_tracer.pid) {
        keep(mark);
    } else if (kt_lock_is_mine(KT_LOCK_LINK)) {
        /* A signal handler has interrupted this thread while it was writing a record. */
        kt_link_count_dropped(1);
    } else {
        mark->thread = thread ? thread : (thread = (uint32_t)kt_thread_id());
        kt_link_send(KT_RECORD_MARK, mark, sizeof(*mark));
    }
    errno = saved_errno;
}

/* Either all early marks are sent or none, because a range whose end is missing would seem to cover
 * the whole run. */
void kt_marks_send_early(void)
{
    static const char note[] = "NVTX calls before CUDA started are left out: there were over 1024";
    size_t count = early_count;
    if (count > EARLY_LIMIT)
        kt_link_send(KT_RECORD_NOTE, note, strlen(note));
    for (size_t i = 0; count <= EARLY_LIMIT && i < count; i++)
        if (early[i].pid == kt_tracer.pid)
            kt_link_send(KT_RECORD_MARK, &early[i].mark, sizeof(early[i].mark));
}
