#include "tracer/graphs/driver_turn.h"

#include <stdlib.h>

#include "tracer/core/state.h"
#include "tracer/graphs/graph_copy.h"
#include "tracer/graphs/node_types.h"
#include "tracer/registry/modules.h"

/* How a node lies among the seeds, which are the nodes that need the driver by themselves. */
struct position {
    bool is_seed, follows_seed, precedes_seed;
};

static bool sets_conditions(const struct kt_node *node)
{
    if (node->work.type != CU_GRAPH_NODE_TYPE_KERNEL || node->disabled)
        return false;
    const struct kt_launch *launch = &node->work.kernel.launch;
    kt_modules_pin();
    const struct kt_module *module = kt_modules_of_function(launch->handle);
    bool sets =
        !module || kt_cubin_kernel_calls(&module->cubin, launch->kernel->name_entry->name.mangled,
                                         KT_IMPORT_SET_CONDITION);
    kt_modules_unpin();
    return sets;
}

static bool is_no_seed(struct kt_node *node, void *whole)
{
    const struct kt_graph *graph = whole;
    return kt_node_type_of(node)->in_driver != KT_NODE_RUNS &&
           !(graph->has_conditional_nodes && sets_conditions(node));
}

static void find_positions(struct kt_graph *graph, struct position *positions)
{
    for (size_t i = 0; i < graph->count; i++) {
        struct kt_node *node = graph->order[i];
        struct position *own = &positions[node - graph->nodes];
        own->is_seed = !is_no_seed(node, graph) ||
                       (node->child && !kt_graph_each(node->child, is_no_seed, graph));
        for (size_t d = 0; d < node->dependency_count; d++) {
            const struct position *earlier = &positions[node->dependencies[d] - graph->nodes];
            own->follows_seed |= earlier->is_seed || earlier->follows_seed;
        }
    }
    for (size_t i = graph->count; i-- > 0;) {
        const struct kt_node *node = graph->order[i];
        const struct position *own = &positions[node - graph->nodes];
        for (size_t d = 0; (own->is_seed || own->precedes_seed) && d < node->dependency_count; d++)
            positions[node->dependencies[d] - graph->nodes].precedes_seed = true;
    }
}

static bool set_turn(struct kt_node *node, void *turn)
{
    node->turn = *(const enum kt_turn *)turn;
    return true;
}

/* A node that was made by stream capture has a policy for clusters, even though it has none. */
static bool has_plain_launch(const struct kt_node *node)
{
    for (unsigned i = 0; i < node->work.kernel.launch.config.numAttrs; i++)
        if (node->work.kernel.attributes[i].id !=
            CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
            return false;
    return true;
}

/* A recording ends at the driver's turn in any case, so its head is not worth a relay. */
static bool can_be_head(const struct kt_executable *executable, const struct kt_node *node,
                        const struct kt_selected_nodes *selected)
{
    if (!executable->relay || executable->graph->has_memory_nodes || kt_tracer.is_recording)
        return false;
    KT_EACH (item, *selected)
        if (item->node == node)
            return has_plain_launch(node);
    return false;
}

static bool give_turns(struct kt_executable *executable, const struct kt_selected_nodes *selected)
{
    struct kt_graph *graph = executable->graph;
    struct position *positions = calloc(graph->count + 1, sizeof(*positions));
    struct kt_node *first_seed = NULL;
    size_t first_seeds = 0;
    if (!positions)
        return false;
    find_positions(graph, positions);
    for (size_t i = 0; i < graph->count; i++) {
        const struct position *own = &positions[i];
        struct kt_node *node = &graph->nodes[i];
        bool is_late = own->follows_seed || graph->has_memory_nodes;
        node->turn = is_late ? KT_TURN_AFTER : KT_TURN_BEFORE;
        if (own->is_seed || (is_late && own->precedes_seed))
            node->turn = KT_TURN_DRIVER;
        if (node->child)
            kt_graph_each(node->child, set_turn, &node->turn);
        if (own->is_seed && !own->follows_seed) {
            first_seed = node;
            first_seeds++;
        }
    }
    free(positions);
    if (first_seeds == 1 && can_be_head(executable, first_seed, selected))
        first_seed->turn = KT_TURN_HEAD;
    return true;
}

static bool is_masked(const struct kt_node *node)
{
    return node->turn != KT_TURN_DRIVER && !node->disabled &&
           kt_node_type_of(node)->in_driver == KT_NODE_CAN_BE_DISABLED;
}

static bool mask(struct kt_node *node, void *opaque)
{
    const struct kt_executable *executable = opaque;
    if (node->turn == KT_TURN_HEAD)
        return kt_relay_take_place(executable->relay, executable->handle, node) == CUDA_SUCCESS;
    return !is_masked(node) ||
           kt_cu.cuGraphNodeSetEnabled(executable->handle, node->origin, 0) == CUDA_SUCCESS;
}

static bool unmask(struct kt_node *node, void *opaque)
{
    const struct kt_executable *executable = opaque;
    if (node->turn == KT_TURN_HEAD)
        kt_relay_leave_place(executable->handle, node);
    else if (is_masked(node))
        kt_cu.cuGraphNodeSetEnabled(executable->handle, node->origin, 1);
    return true;
}

/* The driver refuses to launch a graph again while it has not freed what it allocated last time. */
static bool is_not_allocated(struct kt_node *node, void *unused)
{
    unsigned type;
    (void)unused;
    return node->work.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
           kt_cu.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       node->work.memory.address) != CUDA_SUCCESS;
}

static bool undo(struct kt_node *node, void *type)
{
    if (node->work.type == *(const CUgraphNodeType *)type)
        kt_node_list_memory(node, node->work.type == CU_GRAPH_NODE_TYPE_MEM_FREE);
    return true;
}

const char *kt_driver_turn_begin(struct kt_executable *executable,
                                 const struct kt_selected_nodes *selected)
{
    struct kt_graph *graph = executable->graph;
    kt_graph_each(graph, set_turn, &(enum kt_turn){ KT_TURN_DRIVER });
    if (!executable->frees_on_launch && !kt_graph_each(graph, is_not_allocated, NULL))
        return "its graph's memory from an earlier launch has not been freed";
    if (!give_turns(executable, selected) || !kt_graph_each(graph, mask, executable))
        return "its graph has memory nodes or conditional nodes, and the driver would not leave "
               "out its other nodes";
    /* Tracing the launch has left the list of allocations as it will be at the graph's end. */
    kt_graph_each(graph, undo, &(CUgraphNodeType){ CU_GRAPH_NODE_TYPE_MEM_FREE });
    kt_graph_each(graph, undo, &(CUgraphNodeType){ CU_GRAPH_NODE_TYPE_MEM_ALLOC });
    return NULL;
}

void kt_driver_turn_end(struct kt_executable *executable)
{
    kt_graph_each(executable->graph, unmask, executable);
}
