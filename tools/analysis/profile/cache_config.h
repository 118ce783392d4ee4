/* The cache configuration under which each launch of a process runs: its kernel's own, or without
 * one the context's. */
#ifndef KT_CACHE_CONFIG_H
#define KT_CACHE_CONFIG_H

#include "common/store/trace_file.h"

struct kt_cache_config;

struct kt_cache_config *kt_cache_config_new(const struct kt_trace_index *index);
void kt_cache_config_free(struct kt_cache_config *config);
/* In the order of their calls, for devices below KT_DEVICE_LIMIT. */
void kt_cache_config_set(struct kt_cache_config *config, const struct kt_event_row *event);
/* Whether the launch has another configuration than the one before it on its device. If so, gives
 * the event that is the cause, as if it were called again with this launch unless it is new. */
bool kt_cache_config_launch(struct kt_cache_config *config, const struct kt_launch_row *launch,
                            struct kt_event_row *cause);

#endif
