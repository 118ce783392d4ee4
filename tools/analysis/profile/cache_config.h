/* Tracks the cache configuration under which each launch of a process runs. That is its kernel's
 * own preference or, if the kernel has none, the context's. */
#ifndef KT_CACHE_CONFIG_H
#define KT_CACHE_CONFIG_H

#include "common/store/trace_file.h"

struct kt_cache_config;

struct kt_cache_config *kt_cache_config_new(const struct kt_trace_index *index);
void kt_cache_config_free(struct kt_cache_config *config);
/* Events and launches must come in the order of their calls, and be for devices below
 * KT_DEVICE_LIMIT. */
void kt_cache_config_set(struct kt_cache_config *config, const struct kt_event_row *event);
/* Tells whether a launch has a different configuration from the previous launch on its device. If
 * so, *cause is the event that set it. An event that was already used for an earlier launch is
 * given this launch's time and no duration. */
bool kt_cache_config_launch(struct kt_cache_config *config, const struct kt_launch_row *launch,
                            struct kt_event_row *cause);

#endif
