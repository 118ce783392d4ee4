#include "tracer/trace/recorded_launches.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/util/map.h"
#include "tracer/context/steps.h"
#include "tracer/core/state.h"
#include "tracer/trace/stacks.h"

struct entry {
    struct kt_recorded_launch launch;
    CUstream stream;
    CUgraphNode node;
    struct entry *next; /* of the same graph */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map by_node, by_graph;

static void free_entry(struct entry *entry)
{
    kt_launch_tensors_release(entry->launch.tensors);
    free(entry);
}

void kt_recorded_launches_begin(struct kt_api_call *call, struct kt_launch *launch)
{
    struct entry *entry = call->state = calloc(1, sizeof(*entry));
    call->adds_node = true;
    if (!entry)
        return;
    if (kt_tracer.locates_launches)
        kt_stacks_locate_launch(call, launch);
    if (kt_tracer.wants_tensors)
        launch->kernel = kt_kernels_find(launch->handle, call->context);
    entry->stream = launch->config.hStream;
    entry->launch = (struct kt_recorded_launch){
        .origin = launch->origin,
        .is_known = launch->origin.frame || launch->origin.scope,
        .is_at_place = launch->is_at_place,
        .begins_step = kt_steps_take_recorded(),
        .tensors = kt_tracer.wants_tensors ? kt_launch_tensors_find(launch) : NULL,
    };
}

static bool add(struct entry *entry, CUgraph graph)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *of_graph = kt_map_put(&by_graph, (uintptr_t)graph, 0);
    struct kt_map_entry *of_node =
        of_graph ? kt_map_put(&by_node, (uintptr_t)entry->node, 0) : NULL;
    if (of_node) {
        entry->next = of_graph->pointer;
        of_node->pointer = of_graph->pointer = entry;
    }
    pthread_mutex_unlock(&lock);
    return of_node != NULL;
}

/* The node that a launch has added is the only one on which the stream's next node will depend. */
void kt_recorded_launches_end(struct kt_api_call *call)
{
    struct entry *entry = call->state;
    CUstreamCaptureStatus status;
    CUgraph graph = NULL;
    const CUgraphNode *nodes = NULL;
    const CUgraphEdgeData *edges;
    size_t count = 0;
    bool is_wanted = entry->launch.is_known || entry->launch.begins_step;
    if (is_wanted && call->result == CUDA_SUCCESS &&
        kt_cu.cuStreamGetCaptureInfo_v3(entry->stream, &status, NULL, &graph, &nodes, &edges,
                                        &count) == CUDA_SUCCESS &&
        count == 1)
        entry->node = nodes[0];
    if (!entry->node || !add(entry, graph))
        free_entry(entry);
}

struct kt_recorded_launch kt_recorded_launches_find(CUgraphNode node)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = kt_map_get(&by_node, (uintptr_t)node, 0);
    struct kt_recorded_launch found = entry ? entry->launch : (struct kt_recorded_launch){ 0 };
    kt_launch_tensors_hold(found.tensors);
    pthread_mutex_unlock(&lock);
    return found;
}

void kt_recorded_launches_forget(CUgraph graph)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *of_graph = kt_map_find(&by_graph, (uintptr_t)graph, 0);
    for (struct entry *entry = of_graph ? of_graph->pointer : NULL, *next; entry; entry = next) {
        struct kt_map_entry *of_node = kt_map_find(&by_node, (uintptr_t)entry->node, 0);
        if (of_node && of_node->pointer == entry)
            kt_map_remove(&by_node, of_node);
        next = entry->next;
        free_entry(entry);
    }
    if (of_graph)
        kt_map_remove(&by_graph, of_graph);
    pthread_mutex_unlock(&lock);
}
