/* Turns the native stacks of --launch-sites into the frames that a Python stack would have, so that
 * nothing else tells the two apart, and no reader needs the application's files.
 *
 * A frame that is not the user's has its file in angle brackets, as in an #include. A frame without
 * debug information has line 0, and its executable or library as its file. */
#ifndef KT_LAUNCH_SITES_H
#define KT_LAUNCH_SITES_H

#include "common/config/options.h"
#include "common/format/records.h"

/* Sees every record before anything else does, and corrects the origin in it. The records that it
 * makes go to `emit`. Returns false if the record was meant for this module alone. */
bool kt_launch_sites_follow(struct kt_record *record, const struct kt_options *options,
                            void (*emit)(const struct kt_record *));

#endif
