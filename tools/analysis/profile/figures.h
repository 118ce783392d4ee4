/* The figures that make up a profile. All times are in nanoseconds. */
#ifndef KT_FIGURES_H
#define KT_FIGURES_H

#include "common/read/rank_groups.h"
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

/* The totals of the launches from one line of Python, module or operator, or inside the NVTX ranges
 * of one name. */
struct kt_part_time {
    char *name;     /* for a line, of its file */
    char *function; /* NULL for all but a line */
    uint32_t line;
    uint64_t count, timed, total;
    uint64_t backward; /* the part of `total` that is in backward passes */
    uint64_t members;  /* for a group of modules, how many it has */
    bool has_children; /* for a module, launches were made in one inside it */
};

struct kt_part_times {
    KT_ARRAY(struct kt_part_time) list; /* sorted, largest first */
    struct kt_map indexes; /* a hash of a part -> its index plus 1, until they are sorted */
    bool is_cut;           /* there were too many to list */
};

/* The launches of one step of one process. */
struct kt_step_time {
    const char *process;
    uint32_t step;
    uint64_t count, timed, total;
    /* From the start of its first kernel to that of the next step's, or else to the end of its
     * last. A filter does not change these. Both are 0 without GPU times. */
    uint64_t start, end;
};

struct kt_step_times {
    KT_ARRAY(struct kt_step_time) list; /* by process, and then by step */
    struct kt_map indexes;              /* a step of the current process -> its index plus 1 */
    size_t first;                       /* the index of the current process's first step */
    size_t counted;                     /* its steps that have a launch which passed the filter */
    bool is_cut;
    uint64_t median_count, median_total, median_span; /* each is found by itself */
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
    struct kt_part_times lines, ranges, modules, operators;
    struct kt_part_times module_groups; /* the modules, with numbered layers added together */
    struct kt_step_times steps;
    uint64_t launches_with_line, launches_with_module, launches_with_operator;
    bool has_backward; /* some launch is in a backward pass */
    bool has_stacks;   /* some trace has Python stacks */
    KT_ARRAY(struct kt_advice) advice;
    struct kt_copy_time copies[KT_DIRECTION_COUNT];
    KT_ARRAY(struct kt_device_use) devices;
    struct kt_leaks leaks, caches;
    struct kt_strlist notes;      /* what the figures lack, or what distorts them */
    struct kt_strlist unreadable; /* the processes whose traces could not be read to the end */
    struct kt_sites *sites;
    struct kt_rank_groups job;
};

#endif
