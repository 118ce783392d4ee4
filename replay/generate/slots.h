/* The functions that fill the @SLOT@s of the templates. Text from a capture is untrusted, so it
 * goes in only as an escaped string, a sanitized comment, a checked identifier, or a type that
 * kt_can_spell() has accepted. */
#ifndef KT_SLOTS_H
#define KT_SLOTS_H

#include "replay/generate/project_plan.h"

typedef void kt_slot(FILE *out, const struct kt_project_plan *project);

/* replay.cu */
kt_slot kt_fill_signature, kt_fill_origin, kt_fill_unit, kt_fill_why_by_name, kt_fill_included,
    kt_fill_arguments, kt_fill_names, kt_fill_launch;
/* kernel.py and replay.py */
kt_slot kt_fill_triton_text, kt_fill_triton_settings;
/* capture.h */
kt_slot kt_fill_buffers, kt_fill_tables, kt_fill_settings;
/* Makefile and CMakeLists.txt */
kt_slot kt_fill_capability, kt_fill_arch, kt_fill_lines, kt_fill_fatbin, kt_fill_debug_command,
    kt_fill_make_flags, kt_fill_make_files, kt_fill_make_needs, kt_fill_cmake_flags,
    kt_fill_cmake_files, kt_fill_cmake_debug_needs;

#endif
