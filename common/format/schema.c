#include "common/format/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/format/layout_macros.h"
#include "common/format/region.h"

ENUM_NAMES(kt_memory_names, "none", "device", "pitched", "pool", "vmm", "managed", "pinned",
           "registered", "ipc", "external", "graph", "array", "variable", "foreign_variable",
           "pageable");
ENUM_NAMES(kt_ending_names, "unknown", "exited", "died", "stopped", "untraced", "block");
ENUM_NAMES(kt_event_names, "alloc", "free", "copy", "memset", "sync", "wait", "graph_launch",
           "host_function", "memory_op", "config", "record", "query", "stream_create",
           "begin_capture", "end_capture", "graph_create", "graph_instantiate", "graph_update",
           "graph_destroy", "conditional");
ENUM_NAMES(kt_watch_names, "nothing", "faults", "nans", "digests", "checkpoints");
ENUM_NAMES(kt_overlap_names, "streams", "branches", "programmatic");
ENUM_NAMES(kt_pass_names, "unknown", "forward", "backward");
ENUM_NAMES(kt_mark_names, "push", "pop", "start", "end", "instant");
ENUM_NAMES(kt_finding_names, "fault", "hang", "nan", "inf", "nan-or-inf", "unwatched", "stopped");
ENUM_NAMES(kt_certainty_names, "suspected", "proven");
ENUM_NAMES(kt_coverage_names, "sparse", "dense", "coarse");
ENUM_NAMES(kt_outcome_names, "unknown", "finished", "faulted", "rejected", "timed_out");
GROWN_ENUM_NAMES(kt_reason_names, 1, "argument", "argument_end", "pointer", "module", "neighbour",
                 "texture", "all", "argument_before");
ENUM_NAMES(kt_role_names, "unknown", "in", "out", "inout");
ENUM_NAMES(kt_operation_names, "launch", "copy", "memset", "upload", "download", "alloc", "free",
           "record", "wait", "sync", "host_function");
ENUM_NAMES(kt_lifetime_names, "alloc", "free", "block", "block_free", "graph_block", "end");
ENUM_NAMES(kt_gap_names, "code", "inputs", "outputs", "overlap", "state");

#define CALL(member, type) NAMED(#member, call.member, type, NULL)
#define CALL_FIELDS                                                                                \
    CALL(call_start, TIME), CALL(call_end, TIME), CALL(gpu_start, TIME), CALL(gpu_end, TIME),      \
        CALL(call, U32), CALL(status, I32), CALL(correlation, U32), CALL(thread, U32),             \
        CALL(stream, U32), CALL(context, U32), CALL(device, U32), CALL(graph_node, U32)

#define ROW uint8_t
LAYOUT(kt_byte_layout, { NULL, 0, 1, KT_FIELD_U8, NULL, false });
#undef ROW

#define ROW struct kt_digest
LAYOUT(kt_digest_layout, FIELD(low, ADDRESS), FIELD(high, ADDRESS));
#undef ROW

#define ROW struct kt_parameter
LAYOUT(kt_parameter_layout, FIELD(offset, U32), FIELD(size, U32));
#undef ROW

#define ROW struct kt_process
LAYOUT(kt_process_layout, FIELD(started, TIME), FIELD(ended, TIME), FIELD(dropped, U64),
       FIELD(untimed, U64), FIELD(unmatched, U64), FIELD(pid, I32), FIELD(rank, I32),
       CHOICE(ending, kt_ending_names), FIELD(timing, U32), FIELD(host, TEXT),
       FIELD(command, TEXT));
#undef ROW

#define ROW struct kt_launch_row
LAYOUT(kt_launch_layout, CALL_FIELDS, FIELD(id, U64), FIELD(nth, U64), FIELD(argument_offset, U64),
       FIELD(argument_size, U32), FIELD(kernel, U32), FIELD(grid, U32), FIELD(block, U32),
       FIELD(cluster, U32), FIELD(shared_bytes, U32));
#undef ROW

#define ROW struct kt_event_row
LAYOUT(kt_event_layout, CALL_FIELDS, FIELD(after_launch, U64), FIELD(address, ADDRESS),
       FIELD(source, ADDRESS), FIELD(bytes, U64), FIELD(value, ADDRESS),
       CHOICE(kind, kt_event_names), CHOICE(memory, kt_memory_names),
       CHOICE(source_memory, kt_memory_names), FIELD(stack, U32));
