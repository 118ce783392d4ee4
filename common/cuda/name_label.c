#include "common/cuda/name_label.h"

#include <ctype.h>
#include <stdio.h>

#include "common/cuda/cpp_types.h"
#include "common/cuda/name_parts.h"

#define DEPTH_LIMIT 16
#define SHORT_LIST 3      /* so many template arguments are shown whole */
#define SHORT_ARGUMENT 24 /* letters */

/* A kernel whose name has only these words says how work is spread over threads, and not what the
 * work is. */
#define GENERIC_WORDS                                                                              \
    "kernel cuda device static elementwise vectorized unrolled index with reduce transform "       \
    "distribution grid stride for each"
/* A class with one of these words in its name is an operation, as are the standard ones. */
#define OPERATION_WORDS "functor op ops"
#define STANDARD_OPERATIONS                                                                        \
    "plus minus multiplies divides modulus negate maximum minimum less greater equal_to"
/* These add nothing to the name of an operation. */
#define FILLER_WORDS OPERATION_WORDS " kernel cuda gpu impl internal launch out on self other"

/* What a template argument, or a list of them, says about the work. */
struct work {
    struct kt_part operation; /* empty if there is none */
    const char *type;         /* or NULL */
    const char *operation_type;
};

static bool is_empty(struct kt_part part)
{
    return part.start >= part.end;
}

static bool starts_with(struct kt_part part, const char *start)
{
    return (size_t)(part.end - part.start) >= strlen(start) && kt_starts_with(part.start, start);
}

static bool is_upper(char c)
{
    return isupper((unsigned char)c);
}

/* Takes the next word off a name in snake_case or CamelCase. "CUDAFunctor" has two. */
static bool pop_word(struct kt_part *name, struct kt_part *word)
{
    while (!is_empty(*name) && !isalnum((unsigned char)*name->start))
        name->start++;
    if (is_empty(*name))
        return false;
    const char *c = name->start + 1;
    while (c < name->end && isalnum((unsigned char)*c) &&
           !(is_upper(*c) &&
             (!is_upper(c[-1]) || (c + 1 < name->end && islower((unsigned char)c[1])))))
        c++;
    *word = (struct kt_part){ name->start, c };
    name->start = c;
    return true;
}

static bool has_word(struct kt_part name, const char *words)
{
    for (struct kt_part word; pop_word(&name, &word);)
        if (kt_part_is_one_of(word, words))
            return true;
    return false;
}

/* A number at the end of a word, as in Kernel2, does not count. */
static bool is_generic(struct kt_part name)
{
    bool says_kernel = false;
    for (struct kt_part word; pop_word(&name, &word);) {
        while (!is_empty(word) && isdigit((unsigned char)word.end[-1]))
            word.end--;
        if (!kt_part_is_one_of(word, GENERIC_WORDS))
            return false;
        says_kernel |= kt_part_is_one_of(word, "kernel");
    }
    return says_kernel;
}

/* The component may be a function, with its parameters and a const after its arguments. */
static struct kt_part template_arguments(struct kt_part component)
{
    const char *open = kt_part_find(component, "<", KT_FIRST);
    while (open && component.end[-1] != ')' && component.end[-1] != '>' && component.end > open + 1)
        component.end--;
    kt_part_pop_parameters(&component);
    if (!open || component.end < open + 2 || component.end[-1] != '>')
        return (struct kt_part){ component.end, component.end };
    return (struct kt_part){ open + 1, component.end - (component.end[-2] == ' ' ? 2 : 1) };
}

static struct kt_part function_name(struct kt_part component)
{
    struct kt_part name = { component.start, component.start };
    while (name.end < component.end && kt_is_word_letter(*name.end))
        name.end++;
    return name;
}

/* Returns the short name of a type of numbers, or NULL for any other type. */
static const char *number_type(struct kt_part type)
{
    static const struct {
        const char *name, *brief;
    } others[] = { { "bool", "bool" }, { "complex<float>", "c64" }, { "complex<double>", "c128" } };
    struct kt_part path = type, last = kt_part_pop_component(&path);
    for (size_t i = 0; i < KT_COUNT(others); i++)
        if (kt_part_equal(last, kt_part_of(others[i].name)))
            return others[i].brief;
    for (size_t i = 0; i < kt_cpp_type_count; i++)
        if (kt_part_equal(type, kt_part_of(kt_cpp_types[i].name)))
            return kt_type_name(kt_cpp_types[i].type);
    return NULL;
}

static bool is_integer(const char *type)
{
    return type[0] == 'i' || type[0] == 'u' || strcmp(type, "bool") == 0;
}

static bool is_literal(struct kt_part argument)
{
    return isdigit((unsigned char)*argument.start) || *argument.start == '-' ||
           kt_part_is_one_of(argument, "true false");
}

static struct work work_of_type(struct kt_part type, int depth);

/* A class of one number type is an operation if it follows one, as in `Unary<float>, Sqrt<float>`.
 */
static struct work work_after_operation(struct kt_part type)
{
    struct kt_part last = kt_part_pop_component(&type);
    const char *number = number_type(template_arguments(last));
    return number ? (struct work){ kt_part_identifier(last), number, number } : (struct work){ 0 };
}

/* The last operation in a list is the most particular. The data's type is the first float; integers
 * are mostly indexes and flags, so one counts only if it comes before all other types. */
