/* Builds graphs for the scenarios, by stream capture or node by node. Most of their kernels
 * append a digit to a word of one small buffer, so the printed numbers tell what ran, and in which
 * order. */
#ifndef GRAPH_BUILDING_H
#define GRAPH_BUILDING_H

#include "tests/apps/scenario.h"

/* Long enough for work that does not wait for a slow kernel to overtake it. */
#define SLOW_MILLISECONDS 15
#define PITCH 512

extern CUstream stream, side;
extern CUdeviceptr words[4], flag; /* the flag stays 0 unless a scenario sets it */
extern unsigned *pinned;

void set_up(void);
/* Prints the first words and clears them all. It waits only for `stream`, so work that a graph left
 * unfinished on another stream shows as a wrong number. */
void report(size_t count);
void launch_and_report(CUgraphExec executable, size_t count);
CUevent new_event(void);
void append_slowly(CUstream on, CUdeviceptr word, unsigned digit);
void begin_capture(void);
CUgraph end_capture(void);
void order(CUstream first, CUstream then);
void append_with(CUlaunchAttribute attribute, unsigned blocks, unsigned digit);
void append_in_cluster(unsigned blocks, unsigned digit);
CUgraph two_digits(unsigned first);
CUgraph new_graph(void);
CUgraphNode add(CUgraph graph, CUgraphNode after, CUgraphNodeParams parameters);
void add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to);
/* The driver demands that reserved bytes be zero, which an initialiser does not promise for the
 * larger members of a union. */
CUgraphNodeParams node_of(CUgraphNodeType type);
CUgraphNodeParams kernel_node(const char *name, unsigned threads, void **arguments);
CUgraphNodeParams child_node(CUgraph child);
CUgraphNodeParams copy_node(CUdeviceptr to, CUdeviceptr from, size_t width, size_t height);
/* One of `to` and `from` is host memory. The other is NULL, and stands for `device`. */
CUgraphNodeParams host_copy_node(void *to, void *from, CUdeviceptr device, size_t width,
                                 size_t height, size_t depth);
/* Sets three elements in each row. */
CUgraphNodeParams memset_node(CUdeviceptr to, unsigned value, unsigned element_size, size_t rows);
void increment(void *value);
CUgraphNodeParams host_node(unsigned *counter);
CUgraphNodeParams event_node(CUgraphNodeType type, CUevent event);
/* The node points to `operation`, which is filled in here. */
CUgraphNodeParams write_node(CUstreamBatchMemOpParams *operation, CUdeviceptr to, unsigned value);
CUgraphExec instantiate(CUgraph graph);
/* Applications often destroy a graph as soon as they have instantiated it. */
CUgraphExec instantiate_and_destroy(CUgraph graph);
void set_node(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams parameters);
/* The calls for one kind of node take earlier versions of the members of CUgraphNodeParams. */
void set_node_by_kind(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams to);

/* These are macros so that the arguments live as long as the caller's block. */
#define DIGIT(word, digit) kernel_node(APPEND, 1, (void *[]){ &words[word], &(unsigned){ digit } })
#define SLOW_DIGIT(word, digit)                                                                    \
    kernel_node(                                                                                   \
        APPEND_LATER, 1,                                                                           \
        (void *[]){ &words[word], &(unsigned){ digit }, &flag, &(unsigned){ SLOW_MILLISECONDS } })

#endif
