#include "tracer/watch/nan_evidence.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/format/tensor.h"
#include "tracer/core/state.h"
#include "tracer/watch/deliberate_values.h"
#include "tracer/watch/kernel_traits.h"

#define ISOLATED_COUNT 3
#define WIDEST_CONVERSION 4 /* an input's elements are at most so many times as wide */

/* Returns whether a value in the inputs can explain the output. */
static bool explains(enum kt_special input, enum kt_special output)
{
    if (!kt_special_is_nan(output))
        return input == output;
    /* If infinities are watched too, a NaN that comes from one is only its consequence. */
    return kt_special_is_nan(input) ||
           (kt_tracer.options.on_inf.wanted && !kt_deliberate_may_be_passed_on(input));
}

/* Where the length of an input is not known, a search runs on into whatever lies behind it. This
 * returns the offset from which a value is taken to belong to that other data. */
static uint64_t end_of_input(const struct kt_launch *launch, const struct kt_sighting *input,
                             const struct kt_sighting *output)
{
    uint64_t size = kt_type_size(output->pointer->type);
    if (input->pointer->in_tensor || input->pointer->input_bytes)
        return UINT64_MAX;
    if (input->special == KT_OTHER_NAN && output->special != KT_OTHER_NAN)
        return output->offset + output->count * size;
    if (launch->kernel->name_entry->traits & KT_TRAIT_POINTWISE)
        return (output->offset + size) * WIDEST_CONVERSION;
    return UINT64_MAX;
}

struct kt_nan_evidence kt_nan_evidence_gather(const struct kt_launch *launch,
                                              const struct kt_nan_search *search,
                                              const struct kt_watch_result *report,
                                              const struct kt_sighting *output)
{
    struct kt_nan_evidence evidence = { .output = *output };
    for (enum kt_special special = 0; special < KT_SPECIAL_COUNT; special++) {
        struct kt_sighting input = kt_nan_search_input(search, report, special);
        if (input.pointer && special == KT_PLUS_INFINITY)
            evidence.infinity = input.pointer->pointer.address + input.offset;
        if (!input.pointer || !explains(special, output->special))
            continue;
        if (input.offset >= end_of_input(launch, &input, output))
            evidence.has_unclear_inputs = true;
        else if (!evidence.input.pointer || input.offset < evidence.input.offset)
            evidence.input = input;
    }
    return evidence;
}

enum kt_support kt_nan_evidence_support_if_typed(const struct kt_nan_evidence *evidence)
{
    if (evidence->input.pointer)
        return KT_SUPPORT_HELD;
    if ((evidence->has_unclear_inputs || evidence->is_partial) && evidence->other_writer[0])
        return KT_SUPPORT_DECLARED;
    return KT_SUPPORT_PROVEN;
}

enum kt_support kt_nan_evidence_support(const struct kt_nan_evidence *evidence)
{
    if (evidence->input.pointer || !evidence->output.pointer->guessed)
        return kt_nan_evidence_support_if_typed(evidence);
    return evidence->output.count <= ISOLATED_COUNT ? KT_SUPPORT_ISOLATED : KT_SUPPORT_GUESSED;
}

static const char *name_of(enum kt_special special)
{
    if (kt_special_is_nan(special))
        return "NaN";
    return special == KT_PLUS_INFINITY ? "+inf" : "-inf";
}

struct argument_text {
    char text[32];
};

static struct argument_text argument_of(const struct kt_sighting *sighting)
{
    const struct kt_watch_pointer *pointer = &sighting->pointer->pointer;
    struct argument_text out;
    if (pointer->offset)
        snprintf(out.text, sizeof(out.text), "%u+%u", pointer->argument, pointer->offset);
    else
        snprintf(out.text, sizeof(out.text), "%u", pointer->argument);
    return out;
}

struct element_text {
    char text[2 * sizeof(struct kt_dimensions_text) + 128];
};

