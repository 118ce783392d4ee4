/* Finds the calls that leave a process's GPUs idle. To do so it follows each device's work and
 * memory, so it also reports how busy the devices were and what leaked. */
#ifndef KT_ADVICE_H
#define KT_ADVICE_H

#include "tools/analysis/profile/figures.h"

struct kt_adviser;

/* These fail only when memory runs out. */
struct kt_adviser *kt_adviser_new(const struct kt_trace *trace, struct kt_sites *sites);
/* Launches and events must be added in the order of their calls. */
int kt_adviser_add_launch(struct kt_adviser *adviser, const struct kt_launch_row *launch);
int kt_adviser_add_event(struct kt_adviser *adviser, const struct kt_event_row *event);
/* Adds advice, devices and leaks to the profile. */
int kt_adviser_report(struct kt_adviser *adviser, const struct kt_process_view *view,
                      struct kt_profile *profile);
void kt_adviser_free(struct kt_adviser *adviser); /* NULL is accepted */

#endif
