#include "tracer/context/launch_tensors.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/format/tensor.h"
#include "tracer/core/thread.h"
#include "tracer/registry/arguments.h"

#define TEMPORARY SIZE_MAX

_Static_assert(KT_ADAPTER_RANK_LIMIT == KT_RANK_LIMIT && (int)KT_ADAPTER_INOUT == KT_ROLE_INOUT,
               "an adapter's tensor has a row's members");

/* Where a row came from. */
struct kt_tensor_source {
    uint64_t identity;
    size_t operator_index; /* TEMPORARY for the result of an operator that has returned */
};

static bool (*is_alive)(uint64_t identity);
static bool (*is_in_known_storage)(uint64_t address);

void kt_launch_tensors_set_queries(bool (*alive)(uint64_t), bool (*known)(uint64_t))
{
    is_alive = alive;
    is_in_known_storage = known;
}

/* Names become those of files and of variables, so only the letters of a word are kept. */
static void copy_word(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = (char)(strchr(KT_TENSOR_LETTERS, from[i]) ? from[i] : '_');
    snprintf(to + length, size - length, "%s", length ? "" : "unnamed");
}

static struct kt_tensor_row row_of(const struct kt_adapter_tensor *tensor)
{
    struct kt_tensor_row row = { .address = tensor->address,
                                 .storage = tensor->storage,
                                 .storage_size = tensor->storage_size,
                                 .rank = tensor->rank,
                                 .element_size = tensor->element_size,
                                 .role = tensor->role <= KT_ROLE_INOUT ? tensor->role : 0 };
    memcpy(row.shape, tensor->shape, sizeof(row.shape));
    memcpy(row.strides, tensor->strides, sizeof(row.strides));
    copy_word(row.dtype, sizeof(row.dtype), tensor->dtype);
    copy_word(row.name, sizeof(row.name) - strlen("_1024"), tensor->name);
    return row;
}

static bool is_name_taken(const struct kt_launch_tensors *tensors, const struct kt_tensor_row *row)
{
    KT_EACH (other, tensors->rows)
        if (other != row && strcmp(other->name, row->name) == 0)
            return true;
    return false;
}

static void set_row(struct kt_launch_tensors *tensors, size_t index, struct kt_tensor_row row,
                    const struct kt_argument_word *word, struct kt_tensor_source source)
{
    struct kt_tensor_row *slot = &tensors->rows.items[index];
    size_t length = strlen(row.name);
    *slot = row;
    slot->argument = word->argument;
    slot->argument_offset = word->offset;
    for (unsigned number = 2; is_name_taken(tensors, slot); number++)
        snprintf(slot->name + length, sizeof(slot->name) - length, "_%u", number);
    tensors->sources.items[index] = source;
}

static void add_row(struct kt_launch_tensors *tensors, struct kt_tensor_row row,
                    struct kt_argument_word *word, struct kt_tensor_source source)
{
    if (tensors->rows.count == KT_TENSOR_LIMIT || !KT_PUSH(tensors->sources))
        return;
    if (!KT_PUSH(tensors->rows)) {
        tensors->sources.count--;
        return;
    }
    set_row(tensors, tensors->rows.count - 1, row, word, source);
    word->row = word->row ? word->row : (uint32_t)tensors->rows.count;
}

/* Returns the first of so many rows that spans the word, plus 1; or 0. */
static uint32_t find_row(const struct kt_launch_tensors *tensors, size_t row_count, uint64_t word)
{
    for (uint32_t i = 0; i < row_count; i++)
        if (kt_tensor_spans(&tensors->rows.items[i], word))
            return i + 1;
    return 0;
}

/* An optimiser's kernel has hundreds of words and of rows, so a word remembers its row. */
static bool is_explained(const struct kt_launch_tensors *tensors, size_t row_count,
                         struct kt_argument_word *word)
{
    if (word->row && word->row <= row_count)
        return true;
    uint32_t row = find_row(tensors, row_count, word->value);
    word->row = row ? row : word->row;
    return row;
}

