#include "tracer/core/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/log.h"
#include "tracer/core/link.h"

void kt_findings_report(struct kt_finding_row finding, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(finding.text, sizeof(finding.text), format, args);
    va_end(args);

    /* The row goes first: writing to stderr can block, and the application may die meanwhile. */
    kt_link_send(KT_RECORD_FINDING, &finding, sizeof(finding));
    kt_link_send(KT_RECORD_NOTE, finding.text, strlen(finding.text));
    kt_log("warning: %s", finding.text);
}
