/* Reports what watching found about a launch. A finding is a row of the trace's `findings` table,
 * which `ktrace why` reads. Its text is also printed as a warning and stored as a note. */
#ifndef KT_CORE_FINDINGS_H
#define KT_CORE_FINDINGS_H

#include "common/format/schema.h"

/* Fills the row's text from `format`, and reports the row. Unlike a warning, a finding is never
 * suppressed as a repeat or as one too many. Call it from any thread, but not under the link's
 * lock. A mode that gives up before the program ends reports KT_FINDING_STOPPED with it. */
void kt_findings_report(struct kt_finding_row finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Stores a row that may yet be withdrawn, and prints nothing. */
void kt_findings_store(const struct kt_finding_row *finding);
/* Removes the launch's earlier row of this kind from the trace. */
void kt_findings_withdraw(enum kt_finding_kind kind, uint64_t launch);

#endif
