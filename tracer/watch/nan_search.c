#include "tracer/watch/nan_search.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/signature.h"
#include "common/format/tensor.h"
#include "common/format/tensor_place.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/watch/kernel_traits.h"

_Static_assert(KT_ARGUMENT_LIMIT / 4 <= KT_WATCH_TALLIES, "each pointer needs a tally");

static bool describes(const struct kt_pointer_type *given, const struct kt_watch_pointer *pointer)
{
    return given->argument == pointer->argument && given->at == pointer->offset;
}

/* Returns the type that the kernel's name gives, or else the one that the user gave. */
static enum kt_type guess_type(const struct kt_launch *launch)
{
    const struct kt_options *options = &kt_tracer.options;
    const struct kt_kernel_name_entry *entry = launch->kernel->name_entry;
    if (entry->guessed_type != KT_U8 || entry->traits & KT_TRAIT_NO_FLOATS)
        return entry->guessed_type;
    /* One type for all of a kernel's memory cannot be right beside tensors of their own types. */
    if (launch->tensors && launch->tensors->is_settled && launch->tensors->rows.count)
        return KT_U8;
    return options->on_nan.type != KT_U8 ? options->on_nan.type : options->on_inf.type;
}

enum kt_type kt_nan_search_type_of(const struct kt_tensor_row *tensor)
{
    enum kt_type type = kt_tensor_element_form(tensor).type;
    return type >= KT_F16 ? type : KT_U8;
}

/* A library such as cuDNN gets its workspace as a tensor of bytes, and keeps floats in it. */
const struct kt_tensor_row *kt_nan_search_tensor_at(const struct kt_launch *launch,
                                                    uint64_t address)
{
    const struct kt_kernel_name_entry *entry = launch->kernel->name_entry;
    const struct kt_tensor_row *tensor = kt_launch_tensors_at(launch->tensors, address);
    bool is_bytes =
        tensor && (strcmp(tensor->dtype, "u8") == 0 || strcmp(tensor->dtype, "i8") == 0);
    return is_bytes && entry->guessed_type != KT_U8 &&
                   !kt_starts_with(entry->name.qualified, "at::")
               ? NULL
               : tensor;
}

/* A type that the kernel declares holds. Only the framework's own kernels, whose tensors have
 * roles, are trusted to stay inside a view; others may use it as the start of its storage, or
 * overrun it. */
static void apply_tensor(struct kt_typed_pointer *typed, const struct kt_tensor_row *tensor)
{
    uint64_t address = typed->pointer.address;
    if (typed->guessed)
        typed->type = kt_nan_search_type_of(tensor);
    typed->guessed = false;
    typed->read_only |= tensor->role == KT_ROLE_IN;
    typed->in_tensor = tensor->role != KT_ROLE_UNKNOWN;
    if (typed->in_tensor)
        typed->bytes = tensor->address + kt_tensor_span(tensor) - address;
    else
        typed->input_bytes = tensor->storage + tensor->storage_size - address;
}

static struct kt_typed_pointer choose_type(const struct kt_launch *launch,
                                           const struct kt_watch_pointer *pointer)
{
    const struct kt_kernel *kernel = launch->kernel;
    const struct kt_tensor_row *tensor = kt_nan_search_tensor_at(launch, pointer->address);
    const struct kt_kernel_name_entry *entry = kernel->name_entry;
    struct kt_argument_type declared =
        kt_signature_argument(&entry->name, kernel->parameter_count, pointer->argument,
                              kernel->parameters[pointer->argument].size);
    bool is_pointer = declared.form == KT_FORM_POINTER;
    enum kt_indirection indirection = kt_signature_indirection(declared.text);
    if (indirection != KT_DIRECT)
        declared =
            (struct kt_argument_type){ .text = declared.text, .known = true, .type = KT_U64 };
    struct kt_typed_pointer typed = {
        .pointer = *pointer,
        .leads_to_floats = indirection == KT_INDIRECT_TO_FLOATS,
        .guessed = !(is_pointer && declared.known),
        .read_only = is_pointer && (kt_ends_with(declared.text, " const*") ||
                                    kt_ends_with(declared.text, " const* restrict")),
    };
    typed.type = typed.guessed ? guess_type(launch) : declared.type;
    if (tensor)
        apply_tensor(&typed, tensor);
    else if (typed.guessed && kt_launch_tensors_is_stale(launch->tensors, pointer->address))
        typed = (struct kt_typed_pointer){ .pointer = *pointer, .read_only = true };
    typed.write_only =
        !typed.read_only && !kt_launch_tensors_may_read(launch->tensors, pointer->address);
    KT_EACH (given, kt_tracer.options.as)
        if (describes(given, pointer)) {
            typed.guessed = typed.read_only = false;
            typed.type = given->type;
            typed.bytes = given->bytes ? given->bytes : typed.bytes;
        }
    return typed;
}

