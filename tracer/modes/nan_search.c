#include "tracer/modes/nan_search.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/signature.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"

/* Returns the float type that a kernel's name mentions. Narrow types are tried first, because such
 * kernels compute in f32 and often mention that too. If the name has none, this returns the type
 * that the user gave, which is KT_U8 for none. */
static enum kt_type guess_type(const struct kt_name *name)
{
    static const struct {
        const char *word;
        enum kt_type type;
    } words[] = { { "bfloat16", KT_BF16 }, { "bf16", KT_BF16 }, { "half", KT_F16 },
                  { "f16", KT_F16 },       { "fp16", KT_F16 },  { "float", KT_F32 },
                  { "f32", KT_F32 },       { "sgemm", KT_F32 }, { "double", KT_F64 },
                  { "dgemm", KT_F64 } };
    const struct kt_options *options = &kt_tracer.options;
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (strcasestr(name->full, words[i].word))
            return words[i].type;
    return options->on_nan.type != KT_U8 ? options->on_nan.type : options->on_inf.type;
}

static bool describes(const struct kt_pointer_type *given, const struct kt_watch_pointer *pointer)
{
    return given->argument == pointer->argument && given->at == pointer->offset;
}

static struct kt_typed_pointer choose_type(const struct kt_kernel *kernel,
                                           const struct kt_watch_pointer *pointer)
{
    struct kt_kernel_name_entry *entry = kernel->name_entry;
    struct kt_argument_type declared =
        kt_signature_argument(&entry->name, kernel->parameter_count, pointer->argument,
                              kernel->parameters[pointer->argument].size);
    bool is_pointer = declared.form == KT_FORM_POINTER;
    bool read_only = is_pointer && (kt_ends_with(declared.text, " const*") ||
                                    kt_ends_with(declared.text, " const* restrict"));
    if (!entry->has_guessed_type) {
        entry->guessed_type = guess_type(&entry->name);
        entry->has_guessed_type = true;
    }
    struct kt_typed_pointer typed = { .pointer = *pointer,
                                      .guessed = !(is_pointer && declared.known) };
    typed.type = typed.guessed ? entry->guessed_type : declared.type;
    KT_EACH (given, kt_tracer.options.as)
        if (describes(given, pointer)) {
            typed.guessed = read_only = false;
            typed.type = given->type;
            typed.bytes = given->bytes;
        }
    typed.checked = !read_only && typed.type >= KT_F16;
    return typed;
}

/* Warns, once in a process, if --as names an argument that holds no pointer. */
static void check_given_types(const struct kt_watch_pass *pass, const struct kt_kernel *kernel)
{
    static bool warned;
    KT_EACH (given, kt_tracer.options.as) {
        bool found = false;
        KT_EACH (pointer, pass->list.pointers)
            found = found || describes(given, pointer);
        if (found || warned)
            continue;
        kt_warn("--as names argument %" PRIu64 "+%" PRIu64 ", where %.200s was given no pointer",
                given->argument, given->at, kernel->name_entry->name.bare);
        warned = true;
    }
}

/* Of two pointers to one address, the checked one sorts last, so that the memory gets its type. */
static int by_address(const void *left, const void *right)
{
    const struct kt_typed_pointer *a = left, *b = right;
    if (a->pointer.address != b->pointer.address)
        return kt_order(a->pointer.address, b->pointer.address);
    return kt_order(a->checked, b->checked);
}

/* Adds the range from a pointer to the next one, or to the end of its allocation. */
static int add_range(struct kt_nan_search *search, const struct kt_watch_pass *pass, size_t index,
                     struct kt_error *err)
{
    const struct kt_typed_pointer *typed = &search->pointers.items[index];
    const struct kt_watch_range *whole = &pass->allocations_used.items[typed->pointer.range];
    uint64_t address = typed->pointer.address;
    uint64_t start = kt_round_down(address, 16), end = whole->address + whole->size;
    if (index + 1 < search->pointers.count && typed[1].pointer.range == typed->pointer.range)
        end = typed[1].pointer.address;
    if (typed->bytes)
        end = kt_min(end, address + typed->bytes);
    if (!typed->checked || address == end)
        return 0;
    struct kt_watch_range *range = KT_PUSH(search->ranges);
    if (!range)
        return kt_no_memory(err);
    *range = (struct kt_watch_range){ .address = start,
                                      .size = end - start,
                                      .other = whole->other + (start - whole->address),
                                      .type = (uint8_t)typed->type,
                                      .guessed = typed->guessed,
                                      .lead = (uint16_t)(address - start) };
    return 0;
}

int kt_nan_search_plan(struct kt_nan_search *search, const struct kt_watch_pass *pass,
                       const struct kt_kernel *kernel, struct kt_error *err)
{
    search->pointers.count = search->ranges.count = 0;
    if (!pass->list.pointers.count)
        return 0;
    if (!KT_EXTEND(search->pointers, pass->list.pointers.count))
        return kt_no_memory(err);
    for (size_t i = 0; i < pass->list.pointers.count; i++)
        search->pointers.items[i] = choose_type(kernel, &pass->list.pointers.items[i]);
    check_given_types(pass, kernel);
    qsort(search->pointers.items, search->pointers.count, sizeof(*search->pointers.items),
          by_address);
    for (size_t i = 0; i < search->pointers.count; i++)
        if (add_range(search, pass, i, err) < 0)
            return -1;
    return 0;
}

const struct kt_typed_pointer *kt_nan_search_pointer_of(const struct kt_nan_search *search,
                                                        uint64_t address)
{
    const struct kt_typed_pointer *nearest = NULL;
    KT_EACH (typed, search->pointers)
        if (typed->checked && typed->pointer.address <= address)
            nearest = typed;
    return nearest;
}
