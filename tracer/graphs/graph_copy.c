#include "tracer/graphs/graph_copy.h"

#include <stdlib.h>

#include "common/util/map.h"
#include "tracer/graphs/node_types.h"

#define NESTING_LIMIT 64

static int copy_graph(CUgraph source, CUcontext context, int depth, struct kt_graph **out,
                      struct kt_error *err);

static int copy_work(struct kt_node *node, CUcontext context, int depth, struct kt_error *err)
{
    CUgraph child;
    if (KT_CU(err, cuGraphNodeGetType, node->origin, &node->work.type) < 0)
        return -1;
    const struct kt_node_type *type = kt_node_type_of(node);
    if (!type->has_child)
        return type->read ? type->read(node, context, err) : 0;
    if (KT_CU(err, cuGraphChildGraphNodeGetGraph, node->origin, &child) < 0 ||
        copy_graph(child, context, depth + 1, &node->child, err) < 0)
        return -1;
    node->device_updatable = node->child->device_updatable;
    return 0;
}

static int copy_edges(struct kt_graph *graph, struct kt_node *node, const struct kt_map *by_origin,
                      struct kt_error *err)
{
    size_t count = 0;
    if (KT_CU(err, cuGraphNodeGetDependencies_v2, node->origin, NULL, NULL, &count) < 0)
        return -1;
    if (!count)
        return 0;
    /* The query fails on a programmatic edge unless it is given room for edge data. */
    CUgraphEdgeData *edges = calloc(count, sizeof(*edges));
    CUgraphNode *origins = calloc(count, sizeof(CUgraphNode));
    node->dependencies = calloc(count, sizeof(struct kt_node *));
    int status =
        edges && origins && node->dependencies
            ? KT_CU(err, cuGraphNodeGetDependencies_v2, node->origin, origins, edges, &count)
            : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct kt_node *dependency = kt_map_get(by_origin, (uintptr_t)origins[i], 0);
        if (edges[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
            graph->has_programmatic_edges = true;
            node->primary = dependency;
        }
        if (dependency) {
            node->dependencies[node->dependency_count++] = dependency;
            dependency->is_sink = false;
        }
    }
    free(edges);
    free(origins);
    return status;
}

/* Sorts the nodes topologically, depth first. It uses an explicit stack, because a chain may have a
 * million nodes. */
static int sort_nodes(struct kt_graph *graph, struct kt_error *err)
{
    size_t placed = 0;
    /* For each node this is 0 until it is reached, and then 1 plus its visited dependencies. */
    size_t *visited = calloc(graph->count + 1, sizeof(*visited));
    size_t *stack = calloc(graph->count + 1, sizeof(*stack));
    for (size_t start = 0; visited && stack && start < graph->count; start++) {
        if (visited[start])
            continue;
        visited[stack[0] = start] = 1;
        for (size_t height = 1; height;) {
            struct kt_node *node = &graph->nodes[stack[height - 1]];
            size_t *next = &visited[stack[height - 1]];
            if (*next > node->dependency_count) {
                graph->order[placed++] = node;
                height--;
                continue;
            }
            size_t dependency = (size_t)(node->dependencies[(*next)++ - 1] - graph->nodes);
            if (!visited[dependency])
                visited[stack[height++] = dependency] = 1;
        }
    }
    free(visited);
    free(stack);
    return placed == graph->count ? 0 : kt_no_memory(err);
}

static bool depends_on(const struct kt_node *node, const struct kt_node *other)
{
    for (size_t d = 0; d < node->dependency_count; d++)
        if (node->dependencies[d] == other)
            return true;
    return false;
}

/* A graph is one chain exactly when each node of its topological order depends on the one before.
 */
static void find_overlaps(struct kt_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        const struct kt_graph *child = graph->order[i]->child;
        if ((i && !depends_on(graph->order[i], graph->order[i - 1])) ||
            (child && child->has_branches))
            graph->has_branches = true;
        if (child && child->has_programmatic_edges)
            graph->has_programmatic_edges = true;
    }
}

static void note_kind(struct kt_graph *graph, const struct kt_node *node)
{
    CUgraphNodeType type = node->work.type;
    graph->device_updatable |= node->device_updatable;
    graph->has_memory_nodes |= type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
                               type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
                               (node->child && node->child->has_memory_nodes);
    graph->has_conditional_nodes |= type == CU_GRAPH_NODE_TYPE_CONDITIONAL ||
                                    (node->child && node->child->has_conditional_nodes);
}