const struct kt_layout kt_first_event_layout = { sizeof(ROW), kt_event_layout_fields,
                                                 KT_COUNT(kt_event_layout_fields) - 1 };
#undef ROW

#define ROW struct kt_frame
LAYOUT(kt_frame_layout, FIELD(address, ADDRESS), FIELD(stack, U32), FIELD(module, I32));
#undef ROW

#define ROW struct kt_module_row
LAYOUT(kt_module_layout, FIELD(module, I32), FIELD(build, TEXT), FIELD(path, TEXT));
#undef ROW

#define ROW struct kt_python_frame_row
LAYOUT(kt_python_frame_layout, FIELD(caller, U32), FIELD(line, U32), FIELD(file, U32),
       FIELD(function, U32));
#undef ROW

#define ROW struct kt_python_stack_row
LAYOUT(kt_python_stack_layout, FIELD(launch, U64), FIELD(frame, U32), FIELD(reserved, U32));
#undef ROW

#define ROW struct kt_scope_row
LAYOUT(kt_scope_layout, FIELD(module, U32), FIELD(operators, U32), FIELD(sources, U32),
       CHOICE(pass, kt_pass_names));
#undef ROW

#define ROW struct kt_launch_scope_row
LAYOUT(kt_launch_scope_layout, FIELD(launch, U64), FIELD(scope, U32), FIELD(step, U32));
#undef ROW

#define ROW struct kt_python_site_row
LAYOUT(kt_python_site_layout, FIELD(stack, U32), FIELD(frame, U32));
#undef ROW

#define ROW struct kt_mark
LAYOUT(kt_mark_layout, FIELD(time, TIME), FIELD(range, U64), FIELD(thread, U32),
       CHOICE(kind, kt_mark_names), FIELD(domain, TEXT), FIELD(text, TEXT));
#undef ROW

#define ROW struct kt_finding_row
LAYOUT(kt_finding_layout, FIELD(launch, U64), FIELD(other_launch, U64),
       CHOICE(kind, kt_finding_names), CHOICE(certainty, kt_certainty_names), FIELD(text, TEXT),
       FIELD(count, U64));
const struct kt_layout kt_first_finding_layout = { sizeof(ROW), kt_finding_layout_fields,
                                                   KT_COUNT(kt_finding_layout_fields) - 1 };
#undef ROW

#define ROW struct kt_settled_row
LAYOUT(kt_settled_layout, FIELD(launches, U64), FIELD(until, TIME));
#undef ROW

#define ROW struct kt_watch_row
LAYOUT(kt_watch_layout, FIELD(checked, U64), CHOICE(mode, kt_watch_names), FIELD(narrowed, U32),
       FIELD(stopped, U32), OPTIONAL(finished_context, U32), OPTIONAL(finished_until, TIME));
#undef ROW

#define ROW struct kt_overlap_row
LAYOUT(kt_overlap_layout, FIELD(launch, U64), FIELD(other_launch, U64),
       CHOICE(kind, kt_overlap_names));
#undef ROW

#define ROW struct kt_kernel_row
LAYOUT(kt_kernel_layout, FIELD(launches, U64), FIELD(first_parameter, U32),
       FIELD(parameter_count, U32));
#undef ROW

#define ROW struct kt_call_name
LAYOUT(kt_call_name_layout, FIELD(call, U32), FIELD(name, TEXT));
#undef ROW

#define ROW struct kt_fingerprint
LAYOUT(kt_fingerprint_layout, FIELD(id, U64), FIELD(kernel, ADDRESS), FIELD(inputs, ADDRESS),
       FIELD(outputs, ADDRESS), FIELD(known, U32));
#undef ROW

#define ROW struct kt_region_row
LAYOUT(kt_region_layout, FIELD(launch, U64), FIELD(offset, U64), FIELD(size, U64),
       FIELD(zeros_first, U64), FIELD(first, U64), FIELD(end, U64), FIELD(zeros_end, U64),
       FIELD(before, ADDRESS), FIELD(after, ADDRESS), FIELD(span, ADDRESS), FIELD(prefix, ADDRESS),
       FIELD(words, ADDRESS), FIELD(bytes, ADDRESS), FIELD(numbers, ADDRESS),
       FIELD(word_mask, ADDRESS), FIELD(byte_mask, ADDRESS), FIELD(argument, U32),
       FIELD(argument_offset, U32), FIELD(allocation, U32), FIELD(skew, U32),
       CHOICE(coverage, kt_coverage_names), FIELD(whole_words, U32));