/* Gives "element [5, 0, 17] of result (bf16 [8, 4, 64])", or no text for a value in no tensor. */
static struct element_text element_of(const struct kt_sighting *sighting,
                                      const struct kt_launch *launch)
{
    uint64_t address = sighting->pointer->pointer.address + sighting->offset, index[KT_RANK_LIMIT];
    const struct kt_tensor_row *tensor = kt_nan_search_tensor_at(launch, address);
    struct element_text out = { "" };
    if (tensor && kt_tensor_index_of(tensor, address, index))
        snprintf(out.text, sizeof(out.text), "element %s of %s (%s %s)",
                 kt_dimensions_text(index, tensor->rank).text, tensor->name, tensor->dtype,
                 kt_dimensions_text(tensor->shape, tensor->rank).text);
    return out;
}

static void describe_inputs(const struct kt_nan_evidence *evidence, const struct kt_launch *launch,
                            char *text, size_t size)
{
    const char *value = name_of(evidence->output.special), *writer = evidence->other_writer;
    const struct kt_tensor_row *overflowed =
        kt_launch_tensors_at(launch->tensors, evidence->infinity);
    struct element_text held = { "" };
    if (evidence->input.pointer)
        held = element_of(&evidence->input, launch);
    if (held.text[0])
        snprintf(text, size, "its inputs already held %s, at %s%s%s",
                 name_of(evidence->input.special), held.text, writer[0] ? ", and " : "", writer);
    else if (evidence->input.pointer)
        snprintf(text, size,
                 "its inputs, or data behind them, already held %s (byte %" PRIu64
                 " at argument %s)%s%s",
                 name_of(evidence->input.special), evidence->input.offset,
                 argument_of(&evidence->input).text, writer[0] ? ", and " : "", writer);
    else if (evidence->has_unclear_inputs && writer[0])
        snprintf(text, size, "it may have read a %s from other memory that it reaches, and %s",
                 value, writer);
    else if (evidence->is_partial)
        snprintf(text, size, "its inputs held no %s as far as they were searched", value);
    else if (overflowed && overflowed->role != KT_ROLE_OUT &&
             kt_special_is_nan(evidence->output.special))
        snprintf(
            text, size,
            "its inputs held no NaN, but %s held +inf, and --on-inf finds where that came from",
            overflowed->name);
    else
        snprintf(text, size, "its inputs held no %s", value);
}

static const char *conclusion_of(const struct kt_nan_evidence *evidence,
                                 const struct kt_launch *launch)
{
    if (kt_nan_evidence_support(evidence) == KT_SUPPORT_PROVEN)
        return "";
    if (!evidence->output.pointer->guessed)
        return "; so this is only a suspect";
    if (launch->kernel->name_entry->guessed_type == KT_U8)
        return "; the kernel has no types and that type is a guess, so this is only a suspect";
    return "; that type is a guess, so this is only a suspect";
}

/* A finding that replaces a suspect is not known to be the first, nor to be a second one. */
static const char *determiner_of(enum kt_finding_kind kind)
{
    if (!kt_nan_findings_exist())
        return "the first";
    return kt_tracer.options.count > 1 ? "another" : kt_finding_value_article(kind);
}

struct kt_nan_finding kt_nan_evidence_finding(const struct kt_nan_evidence *evidence,
                                              const struct kt_launch *launch)
{
    const struct kt_options *options = &kt_tracer.options;
    const struct kt_sighting *output = &evidence->output;
    enum kt_finding_kind kind =
        kt_special_is_nan(output->special) ? KT_FINDING_NAN : KT_FINDING_INF;
    enum kt_finding_kind watched =
        options->on_nan.wanted && options->on_inf.wanted ? KT_FINDING_NAN_OR_INF : kind;
    struct kt_nan_finding finding = { .row = { .launch = launch->id, .kind = kind },
                                      .support = kt_nan_evidence_support(evidence) };
    char inputs[480];
    describe_inputs(evidence, launch, inputs, sizeof(inputs));
    struct element_text element = element_of(output, launch);
    if (!element.text[0])
        snprintf(element.text, sizeof(element.text), "%s element %" PRIu64 " at argument %s",
                 kt_type_name(output->pointer->type),
                 output->offset / kt_type_size(output->pointer->type), argument_of(output).text);
    snprintf(finding.row.text, sizeof(finding.row.text),
             "launch %" PRIu64 " (%.200s) wrote %s %s: %s; %s%s", launch->id,
             launch->kernel->name_entry->name.label, determiner_of(watched),
             kt_finding_value_name(watched), element.text, inputs, conclusion_of(evidence, launch));
    return finding;
}
