/* Bounds what a launch does through TMA by the tensors of its descriptors. The sanitizer reports no
 * stores of that kind, and before version 13.5 no loads either. */
#ifndef KT_DESCRIPTORS_H
#define KT_DESCRIPTORS_H

#include "common/format/capture.h"
#include "replay/access/footprint.h"
#include "replay/access/instructions.h"
#include "replay/engine/spans.h"

/* Has the driver make a descriptor for an address, and returns whether it decodes to its tensor. */
bool kt_descriptors_are_understood(uint64_t address);
/* Adds accesses that are KT_ACCESS_BOUNDED, for the descriptors that the patches have seen and for
 * those among the arguments. Returns false if the launch must have used others. */
bool kt_descriptors_bound(const struct kt_operation *launch, const struct kt_instructions *code,
                          const struct kt_access_counts *seen, const struct kt_spans *memory,
                          struct kt_footprint *footprint);

#endif
