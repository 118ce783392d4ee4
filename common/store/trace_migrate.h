/* Brings what older releases stored in a trace up to date as the trace is opened, so that readers
 * know only the current form. The file itself is never changed. */
#ifndef KT_TRACE_MIGRATE_H
#define KT_TRACE_MIGRATE_H

#include "common/format/schema.h"

/* Traces from before the `findings` table hold a finding only as the text of a note. Returns
 * whether `note` is such a text, and if so fills `finding` from it. */
bool kt_migrate_note_to_finding(const char *note, struct kt_finding_row *finding);

#endif
