/* The inside of a trace's builder, for trace_builder.c and trace_snapshot.c, and the forms of its
 * tables. */
#ifndef KT_TRACE_STATE_H
#define KT_TRACE_STATE_H

#include "common/format/records.h"
#include "common/store/h5/table_writer.h"
#include "common/store/trace_index.h"
#include "common/util/map.h"

#define KT_RECENT_CALLS (1u << 17)

/* The rows that one driver call made. Each array is indexed by KT_LAUNCHES or KT_EVENTS, and the
 * rows of a call are consecutive in each of those tables. A journal stores these. */
struct kt_open_call {
    uint64_t first[2];
    uint32_t count[2];
    uint32_t settled[2]; /* this many of the first rows await no GPU times */
    uint32_t correlation;
    uint32_t awaited; /* records still to come */
};

struct kt_trace_builder {
    hid_t file;
    struct kt_table_writer *tables[KT_TRACE_TABLE_COUNT];
    /* For each table, those of a journal that it reads; and those of the journals that it writes.
     */
    struct kt_kept_blocks *adopted, kept[KT_TRACE_TABLE_COUNT];
    struct kt_trace_index index;
    KT_ARRAY(uint64_t) name_hashes;
    struct kt_map known_arguments;
    uint64_t untimed, unmatched;
    struct kt_launch_origin origin; /* of the latest launch */
    uint32_t last_correlation;
    struct kt_map late_calls; /* pushed out of `recent` while records were still to come */
    struct kt_open_call recent[KT_RECENT_CALLS];
};

struct kt_trace_table_form {
    const char *name;
    const struct kt_layout *layout;
    size_t block_rows, cached_blocks;
};
extern const struct kt_trace_table_form kt_trace_table_forms[KT_TRACE_TABLE_COUNT];
/* Returns a table, which is made when it is first asked for; or NULL. */
struct kt_table_writer *kt_trace_table(struct kt_trace_builder *b, enum kt_trace_table table,
                                       struct kt_error *err);

struct kt_open_call *kt_trace_find_call(struct kt_trace_builder *b, uint32_t correlation);
/* Returns the call, which is all zeros but for its id if it is new. */
struct kt_open_call *kt_trace_begin_call(struct kt_trace_builder *b, uint32_t correlation);
/* One of the records that the call awaits has come. The call may be gone afterwards. */
void kt_trace_count_arrival(struct kt_trace_builder *b, struct kt_open_call *call);
void kt_trace_forget_late_calls(struct kt_trace_builder *b);

/* Adds kernels named "?" up to this number. A full disk may have lost the record of a kernel, and
 * the later ones must still keep their numbers. */
int kt_trace_ensure_kernel(struct kt_trace_builder *b, uint32_t kernel, struct kt_error *err);

#endif