#undef ROW

#define ROW struct kt_capture_info
LAYOUT(kt_capture_info_layout, FIELD(id, U64), FIELD(nth, U64), FIELD(time, TIME),
       FIELD(cubin_size, U64), FIELD(grid, U32), FIELD(block, U32), FIELD(shared_bytes, U32),
       FIELD(graph_node, U32), CHOICE(outcome, kt_outcome_names), FIELD(error, I32),
       FIELD(compute_capability, U32), FIELD(driver_version, U32), FIELD(pid, I32),
       FIELD(rank, I32), FIELD(chunk_size, U32), OPTIONAL(is_masked, U32), FIELD(error_name, TEXT),
       FIELD(device, TEXT), FIELD(host, TEXT));
#undef ROW

#define ROW struct kt_launch_attribute
LAYOUT(kt_launch_attribute_layout, FIELD(id, U32), FIELD(value, U32));
#undef ROW

#define ROW struct kt_function_attribute
LAYOUT(kt_function_attribute_layout, FIELD(id, U32), FIELD(value, I32));
#undef ROW

#define ROW struct kt_limit
LAYOUT(kt_limit_layout, FIELD(id, U64), FIELD(value, U64));
#undef ROW

#define ROW struct kt_buffer
LAYOUT(kt_buffer_layout, FIELD(address, ADDRESS), FIELD(size, U64), FIELD(before, U64),
       FIELD(after, U64), FIELD(from_offset, U64), FIELD(from, U32),
       CHOICE(reason, kt_reason_names), CHOICE(memory, kt_memory_names), FIELD(name, I32),
       FIELD(points_to_variables, U32));
#undef ROW

#define ROW struct kt_code_pointer
LAYOUT(kt_code_pointer_layout, FIELD(buffer, U64), FIELD(offset, U64), FIELD(loaded, ADDRESS));
#undef ROW

#define ROW struct kt_tensor_row
LAYOUT(kt_tensor_layout, FIELD(address, ADDRESS), FIELD(storage, ADDRESS), FIELD(storage_size, U64),
       FIELD(shape, U64), FIELD(strides, U64), FIELD(rank, U32), FIELD(element_size, U32),
       CHOICE(role, kt_role_names), FIELD(argument, U32), FIELD(argument_offset, U32),
       FIELD(dtype, TEXT), FIELD(name, TEXT));
#undef ROW

#define ROW struct kt_array_row
LAYOUT(kt_array_layout, FIELD(width, U64), FIELD(height, U64), FIELD(depth, U64),
       FIELD(format, U32), FIELD(channels, U32), FIELD(flags, U32), FIELD(levels, U32),
       FIELD(first_buffer, U32));
#undef ROW

#define ROW struct kt_texture_row
LAYOUT(kt_texture_layout, FIELD(handle, ADDRESS), FIELD(surface, U32), FIELD(has_view, U32),
       FIELD(array, I32), FIELD(resource, U32), FIELD(sampler, U32), FIELD(view, U32),
       FIELD(level, U32));
#undef ROW

#define ROW struct kt_gap
LAYOUT(kt_gap_layout, CHOICE(kind, kt_gap_names), FIELD(text, TEXT));
#undef ROW

#define ROW struct kt_operation_row
#define TRANSFER(member, type) NAMED(#member, transfer.member, type, NULL)
LAYOUT(kt_operation_layout, CHOICE(kind, kt_operation_names), FIELD(id, U64), FIELD(nth, U64),
       FIELD(time, TIME), FIELD(stream, U32), FIELD(graph_node, U32), FIELD(status, I32),
       FIELD(name, I32), FIELD(blob, I32), FIELD(buffers, U32), FIELD(grid, U32), FIELD(block, U32),
       FIELD(shared_bytes, U32), TRANSFER(address, ADDRESS), TRANSFER(pitch, U64),
       TRANSFER(slice_pitch, U64), TRANSFER(source, ADDRESS), TRANSFER(source_pitch, U64),
       TRANSFER(source_slice_pitch, U64), TRANSFER(width, U64), TRANSFER(height, U64),
       TRANSFER(depth, U64), TRANSFER(value, ADDRESS), TRANSFER(element_size, U64),
       FIELD(parameters, U32), FIELD(arguments, U32), FIELD(launch_attributes, U32),
       FIELD(function_attributes, U32), FIELD(where, U32), FIELD(tensors, U32),
       OPTIONAL(stack, U32), OPTIONAL(order, U32), OPTIONAL(branch, U32));