static struct kt_argument_word *first_word_from(const struct kt_launch_tensors *tensors,
                                                uint64_t value)
{
    return tensors->words.items + (value ? KT_UPPER_BOUND(tensors->words, value, value - 1) : 0);
}

static bool is_word_in(const struct kt_launch_tensors *tensors, const struct kt_argument_word *word,
                       uint64_t start, uint64_t size)
{
    return word < tensors->words.items + tensors->words.count && word->value - start < size;
}

static int by_place(const struct kt_argument_word *a, const struct kt_argument_word *b)
{
    return a->argument != b->argument ? kt_order(a->argument, b->argument)
                                      : kt_order(a->offset, b->offset);
}

static int by_value(const void *left, const void *right)
{
    const struct kt_argument_word *a = left, *b = right;
    return a->value != b->value ? kt_order(a->value, b->value) : by_place(a, b);
}

/* Adds a tensor for the first of the arguments' words in a range that points into it, and that none
 * of so many rows explains. */
static void add_tensor(struct kt_launch_tensors *tensors, const struct kt_adapter_tensor *tensor,
                       struct kt_tensor_source source, uint64_t start, uint64_t size,
                       size_t row_count)
{
    struct kt_argument_word *chosen = NULL;
    struct kt_tensor_row row;
    for (struct kt_argument_word *word = first_word_from(tensors, start);
         is_word_in(tensors, word, start, size); word++) {
        if ((chosen && by_place(chosen, word) < 0) || is_explained(tensors, row_count, word))
            continue;
        row = row_of(tensor);
        if (kt_tensor_is_valid(&row) && kt_tensor_spans(&row, word->value))
            chosen = word;
    }
    if (chosen)
        add_row(tensors, row, chosen, source);
}

/* Adds those of a group of tensors that some word points into, unless a row explains that word
 * already. Slices of one storage span each other, so words that point at a start are served first,
 * and each gives every tensor of the group that starts there. */
static void add_group(struct kt_launch_tensors *tensors, const struct kt_adapter_tensor *group,
                      size_t count, size_t operator_index)
{
    size_t earlier_rows = tensors->rows.count;
    for (const struct kt_adapter_tensor *t = group; t < group + count; t++)
        add_tensor(tensors, t, (struct kt_tensor_source){ t->identity, operator_index }, t->address,
                   1, earlier_rows);
    for (const struct kt_adapter_tensor *t = group; t < group + count; t++)
        add_tensor(tensors, t, (struct kt_tensor_source){ t->identity, operator_index }, t->storage,
                   t->storage_size, tensors->rows.count);
}

static bool is_pointed_into(const struct kt_launch_tensors *tensors,
                            const struct kt_adapter_tensor *tensor)
{
    return is_word_in(tensors, first_word_from(tensors, tensor->storage), tensor->storage,
                      tensor->storage_size);
}

static void add_candidates(struct kt_launch_tensors *tensors, const struct kt_scope_stack *stack)
{
    const struct kt_open_operator *operators = stack->operators.items;
    for (size_t i = tensors->outermost; i <= tensors->innermost; i++)
        if (operators[i].argument_count)
            add_group(tensors, stack->tensors.items + operators[i].first_tensor,
                      operators[i].argument_count, i);
    for (size_t i = stack->tensors.count;
         is_alive && i-- > operators[tensors->outermost].first_tensor;) {
        const struct kt_adapter_tensor *tensor = &stack->tensors.items[i];
        if (tensor->identity && is_pointed_into(tensors, tensor) && is_alive(tensor->identity))
            add_group(tensors, tensor, 1, TEMPORARY);
    }
}

/* The unused members of a struct hold whatever an earlier call left on the stack, which is often
 * the address of another tensor. ATen's own kernels use no large tensor but those of their
 * operator. */
