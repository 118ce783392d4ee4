#include "tracer/core/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/log.h"
#include "tracer/core/link.h"

void kt_findings_store(const struct kt_finding_row *finding)
{
    kt_link_send(KT_RECORD_FINDING, finding, sizeof(*finding));
}

void kt_findings_withdraw(enum kt_finding_kind kind, uint64_t launch)
{
    /* The recorder takes a row with no text as a withdrawal. */
    kt_findings_store(&(struct kt_finding_row){ .kind = kind, .launch = launch });
}

void kt_findings_report(struct kt_finding_row finding, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(finding.text, sizeof(finding.text), format, args);
    va_end(args);

    /* The row goes first: writing to stderr can block, and the application may die meanwhile. */
    kt_findings_store(&finding);
    kt_link_send(KT_RECORD_NOTE, finding.text, strlen(finding.text));
    kt_log("warning: %s", finding.text);
}