static int copy_nodes(struct kt_graph *graph, const CUgraphNode *origins, CUcontext context,
                      int depth, struct kt_error *err)
{
    struct kt_map by_origin = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < graph->count; i++) {
        struct kt_map_entry *entry = kt_map_put(&by_origin, (uintptr_t)origins[i], 0);
        graph->nodes[i] = (struct kt_node){ .origin = origins[i], .is_sink = true };
        if (entry)
            entry->pointer = &graph->nodes[i];
        status = entry ? copy_work(&graph->nodes[i], context, depth, err) : kt_no_memory(err);
        note_kind(graph, &graph->nodes[i]);
    }
    for (size_t i = 0; status == 0 && i < graph->count; i++)
        status = copy_edges(graph, &graph->nodes[i], &by_origin, err);
    kt_map_clear(&by_origin);
    if (status < 0 || sort_nodes(graph, err) < 0)
        return -1;
    find_overlaps(graph);
    return 0;
}

static int copy_graph(CUgraph source, CUcontext context, int depth, struct kt_graph **out,
                      struct kt_error *err)
{
    size_t count = 0;
    if (depth > NESTING_LIMIT)
        return kt_fail_unavailable(err, "its child graphs nest more than %d deep", NESTING_LIMIT);
    if (KT_CU(err, cuGraphGetNodes, source, NULL, &count) < 0)
        return -1;
    struct kt_graph *graph = calloc(1, sizeof(*graph));
    CUgraphNode *origins = calloc(count + 1, sizeof(CUgraphNode));
    int status = 0;
    if (!graph || !origins || !(graph->nodes = calloc(count + 1, sizeof(*graph->nodes))) ||
        !(graph->order = calloc(count + 1, sizeof(struct kt_node *))))
        status = kt_no_memory(err);
    else if (count && (status = KT_CU(err, cuGraphGetNodes, source, origins, &count)) == 0)
        graph->count = count;
    if (status == 0)
        status = copy_nodes(graph, origins, context, depth, err);
    free(origins);
    if (status < 0)
        kt_graph_free(graph);
    else
        *out = graph;
    return status;
}

int kt_graph_copy(CUgraph source, CUcontext context, struct kt_graph **out, struct kt_error *err)
{
    return copy_graph(source, context, 0, out, err);
}

void kt_graph_free(struct kt_graph *graph)
{
    if (!graph)
        return;
    for (size_t i = 0; i < graph->count; i++) {
        kt_graph_free(graph->nodes[i].child);
        free(graph->nodes[i].work.storage);
        kt_launch_tensors_release(graph->nodes[i].work.recorded.tensors);
        free(graph->nodes[i].dependencies);
    }
    free(graph->nodes);
    free(graph->order);
    free(graph);
}

/* Swaps the work of each node with that of its partner, and returns false if the topologies differ.
 * Sinks are paired in the order in which they were added, and the other nodes by following edges in
 * order. */
static bool swap_work(struct kt_graph *graph, struct kt_graph *from)
{
    struct kt_node **partners =
        graph->count == from->count ? calloc(graph->count + 1, sizeof(struct kt_node *)) : NULL;
    bool paired = partners != NULL;
    for (size_t i = 0, j = 0; paired && i < graph->count; i++) {
        if (!graph->nodes[i].is_sink)
            continue;
        while (j < from->count && !from->nodes[j].is_sink)
            j++;
        partners[i] = j < from->count ? &from->nodes[j++] : NULL;
    }
    for (size_t i = graph->count; paired && i-- > 0;) {
        struct kt_node *node = graph->order[i], *partner = partners[node - graph->nodes];
        paired = partner && partner->work.type == node->work.type &&
                 partner->dependency_count == node->dependency_count &&
                 (!node->child || swap_work(node->child, partner->child));
        if (!paired)
            break;
        for (size_t d = 0; d < node->dependency_count; d++)
            partners[node->dependencies[d] - graph->nodes] = partner->dependencies[d];
        struct kt_node_work old = node->work;
        node->work = partner->work;
        partner->work = old;
    }
    free(partners);
    return paired;
}

int kt_graph_update(struct kt_graph *graph, CUgraph source, CUcontext context, struct kt_error *err)
{
    struct kt_graph *from;
    if (kt_graph_copy(source, context, &from, err) < 0)
        return -1;
    bool paired = swap_work(graph, from);
    kt_graph_free(from);
    return paired ? 0
                  : kt_fail_unavailable(err,
                                        "the nodes of an update could not be paired with its own");
}

int kt_graph_set_node(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                      struct kt_error *err)
{
    const struct kt_node_type *type = kt_node_type_of(node);
    if (type->has_child)
        return kt_graph_update(node->child, parameters->graph.graph, context, err);
    return type->set ? type->set(node, parameters, context, err) : 0;
}

bool kt_graph_each(const struct kt_graph *graph, bool (*visit)(struct kt_node *node, void *opaque),
                   void *opaque)
{
    for (size_t i = 0; i < graph->count; i++) {
        struct kt_node *node = graph->order[i];
        if (!visit(node, opaque) || (node->child && !kt_graph_each(node->child, visit, opaque)))
            return false;
    }
    return true;
}