static void mark_stale_words(struct kt_launch_tensors *tensors, const struct kt_scope_stack *stack,
                             const struct kt_kernel *kernel)
{
    if (!is_in_known_storage || !tensors->knows_inputs ||
        !kt_starts_with(kernel->name_entry->name.qualified, "at::"))
        return;
    KT_EACH (word, tensors->words)
        word->is_stale = !word->is_whole_argument;
    KT_EACH (tensor, stack->tensors)
        for (struct kt_argument_word *word = first_word_from(tensors, tensor->storage);
             is_word_in(tensors, word, tensor->storage, tensor->storage_size + 1); word++)
            word->is_stale = false;
    KT_EACH (word, tensors->words)
        word->is_stale = word->is_stale && is_in_known_storage(word->value);
}

static bool list_words(struct kt_launch_tensors *tensors, const struct kt_launch *launch)
{
    const struct kt_kernel *kernel = launch->kernel;
    unsigned char *bytes = malloc(kernel->argument_size + 1);
    struct kt_argument_scan scan = { .parameters = kernel->parameters,
                                     .parameter_count = kernel->parameter_count,
                                     .bytes = bytes,
                                     .lowest = (uint64_t)UINT32_MAX + 1,
                                     .highest = KT_ADDRESS_LIMIT - 1 };
    bool listed = bytes != NULL;
    if (listed)
        kt_kernel_pack(kernel, launch->parameters, launch->extra, bytes);
    while (listed && kt_argument_scan_next(&scan)) {
        struct kt_argument_word *word = KT_PUSH(tensors->words);
        if ((listed = word != NULL))
            *word = (struct kt_argument_word){
                .value = scan.word,
                .argument = scan.argument,
                .offset = scan.offset,
                .is_whole_argument = kernel->parameters[scan.argument].size == sizeof(scan.word),
            };
    }
    free(bytes);
    if (tensors->words.count)
        qsort(tensors->words.items, tensors->words.count, sizeof(*tensors->words.items), by_value);
    return listed;
}

KT_APART struct kt_launch_tensors *kt_launch_tensors_find(const struct kt_launch *launch)
{
    struct kt_scope_stack *stack = kt_scope_stack();
    if (!stack || !stack->operators.count || !launch->kernel || !launch->kernel->described)
        return NULL;
    const struct kt_open_operator *operators = stack->operators.items;
    struct kt_launch_tensors *tensors = calloc(1, sizeof(*tensors));
    if (!tensors)
        return NULL;
    tensors->references = 1;
    tensors->outermost = tensors->innermost = stack->operators.count - 1;
    while (tensors->outermost && operators[tensors->outermost].flags &
                                     operators[tensors->outermost - 1].flags & KT_OPERATOR_BUILT_IN)
        tensors->outermost--;
    if (!list_words(tensors, launch)) {
        free(tensors->words.items);
        free(tensors);
        return NULL;
    }
    tensors->knows_inputs = true;
    for (size_t i = tensors->outermost; i <= tensors->innermost; i++)
        tensors->knows_inputs &=
            (operators[i].flags & (KT_OPERATOR_BUILT_IN | KT_OPERATOR_INCOMPLETE)) ==
            KT_OPERATOR_BUILT_IN;
    /* An operator may copy an input into its result, and then have a kernel work on that in place.
     */
    tensors->outputs_are_unread =
        !(operators[tensors->innermost].flags & KT_OPERATOR_RETURNS) ||
        kt_this_thread()->work_count == operators[tensors->outermost].work_count + 1;
    add_candidates(tensors, stack);
    mark_stale_words(tensors, stack, launch->kernel);
    struct kt_launch_tensors **slot = operators[tensors->innermost].flags & KT_OPERATOR_RETURNS
                                          ? KT_PUSH(stack->unsettled)
                                          : NULL;
    if (slot)
        *slot = kt_launch_tensors_hold(tensors);
    tensors->is_settled = !slot;
    return tensors;
}

struct kt_launch_tensors *kt_launch_tensors_hold(struct kt_launch_tensors *tensors)
{
    if (tensors)
        tensors->references++;
    return tensors;
}

void kt_launch_tensors_release(struct kt_launch_tensors *tensors)
{
    if (!tensors || --tensors->references)
        return;
    free(tensors->rows.items);
    free(tensors->words.items);
    free(tensors->sources.items);
    free(tensors);
}

