#include "tracer/graphs/relay.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "tracer/graphs/node_launch.h"
#include "tracer/registry/functions.h"

#define VALUES_SIZE (KT_CONDITION_LIMIT * sizeof(uint32_t))
#define BODY_LIMIT 64 /* in all */

struct kt_relay {
    const struct kt_context *context;
    CUgraph graph; /* it stays, because its node could otherwise not be changed */
    CUgraphExec executable;
    CUgraphNode kernel;
    struct kt_node_job setting;
};

static CUDA_KERNEL_NODE_PARAMS own_kernel(const struct kt_relay *relay, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){ .func = relay->context->node_kernel,
                                      .gridDimX = 1,
                                      .gridDimY = 1,
                                      .gridDimZ = 1,
                                      .blockDimX = 1,
                                      .blockDimY = 1,
                                      .blockDimZ = 1,
                                      .kernelParams = arguments };
}

/* Adds a node that gives some of the stored words a value. */
static bool add_store(const struct kt_relay *relay, CUgraph graph, CUgraphNode *last, size_t first,
                      size_t count, uint32_t value)
{
    struct kt_node_job job = { .task = KT_NODE_FILL,
                               .to = relay->setting.from + first * sizeof(value),
                               .width = count * sizeof(value),
                               .height = 1,
                               .value = value,
                               .element_size = sizeof(value) };
    void *arguments[] = { &job };
    CUDA_KERNEL_NODE_PARAMS kernel = own_kernel(relay, arguments);
    CUgraphNodeParams node = { .type = CU_GRAPH_NODE_TYPE_KERNEL };
    CUgraphNode previous = *last;
    memcpy(&node.kernel, &kernel, sizeof(kernel));
    return kt_cu.cuGraphAddNode_v2(last, graph, &previous, NULL, previous != NULL, &node) ==
           CUDA_SUCCESS;
}

/* Each body stores its number plus 1. A word therefore stays 0 if its condition is false, or is a
 * switch's that selects no body. */
static bool add_condition(struct kt_relay *relay, const struct kt_condition *condition,
                          size_t index, CUgraphNode *last)
{
    bool is_switch =
        condition->type != CU_GRAPH_COND_TYPE_IF && condition->type != CU_GRAPH_COND_TYPE_WHILE;
    CUgraphNodeParams node = { .type = CU_GRAPH_NODE_TYPE_CONDITIONAL };
    CUgraphNode previous = *last;
    node.conditional.type = is_switch ? condition->type : CU_GRAPH_COND_TYPE_IF;
    node.conditional.size = is_switch ? condition->bodies : 1;
    node.conditional.ctx = relay->context->handle;
    relay->setting.value |= (uint32_t)is_switch << index;
    bool is_added =
        kt_cu.cuGraphConditionalHandleCreate(&node.conditional.handle, relay->graph,
                                             node.conditional.ctx, condition->initial,
                                             CU_GRAPH_COND_ASSIGN_DEFAULT) == CUDA_SUCCESS &&
        node.conditional.handle == index + 1 &&
        kt_cu.cuGraphAddNode_v2(last, relay->graph, &previous, NULL, 1, &node) == CUDA_SUCCESS;
    for (unsigned i = 0; is_added && i < node.conditional.size; i++)
        is_added = add_store(relay, node.conditional.phGraph_out[i], &(CUgraphNode){ NULL }, index,
                             1, i + 1);
    return is_added;
}

/* The second node only holds the place of the application's kernel. */
static bool build(struct kt_relay *relay, const struct kt_conditions *conditions)
{
    CUgraphNode last = NULL;
    size_t bodies = 0;
    if (kt_cu.cuGraphCreate(&relay->graph, 0) != CUDA_SUCCESS ||
        !add_store(relay, relay->graph, &last, 0, conditions->count, 0) ||
        !add_store(relay, relay->graph, &last, 0, conditions->count, 0))
        return false;
    relay->kernel = last;
    for (size_t i = 0; i < conditions->count; i++)
        if ((bodies += conditions->items[i].bodies) > BODY_LIMIT ||
            !add_condition(relay, &conditions->items[i], i, &last))
            return false;
    return kt_cu.cuGraphInstantiateWithFlags(&relay->executable, relay->graph, 0) == CUDA_SUCCESS;
}

struct kt_relay *kt_relay_new(const struct kt_conditions *conditions,
                              const struct kt_context *context)
{
    /* A place for values is used again only after 16,384 later relays. */
    static atomic_size_t relays;
    struct kt_relay *relay = conditions->count ? calloc(1, sizeof(*relay)) : NULL;
    if (!relay)
        return NULL;
    relay->context = context;
    relay->setting = (struct kt_node_job){
        .task = KT_NODE_SET_CONDITIONS,
        .from = context->node_memory + KT_NODE_MEMORY_HALF +
                relays++ * VALUES_SIZE % KT_NODE_MEMORY_HALF,
        .width = conditions->count,
        .height = 1,
    };
    if (build(relay, conditions))
        return relay;
    kt_relay_free(relay);
    return NULL;
}

void kt_relay_free(struct kt_relay *relay)
{
    if (relay && relay->context->handle && relay->executable)
        kt_cu.cuGraphExecDestroy(relay->executable);
    if (relay && relay->context->handle && relay->graph)
        kt_cu.cuGraphDestroy(relay->graph);
    free(relay);
}

static CUresult set_launch(CUgraphExec graph, CUgraphNode node, const struct kt_launch *launch)
{
    const CUlaunchConfig *c = &launch->config;
    CUDA_KERNEL_NODE_PARAMS kernel = { .gridDimX = c->gridDimX,
                                       .gridDimY = c->gridDimY,
                                       .gridDimZ = c->gridDimZ,
                                       .blockDimX = c->blockDimX,
                                       .blockDimY = c->blockDimY,
                                       .blockDimZ = c->blockDimZ,
                                       .sharedMemBytes = c->sharedMemBytes,
                                       .kernelParams = launch->parameters };
    CUresult result = kt_function_resolve(launch->handle, &kernel.func);
    return result == CUDA_SUCCESS ? kt_cu.cuGraphExecKernelNodeSetParams(graph, node, &kernel)
                                  : result;
}

CUresult kt_relay_launch(struct kt_relay *relay, const struct kt_launch *launch)
{
    CUresult result = set_launch(relay->executable, relay->kernel, launch);
    return result == CUDA_SUCCESS ? kt_cu.cuGraphLaunch(relay->executable, launch->config.hStream)
                                  : result;
}

CUresult kt_relay_take_place(const struct kt_relay *relay, CUgraphExec graph, struct kt_node *node)
{
    void *arguments[] = { (void *)&relay->setting };
    CUDA_KERNEL_NODE_PARAMS kernel = own_kernel(relay, arguments);
    return kt_cu.cuGraphExecKernelNodeSetParams(graph, node->origin, &kernel);
}

CUresult kt_relay_leave_place(CUgraphExec graph, struct kt_node *node)
{
    struct kt_launch launch = kt_node_launch(node, NULL);
    return set_launch(graph, node->origin, &launch);
}
