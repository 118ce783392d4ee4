/* The figures that make up a profile. All times are in nanoseconds. */
#ifndef KT_FIGURES_H
#define KT_FIGURES_H

#include "common/read/run_view.h"
#include "common/util/map.h"
#include "tools/analysis/profile/loops.h"
#include "tools/analysis/profile/sites.h"
#include "tools/analysis/profile/walk.h"

/* The totals of one kernel, by mangled name, over all processes. */
struct kt_kernel_time {
    struct kt_name name;
    uint64_t count, timed, total, median, p99;
};

/* The totals of the launches from one line of Python, or inside the NVTX ranges of one name. */
struct kt_part_time {
    char *name;     /* of the file, or of the range */
    char *function; /* NULL for a range */
    uint32_t line;
    uint64_t count, timed, total;
};

struct kt_part_times {
    KT_ARRAY(struct kt_part_time) list; /* sorted, largest first */
    struct kt_map indexes; /* a hash of a part -> its index plus 1, until they are sorted */
    bool is_cut;           /* there were too many to list */
};

struct kt_copy_time {
    uint64_t count, bytes, timed_bytes, total;
};

/* What one process did with one device. */
struct kt_device_use {
    const char *process;
    uint32_t device;
    uint64_t span, busy; /* from the start of its first work to the end of its last */
    uint64_t peak_bytes;
    uint64_t warm_up; /* the idle time before each kernel's first launch */
};

struct kt_leak {
    const char *process;
    const struct kt_site *site; /* NULL if not known, and for a framework */
    const char *framework;      /* that keeps the memory as its cache, or NULL */
    enum kt_memory memory;
    uint64_t count, bytes;
};

struct kt_leaks {
    struct kt_leak *items;
    size_t count, capacity;
};

enum kt_advice_kind {
    KT_ALLOC_CHURN,
    KT_PINNED_CHURN,
    KT_BLOCKING_COPY,
    KT_CONFIG_SYNC,
    KT_DEVICE_SYNC,
    KT_STREAM_SYNC,
    KT_LAUNCH_BOUND, /* is for a device, and has no site or call */
};

/* One kind of advice for one call site. */
struct kt_advice {
    enum kt_advice_kind kind;
    const char *process;
    const struct kt_site *site;
    struct kt_call_name call;
    enum kt_direction direction; /* of a copy, or of the one that a wait on a stream is for */
    enum kt_memory memory;       /* set for an allocation */
    uint64_t count;
    uint64_t cost; /* how long the calls left the GPU idle */
    uint64_t host; /* how long the calling threads spent in the calls */
    uint64_t pool_bytes;
    uint32_t device;
    struct kt_loop_totals loops;
    char paused_kernel[128]; /* the label of the kernel in `loops.pauses` */
};

/* A profile borrows the names of processes from the run, which must outlive it. */
struct kt_profile {
    uint64_t launches, dropped, untimed, kernel_total, peak_pinned_bytes;
    size_t processes;
    /* Every process has GPU times; any process was traced. */
    bool timing, traced;
    /* Kernels, advice and leaks are sorted, largest first. */
    KT_ARRAY(struct kt_kernel_time) kernels;
    struct kt_part_times lines, ranges;
    uint64_t launches_with_line;
    bool has_stacks; /* some trace has Python stacks */
    KT_ARRAY(struct kt_advice) advice;
    struct kt_copy_time copies[KT_DIRECTION_COUNT];
    KT_ARRAY(struct kt_device_use) devices;
    struct kt_leaks leaks, caches;
    struct kt_strlist notes;      /* what the figures lack, or what distorts them */
    struct kt_strlist unreadable; /* the processes whose traces could not be read to the end */
    struct kt_sites *sites;
};

#endif
