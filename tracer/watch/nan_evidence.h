/* Weighs the evidence against a launch that wrote a special value, and puts it into words. */
#ifndef KT_NAN_EVIDENCE_H
#define KT_NAN_EVIDENCE_H

#include "tracer/watch/nan_findings.h"
#include "tracer/watch/nan_search.h"

struct kt_nan_evidence {
    struct kt_sighting output;
    struct kt_sighting input; /* a value that may have given the output; it may have no pointer */
    /* The launch may have read such a value from memory that is not known to be its input. */
    bool has_unclear_inputs;
    /* The address of a +inf in an input tensor, from which a NaN may have come; or 0. */
    uint64_t infinity;
    bool is_partial; /* its inputs were searched only as far as their windows go */
    /* Earlier work that may have written such a value, for people; empty if there was none. */
    char other_writer[320];
};

/* Fills in the evidence from `report`, which is that of the search of the launch's inputs. */
struct kt_nan_evidence kt_nan_evidence_gather(const struct kt_launch *launch,
                                              const struct kt_nan_search *search,
                                              const struct kt_watch_result *report,
                                              const struct kt_sighting *output);
enum kt_support kt_nan_evidence_support(const struct kt_nan_evidence *evidence);
/* Returns what the support would be if the output's type were known. */
enum kt_support kt_nan_evidence_support_if_typed(const struct kt_nan_evidence *evidence);
struct kt_nan_finding kt_nan_evidence_finding(const struct kt_nan_evidence *evidence,
                                              const struct kt_launch *launch);

#endif
