#include "tracer/context/steps.h"

#include <stdatomic.h>

#include "tracer/core/state.h"
#include "tracer/registry/streams.h"

static atomic_bool are_marked, began_in_graph;

uint32_t kt_steps_current(void)
{
    return kt_tracer.step;
}

static void begin(bool restart)
{
    if (restart)
        kt_tracer.step = 0;
    if (kt_any_stream_is_capturing())
        began_in_graph = true;
    else
        kt_tracer.step++;
}

void kt_steps_mark(void)
{
    begin(!atomic_exchange(&are_marked, true));
}

void kt_steps_call_model(bool restart)
{
    if (!are_marked)
        begin(restart);
}

bool kt_steps_take_recorded(void)
{
    return atomic_exchange(&began_in_graph, false);
}

void kt_steps_replay(void)
{
    kt_tracer.step++;
}