static bool is_output(const struct kt_typed_pointer *typed)
{
    return !typed->read_only && typed->type >= KT_F16;
}

static bool is_input(const struct kt_typed_pointer *typed)
{
    return !typed->write_only && (typed->guessed || typed->type >= KT_F16);
}

/* Warns, once in a process, if --as names an argument that holds no pointer. */
static void check_given_types(const struct kt_pointer_list *list, const struct kt_kernel *kernel)
{
    static bool warned;
    KT_EACH (given, kt_tracer.options.as) {
        bool found = false;
        KT_EACH (pointer, list->pointers)
            found = found || describes(given, pointer);
        if (found || warned)
            continue;
        kt_warn("--as names argument %" PRIu64 "+%" PRIu64 ", where %.200s was given no pointer",
                given->argument, given->at, kernel->name_entry->name.label);
        warned = true;
    }
}

/* Of several pointers to one address, the one that is to be searched sorts last, so that the memory
 * gets its type. */
static int by_address(const void *left, const void *right)
{
    const struct kt_typed_pointer *a = left, *b = right;
    if (a->pointer.address != b->pointer.address)
        return kt_order(a->pointer.address, b->pointer.address);
    if (is_output(a) != is_output(b))
        return kt_order(is_output(a), is_output(b));
    return kt_order(is_input(a), is_input(b));
}

int kt_nan_search_type(struct kt_nan_search *search, const struct kt_pointer_list *list,
                       const struct kt_launch *launch, struct kt_error *err)
{
    const struct kt_kernel *kernel = launch->kernel;
    bool may_have_floats = !(kernel->name_entry->traits & KT_TRAIT_NO_FLOATS);
    search->pointers.count = 0;
    search->has_tensors = launch->tensors != NULL;
    search->writes_floats = search->writes_halves = search->writes_unknown =
        search->writes_indirectly = false;
    if (!list->pointers.count)
        return 0;
    if (!KT_EXTEND(search->pointers, list->pointers.count))
        return kt_no_memory(err);
    for (size_t i = 0; i < list->pointers.count; i++) {
        struct kt_typed_pointer *typed = &search->pointers.items[i];
        *typed = choose_type(launch, &list->pointers.items[i]);
        search->writes_floats |= is_output(typed);
        search->writes_halves |= is_output(typed) && typed->type == KT_F16;
        search->writes_indirectly |= typed->leads_to_floats;
        search->writes_unknown |=
            may_have_floats && typed->guessed && !typed->read_only && typed->type == KT_U8;
    }
    check_given_types(list, kernel);
    qsort(search->pointers.items, search->pointers.count, sizeof(*search->pointers.items),
          by_address);
    return 0;
}

/* Lists the range from each wanted pointer to the end of its tensor or else to the next pointer,
 * but not beyond its window. */