#undef ROW

#define ROW struct kt_lifetime_row
LAYOUT(kt_lifetime_layout, CHOICE(kind, kt_lifetime_names), FIELD(operation, U32),
       FIELD(address, ADDRESS), FIELD(size, U64), FIELD(time, TIME),
       CHOICE(memory, kt_memory_names), FIELD(may_be_written, U32), FIELD(stack, U32),
       FIELD(where, U32));
#undef ROW

#define ROW struct kt_blob_row
LAYOUT(kt_blob_layout, FIELD(size, U64), FIELD(first, U64));
#undef ROW

#define ROW struct kt_chunk_row
LAYOUT(kt_chunk_layout, NAMED("low", digest.low, ADDRESS, NULL),
       NAMED("high", digest.high, ADDRESS, NULL), FIELD(offset, U64), FIELD(size, U32),
       FIELD(file, U32));
#undef ROW

const char *kt_finding_value_name(enum kt_finding_kind kind)
{
    static const char *const names[] = {
        [KT_FINDING_NAN] = "NaN",
        [KT_FINDING_INF] = "infinity",
        [KT_FINDING_NAN_OR_INF] = "NaN or infinity",
    };
    return kind < KT_COUNT(names) ? names[kind] : NULL;
}

const char *kt_finding_value_article(enum kt_finding_kind kind)
{
    return kind == KT_FINDING_INF ? "an" : "a";
}

bool kt_finding_blames(enum kt_finding_kind kind)
{
    return kind == KT_FINDING_FAULT || kind == KT_FINDING_HANG || kt_finding_value_name(kind);
}

struct kt_overlap_text kt_overlap_text(const struct kt_overlap_row *overlap)
{
    static const char *const causes[] = {
        [KT_OVERLAP_STREAMS] = "no stream, event or wait in the trace orders them",
        [KT_OVERLAP_BRANCHES] = "its graph has branches, which may run at once",
        [KT_OVERLAP_PROGRAMMATIC] = ("a programmatic dependent launch may start before the launch "
                                     "ahead of it has ended"),
    };
    struct kt_overlap_text out;
    char other[32] = "other nodes of its graph";
    if (overlap->other_launch)
        snprintf(other, sizeof(other), "launch %" PRIu64, overlap->other_launch);
    else if (overlap->kind == KT_OVERLAP_STREAMS)
        snprintf(other, sizeof(other), "a copy, a memset or a free");
    snprintf(out.text, sizeof(out.text),
             "a race may have been hidden: ktrace removed the overlap of launch %" PRIu64
             " with %s (%s)",
             overlap->launch, other, causes[overlap->kind]);
    return out;
}

size_t kt_field_unit(const struct kt_field *field)
{
    static const size_t units[] = {
        [KT_FIELD_U8] = 1,      [KT_FIELD_U32] = 4,  [KT_FIELD_I32] = 4,  [KT_FIELD_U64] = 8,
        [KT_FIELD_ADDRESS] = 8, [KT_FIELD_TIME] = 8, [KT_FIELD_ENUM] = 4,
    };
    return field->type == KT_FIELD_TEXT ? field->size : units[field->type];
}

const struct kt_field *kt_layout_check(const struct kt_layout *layout, void *rows, size_t count)
{
    for (const struct kt_field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        if (field->type != KT_FIELD_TEXT && field->type != KT_FIELD_ENUM)
            continue;
        for (size_t i = 0; i < count; i++) {
            char *place = (char *)rows + i * layout->size + field->offset;
            uint32_t value;
            if (field->type == KT_FIELD_TEXT) {
                place[field->size - 1] = '\0';
                continue;
            }
            memcpy(&value, place, sizeof(value));
            if (value >= field->enum_names->count)
                return field;
        }
    }
    return NULL;
}