static struct work work_of_list(struct kt_part list, int depth)
{
    struct work work = { 0 };
    const char *nested = NULL;
    bool is_first = true;
    for (struct kt_part item; depth < DEPTH_LIMIT && kt_part_pop_item(&list, &item);) {
        const char *number = number_type(item);
        if (number && (is_first || (!is_integer(number) && (!work.type || is_integer(work.type)))))
            work.type = number;
        is_first &= is_literal(item);
        if (number || is_literal(item))
            continue;
        struct work inner = work_of_type(item, depth + 1);
        if (is_empty(inner.operation) && !is_empty(work.operation))
            inner = work_after_operation(item);
        if (!is_empty(inner.operation)) {
            work.operation = inner.operation;
            work.operation_type = inner.type;
        } else if (!nested && inner.type && !is_integer(inner.type)) {
            nested = inner.type;
        }
    }
    if (!work.type)
        work.type = work.operation_type ? work.operation_type : nested;
    return work;
}

/* A lambda is named after the function in which it is written, unless that function is only given
 * the operation. The lambda of such a template often takes nothing but an index. */
static struct work work_of_lambda(struct kt_part path, struct kt_part lambda, int depth)
{
    struct kt_part list = { lambda.start + strlen("{lambda("), lambda.end };
    while (list.end > list.start && *--list.end != ')')
        continue;
    while (!is_empty(path)) {
        struct kt_part component = kt_part_pop_component(&path), name = function_name(component);
        struct kt_part arguments = template_arguments(component);
        struct work work = work_of_list(arguments, depth);
        if (!is_empty(work.operation))
            return work;
        if (is_empty(name) || kt_part_is_one_of(name, "operator"))
            continue;
        bool takes_index = !is_empty(arguments) && kt_part_is_one_of(list, "int");
        const char *type = takes_index ? NULL : work_of_list(list, depth).type;
        return (struct work){ .operation = kt_part_is_one_of(name, "main") ? work.operation : name,
                              .type = type ? type : work.type };
    }
    return (struct work){ 0 };
}

static struct work work_of_type(struct kt_part type, int depth)
{
    struct kt_part last = kt_part_pop_component(&type), name = function_name(last);
    if (starts_with(last, "{lambda("))
        return work_of_lambda(type, last, depth);
    struct work work = work_of_list(template_arguments(last), depth);
    if (is_empty(work.operation) &&
        (has_word(name, OPERATION_WORDS) || kt_part_is_one_of(name, STANDARD_OPERATIONS)))
        work.operation = name;
    return work;
}

static void put_part(FILE *out, struct kt_part part)
{
    fwrite(part.start, 1, (size_t)(part.end - part.start), out);
}

/* Writes "CUDAFunctor_add" as "add", and "MaxNanFunctor" as "max_nan". */
static void put_operation(FILE *out, struct kt_part name)
{
    bool any = false;
    for (struct kt_part word, rest = name; pop_word(&rest, &word);) {
        if (kt_part_is_one_of(word, FILLER_WORDS))
            continue;
        fputs(any ? "_" : "", out);
        for (const char *c = word.start; c < word.end; c++)
            fputc(tolower((unsigned char)*c), out);
        any = true;
    }
    if (!any)
        put_part(out, name);
}

/* Returns an argument as a label shows it, or nothing if it is no number or plain name. */
static struct kt_part shorten(struct kt_part argument)
{
    const char *number = number_type(argument);
    if (number)
        return kt_part_of(number);
    if (is_literal(argument)) {
        while (strchr("ul", argument.end[-1]))
            argument.end--;
        return argument;
    }
    struct kt_part last = kt_part_pop_component(&argument), name = function_name(last);
    bool is_plain = name.end == last.end && name.end - name.start <= SHORT_ARGUMENT;
    return is_plain ? name : (struct kt_part){ 0 };
}

static bool is_short(struct kt_part list)
{
    size_t count = 0;
    for (struct kt_part item; kt_part_pop_item(&list, &item);)
        if (++count > SHORT_LIST || is_empty(shorten(item)))
            return false;
    return count > 0;
}

/* Returns the class that a kernel's only argument names, looking through wrappers of one class. */
static struct kt_part only_class(struct kt_part list)
{
    struct kt_part name = { 0 }, item;
    for (int depth = 0; depth < DEPTH_LIMIT && kt_part_pop_item(&list, &item) && is_empty(list) &&
                        !number_type(item) && !is_literal(item);
         depth++) {
        struct kt_part last = kt_part_pop_component(&item);
        name = function_name(last);
        list = template_arguments(last);
    }
    return name;
}

static void put_label(FILE *out, struct kt_part path)
{
    struct kt_part last = kt_part_pop_component(&path), bare = kt_part_identifier(last);
    struct kt_part list = template_arguments(last), class = only_class(list);
    struct work work = work_of_list(list, 0);
    bool has_operation = !is_empty(work.operation);
    /* A kernel outside all namespaces is the user's own, who knows it by its name. */
    if (!is_empty(path) && is_generic(bare) && (has_operation || !is_empty(class))) {
        const char *type = has_operation ? work.operation_type : work.type;
        (has_operation ? put_operation : put_part)(out, has_operation ? work.operation : class);
        fprintf(out, "<%s>", type ? type : "");
        return;
    }
    put_part(out, bare);
    if (is_short(list)) {
        char separator = '<';
        for (struct kt_part item; kt_part_pop_item(&list, &item); separator = ',') {
            fputc(separator, out);
            put_part(out, shorten(item));
        }
        fputc('>', out);
    } else if (has_operation || work.type) {
        fputc('<', out);
        if (has_operation)
            put_operation(out, work.operation);
        fprintf(out, "%s%s>", has_operation && work.type ? "," : "", work.type ? work.type : "");
    }
}

char *kt_name_label(const char *qualified)
{
    char *label = NULL;
    size_t size;
    FILE *out = open_memstream(&label, &size);
    if (!out)
        return NULL;
    put_label(out, kt_part_of(qualified));
    fclose(out);
    return label;
}
