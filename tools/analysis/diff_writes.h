/* Decides from their regions (common/format/region.h) whether two launches wrote the same values.
 *
 * A region's sums cover several sets of bytes, each of which holds all that the launch changed. A
 * set can be compared if it lies at the same distances from the same argument in both runs.
 *
 * - If such a set holds the same values after both launches, they agree there, whatever it held
 *   before and whatever surrounds it.
 * - If it holds different values, a launch is to blame only if the set held the same values before,
 *   or if one of the launches wrote all of it. Otherwise the difference may be a stale byte that
 *   neither launch wrote, and the comparison is undecided.
 *
 * An unused word of a struct may point anywhere, and so cut a region in one run only. Each pointer
 * that both launches have is therefore tried with its own region, with that region and the
 * following ones joined, and with its whole allocation. */
#ifndef KT_DIFF_WRITES_H
#define KT_DIFF_WRITES_H

#include "common/store/fingerprint_file.h"

enum kt_writes { KT_WRITES_AGREE, KT_WRITES_DIFFER, KT_WRITES_UNDECIDED };

/* Both functions take the regions of one launch in each run. */
enum kt_writes kt_diff_writes(const struct kt_regions launches[2]);
/* Returns whether each pointer that both launches have led to the same bytes before them. */
bool kt_diff_same_memory_before(const struct kt_regions launches[2]);

#endif
