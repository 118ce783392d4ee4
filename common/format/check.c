#include "common/format/check.h"

#include "common/format/layout_macros.h"

ENUM_NAMES(kt_bug_names, "uninitialised", "race", "use-after-free", "overrun");
ENUM_NAMES(kt_use_names, "none", "read", "write", "atomic");

#define ROW struct kt_check_summary
LAYOUT(kt_check_summary_layout, FIELD(checks, U32), FIELD(launches, U64),
       FIELD(unchecked_launches, U64), OPTIONAL(faulted_launch, U64), OPTIONAL(error, I32),
       FIELD(incomplete, TEXT));
#undef ROW

#define ROW struct kt_check_finding
LAYOUT(kt_check_finding_layout, CHOICE(kind, kt_bug_names), CHOICE(certainty, kt_certainty_names),
       FIELD(count, U64), FIELD(address, ADDRESS), FIELD(first_side, U32), FIELD(side_count, U32),
       FIELD(text, TEXT), FIELD(evidence, TEXT), FIELD(remedy, TEXT));
#undef ROW

#define ROW struct kt_check_side
LAYOUT(kt_check_side_layout, CHOICE(operation, kt_operation_names), FIELD(launch, U64),
       OPTIONAL(time, TIME), CHOICE(access, kt_use_names), FIELD(stream, U32),
       FIELD(graph_node, U32), FIELD(has_thread, U32), FIELD(block, U32), FIELD(thread, U32),
       FIELD(source_line, U32), FIELD(source_file, TEXT), FIELD(label, TEXT), FIELD(tensor, TEXT),
       FIELD(where, TEXT));
#undef ROW
