/* The parsers of the values of a recording's options, one for each kind of value. Each stores into
 * a member of struct kt_options, whose type its comment gives, and leaves it alone on failure. */
#ifndef KT_OPTION_VALUES_H
#define KT_OPTION_VALUES_H

#include "common/config/options.h"

typedef int kt_option_parser(const char *text, void *member, struct kt_error *err);

kt_option_parser kt_option_parse_switch;      /* bool: 1, yes, true, on and their opposites */
kt_option_parser kt_option_parse_memory;      /* bool: true for "all", false for "reachable" */
kt_option_parser kt_option_parse_count;       /* uint64_t, from 1 */
kt_option_parser kt_option_parse_time;        /* uint64_t, in nanoseconds */
kt_option_parser kt_option_parse_pool;        /* uint64_t, in bytes */
kt_option_parser kt_option_parse_budget;      /* uint64_t, in bytes */
kt_option_parser kt_option_parse_keep;        /* uint64_t, in bytes */
kt_option_parser kt_option_parse_launches;    /* struct kt_list, from 1 */
kt_option_parser kt_option_parse_ranks;       /* struct kt_list, from 0 */
kt_option_parser kt_option_parse_path;        /* char[PATH_MAX] */
kt_option_parser kt_option_parse_kernel;      /* char[KT_QUERY_LIMIT]; a regex must compile */
kt_option_parser kt_option_parse_place;       /* struct kt_place */
kt_option_parser kt_option_parse_nvtx_range;  /* the type of kt_options.nvtx */
kt_option_parser kt_option_parse_value_check; /* struct kt_value_check: a switch, or a float type */
kt_option_parser kt_option_parse_checks;      /* unsigned: a switch, or a list of enum kt_check */
kt_option_parser kt_option_parse_views;       /* struct kt_pointer_types: a list of views */

#endif
