#include "tracer/marks.h"

#include <errno.h>
#include <unistd.h>

#include "tracer/clock.h"
#include "tracer/link.h"
#include "tracer/tracer.h"

#define EARLY_LIMIT 1024

/* With no lock, which a fork could leave taken. */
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
    mark->thread = (uint32_t)gettid();
    early[slot].mark = *mark;
    early[slot].pid = getpid();
}

void kt_marks_add(struct kt_mark *mark)
{
    static _Thread_local uint32_t thread;
    int saved_errno = errno;
    mark->time = kt_quick_clock();
    if (kt_tracer.active) {
        mark->thread = thread ? thread : (thread = (uint32_t)gettid());
        kt_link_send(KT_RECORD_MARK, mark, sizeof(*mark));
    } else {
        keep(mark);
    }
    errno = saved_errno;
}

void kt_marks_send_early(void)
{
    static const char note[] = "only the first 1024 NVTX calls before CUDA started are kept";
    size_t count = early_count;
    for (size_t i = 0; i < kt_min(count, EARLY_LIMIT); i++)
        if (early[i].pid == getpid())
            kt_link_send(KT_RECORD_MARK, &early[i].mark, sizeof(early[i].mark));
    if (count > EARLY_LIMIT)
        kt_link_send(KT_RECORD_NOTE, note, strlen(note));
}