static int list_ranges(const struct kt_nan_search *search, const struct kt_shadow_plan *plan,
                       bool (*is_wanted)(const struct kt_typed_pointer *),
                       struct kt_typed_ranges *out, struct kt_error *err)
{
    out->ranges.count = out->pointers.count = 0;
    KT_EACH (typed, search->pointers) {
        if (!is_wanted(typed))
            continue;
        uint64_t address = typed->pointer.address, start = kt_round_down(address, 16);
        const struct kt_watch_range *window = kt_shadow_plan_window(plan, address);
        uint64_t end = window->address + window->size;
        if (typed + 1 < search->pointers.items + search->pointers.count &&
            (!typed->in_tensor || (typed[1].pointer.address == address && is_wanted(typed + 1))))
            end = kt_min(end, typed[1].pointer.address);
        if (typed->bytes)
            end = kt_min(end, address + typed->bytes);
        if (typed->input_bytes && is_wanted == is_input)
            end = kt_min(end, address + typed->input_bytes);
        if (address == end)
            continue;
        struct kt_watch_range *range = KT_PUSH(out->ranges);
        const struct kt_typed_pointer **pointer = KT_PUSH(out->pointers);
        if (!range || !pointer)
            return kt_no_memory(err);
        *pointer = typed;
        *range = (struct kt_watch_range){ .address = start,
                                          .size = end - start,
                                          .other = window->other + (start - window->address),
                                          .type = (uint8_t)typed->type,
                                          .guessed = typed->guessed,
                                          .lead = (uint16_t)(address - start) };
    }
    return 0;
}

int kt_nan_search_plan_outputs(struct kt_nan_search *search, const struct kt_shadow_plan *plan,
                               struct kt_error *err)
{
    return list_ranges(search, plan, is_output, &search->outputs, err);
}

int kt_nan_search_plan_inputs(struct kt_nan_search *search, const struct kt_shadow_plan *plan,
                              struct kt_error *err)
{
    if (list_ranges(search, plan, is_input, &search->inputs, err) < 0)
        return -1;
    KT_EACH (range, search->inputs.ranges) {
        uint64_t copy = range->other;
        range->other = range->address;
        range->address = copy;
    }
    return 0;
}

static struct kt_sighting sighting_in(const struct kt_typed_ranges *searched,
                                      const struct kt_watch_result *report, size_t index,
                                      enum kt_special special)
{
    const struct kt_watch_tally *tally = &report->tallies[index];
    if (!report->summary.tallied || !tally->count[special])
        return (struct kt_sighting){ 0 };
    return (struct kt_sighting){
        .pointer = searched->pointers.items[index],
        .special = special,
        .offset = ~tally->first[special] - searched->ranges.items[index].lead,
        .count = tally->count[special],
    };
}

/* Where the type is a guess, NaNs that no arithmetic makes are a sign of integers or random bits.
 * If they outnumber a value, that value is one more of those. */
static bool is_noise(const struct kt_sighting *seen, const struct kt_watch_tally *tally)
{
    return seen->pointer->guessed &&
           (seen->special == KT_OTHER_NAN || tally->count[KT_OTHER_NAN] >= seen->count);
}

/* Of an operator's results, the one with the most such values is the one that its caller sees, and
 * the others are statistics for the backward pass. */
static bool is_better(const struct kt_sighting *seen, const struct kt_sighting *best,
                      const struct kt_nan_search *search)
{
    if (!best->pointer || best->pointer->guessed != seen->pointer->guessed)
        return !best->pointer || best->pointer->guessed;
    return search->has_tensors && seen->count > best->count;
}

struct kt_sighting kt_nan_search_output(const struct kt_nan_search *search,
                                        const struct kt_watch_result *report,
                                        enum kt_special special)
{
    struct kt_sighting best = { 0 };
    for (size_t i = 0; i < search->outputs.ranges.count; i++) {
        struct kt_sighting seen = sighting_in(&search->outputs, report, i, special);
        if (seen.pointer && !is_noise(&seen, &report->tallies[i]) &&
            is_better(&seen, &best, search))
            best = seen;
    }
    return best;
}

struct kt_sighting kt_nan_search_input(const struct kt_nan_search *search,
                                       const struct kt_watch_result *report,
                                       enum kt_special special)
{
    struct kt_sighting nearest = { 0 };
    for (size_t i = 0; i < search->inputs.ranges.count; i++) {
        struct kt_sighting seen = sighting_in(&search->inputs, report, i, special);
        if (seen.pointer && (!nearest.pointer || seen.offset < nearest.offset))
            nearest = seen;
    }
    return nearest;
}
