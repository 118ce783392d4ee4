#include "tracer/graphs/executables.h"

#include <pthread.h>
#include <stdlib.h>

#include "tracer/graphs/graph_copy.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map by_handle, by_source;

struct kt_executable *kt_executables_find(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct kt_executable *executable = kt_map_get(&by_handle, (uintptr_t)handle, 0);
    pthread_mutex_unlock(&lock);
    return executable;
}

struct kt_executable *kt_executables_find_source(CUgraph source)
{
    pthread_mutex_lock(&lock);
    struct kt_executable *executable = kt_map_get(&by_source, (uintptr_t)source, 0);
    pthread_mutex_unlock(&lock);
    return executable;
}

void kt_executable_keep_source(struct kt_executable *executable, CUgraph source)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_put(&by_source, (uintptr_t)source, 0);
    if (entry) {
        entry->pointer = executable;
        executable->source = source;
    }
    pthread_mutex_unlock(&lock);
}

static void release_source(const struct kt_executable *executable)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_find(&by_source, (uintptr_t)executable->source, 0);
    if (entry && entry->pointer == executable)
        kt_map_remove(&by_source, entry);
    pthread_mutex_unlock(&lock);
    if (executable->owns_source)
        kt_cu.cuGraphDestroy(executable->source);
}

void kt_executable_free(struct kt_executable *executable)
{
    if (!executable)
        return;
    if (executable->source)
        release_source(executable);
    kt_relay_free(executable->relay);
    kt_graph_free(executable->graph);
    kt_map_clear(&executable->by_origin);
    free(executable);
}

struct kt_executable *kt_executables_replace(CUgraphExec handle, struct kt_executable *executable)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_put(&by_handle, (uintptr_t)handle, 0);
    struct kt_executable *before = entry ? entry->pointer : executable;
    if (entry && executable)
        entry->pointer = executable;
    else if (entry)
        kt_map_remove(&by_handle, entry);
    pthread_mutex_unlock(&lock);
    return before;
}

static bool index_node(struct kt_node *node, void *by_origin)
{
    struct kt_map_entry *entry = kt_map_put(by_origin, (uintptr_t)node->origin, 0);
    if (entry)
        entry->pointer = node;
    return entry != NULL;
}

int kt_executable_new(CUgraphExec handle, CUgraph source, CUcontext context,
                      struct kt_executable **out, struct kt_error *err)
{
    struct kt_executable *executable = calloc(1, sizeof(*executable));
    cuuint64_t flags = 0;
    if (!executable)
        return kt_no_memory(err);
    int status = kt_graph_copy(source, context, &executable->graph, err);
    if (status == 0 && !kt_graph_each(executable->graph, index_node, &executable->by_origin))
        status = kt_no_memory(err);
    if (status < 0) {
        kt_executable_free(executable);
        return -1;
    }
    kt_cu.cuGraphExecGetFlags(handle, &flags);
    executable->for_device = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    executable->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    executable->handle = handle;
    *out = executable;
    return 0;
}
