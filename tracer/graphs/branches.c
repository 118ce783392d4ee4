#include "tracer/graphs/branches.h"

#include "tracer/core/link.h"
#include "tracer/core/state.h"

static void send(enum kt_operation_kind kind, uint32_t stream, uint32_t branch, uint32_t mark)
{
    struct kt_order_record record = { .value = KT_GRAPH_EVENT | (uint64_t)stream << 32 | mark,
                                      .source = mark,
                                      .kind = kind,
                                      .stream = stream,
                                      .branch = branch };
    kt_link_send(KT_RECORD_ORDER, &record, sizeof(record));
}

struct kt_branches kt_branches_begin(struct kt_executable *executable, uint32_t stream)
{
    bool is_wanted = kt_tracer.is_recording && !kt_tracer.options.checkpoint;
    /* The launches of one graph follow each other on any streams. A wait for no known record stands
     * for that, although it orders more. */
    if (is_wanted && executable->last_stream && executable->last_stream != stream)
        send(KT_OPERATION_WAIT, stream, 0, 0);
    executable->last_stream = is_wanted ? stream : 0;
    return (struct kt_branches){ .stream = stream,
                                 .are_recorded = is_wanted && executable->graph->has_branches };
}

struct kt_branch_mark kt_branches_mark(struct kt_branches *branches, uint32_t branch)
{
    struct kt_branch_mark mark = { branch, ++branches->marks, true };
    if (branches->are_recorded)
        send(KT_OPERATION_RECORD, branches->stream, branch, mark.number);
    return mark;
}

uint32_t kt_branches_continue(struct kt_branches *branches, struct kt_branch_mark *mark)
{
    if (!mark)
        return branches->are_recorded ? ++branches->count : 0;
    mark->is_last = false;
    return mark->branch;
}

void kt_branches_wait(const struct kt_branches *branches, uint32_t branch,
                      const struct kt_branch_mark *mark)
{
    if (branches->are_recorded && branch != mark->branch)
        send(KT_OPERATION_WAIT, branches->stream, branch, mark->number);
}