const struct kt_tensor_row *kt_launch_tensors_at(const struct kt_launch_tensors *tensors,
                                                 uint64_t address)
{
    const struct kt_tensor_row *best = NULL;
    uint64_t index[KT_RANK_LIMIT];
    if (!tensors)
        return NULL;
    KT_EACH (row, tensors->rows)
        if (kt_tensor_index_of(row, address, index) &&
            (!best || (best->role == KT_ROLE_IN && row->role != KT_ROLE_IN)))
            best = row;
    return best;
}

bool kt_launch_tensors_may_read(const struct kt_launch_tensors *tensors, uint64_t address)
{
    if (!tensors || !tensors->outputs_are_unread)
        return true;
    for (size_t i = 0; i < tensors->rows.count; i++) {
        const struct kt_tensor_row *row = &tensors->rows.items[i];
        bool is_new =
            tensors->knows_inputs && tensors->sources.items[i].operator_index == TEMPORARY;
        if (row->role != KT_ROLE_OUT && !is_new && address - row->storage < row->storage_size)
            return true;
    }
    return !tensors->knows_inputs && !find_row(tensors, tensors->rows.count, address);
}

KT_APART bool kt_launch_tensors_is_stale(const struct kt_launch_tensors *tensors, uint64_t value)
{
    bool is_stale = false;
    for (size_t i = 0; tensors && i < tensors->words.count; i++)
        if (tensors->words.items[i].value == value &&
            !(is_stale = tensors->words.items[i].is_stale))
            return false;
    return is_stale;
}

/* A tensor that the inner operators knew in their own shape is the result of an outer one. */
static void rename_as_result(struct kt_launch_tensors *tensors,
                             const struct kt_adapter_tensor *result, size_t operator_index)
{
    struct kt_tensor_row row = row_of(result);
    for (size_t i = 0; i < tensors->rows.count && result->identity; i++) {
        const struct kt_tensor_row *old = &tensors->rows.items[i];
        const struct kt_tensor_source *source = &tensors->sources.items[i];
        if (source->identity != result->identity || source->operator_index <= operator_index ||
            !kt_tensor_is_valid(&row) || !kt_tensor_spans(&row, old->address))
            continue;
        struct kt_argument_word word = { .argument = old->argument,
                                         .offset = old->argument_offset };
        row.role = old->role == KT_ROLE_IN ? KT_ROLE_IN : KT_ROLE_OUT;
        set_row(tensors, i, row, &word,
                (struct kt_tensor_source){ result->identity, operator_index });
        return;
    }
}

void kt_launch_tensors_add_results(struct kt_scope_stack *stack,
                                   const struct kt_adapter_tensor *results, size_t count)
{
    size_t index = stack->operators.count - 1, first_settled = stack->unsettled.count;
    for (size_t i = stack->unsettled.count; i-- && stack->unsettled.items[i]->innermost >= index;) {
        struct kt_launch_tensors *tensors = stack->unsettled.items[i];
        for (size_t r = 0; r < count; r++)
            rename_as_result(tensors, &results[r], index);
        /* The memory of a word that is unexplained after this may have been freed and used again.
         */
        if (count && !tensors->has_results)
            add_group(tensors, results, count, index);
        tensors->has_results = true;
        tensors->innermost = index ? index - 1 : 0;
        if (tensors->outermost >= index)
            first_settled = i;
    }
    while (first_settled < stack->unsettled.count) {
        struct kt_launch_tensors *tensors = stack->unsettled.items[--stack->unsettled.count];
        tensors->is_settled = true;
        if (tensors->on_settled)
            tensors->on_settled(tensors);
        kt_launch_tensors_release(tensors);
    }
}

bool kt_launch_tensors_are_awaited(void)
{
    const struct kt_scope_stack *stack = kt_scope_stack();
    for (size_t i = 0; stack && i < stack->unsettled.count; i++)
        if (stack->unsettled.items[i]->on_settled)
            return true;
    return false;
}
