#include "common/config/options.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static size_t trimmed_length(const char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return length;
}

static bool is_word(const char *text, const char *word)
{
    text = skip_spaces(text);
    return trimmed_length(text) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

/* Reads digits and the spaces around them. */
static bool take_integer(const char **text, uint64_t *value)
{
    char *end;
    const char *start = skip_spaces(*text);
    if (!isdigit((unsigned char)*start))
        return false;
    errno = 0;
    *value = strtoull(start, &end, 10);
    *text = skip_spaces(end);
    return errno == 0;
}

/* Not strtod(): that follows the application's locale, and takes "nan" and "0x1p3". */
static bool take_decimal(const char **text, double *value)
{
    const char *c = skip_spaces(*text);
    double divisor = 1;
    bool digits = false, point = false;
    for (*value = 0; isdigit((unsigned char)*c) || (*c == '.' && !point); c++) {
        if (*c == '.') {
            point = true;
            continue;
        }
        digits = true;
        *value = *value * 10 + (*c - '0');
        divisor *= point ? 10 : 1;
    }
    *value /= divisor;
    *text = c;
    return digits;
}

struct unit {
    const char *name;
    double factor;
};

static bool take_quantity(const char *text, const struct unit *units, size_t count, uint64_t *out)
{
    double value;
    if (!take_decimal(&text, &value))
        return false;
    for (size_t i = 0; i < count; i++)
        if (is_word(text, units[i].name) && value * units[i].factor < 0x1p62) {
            *out = (uint64_t)(value * units[i].factor + 0.5);
            return true;
        }
    return false;
}

int kt_parse_size(const char *text, uint64_t *bytes, struct kt_error *err)
{
    /* GB means GiB, as it does on a GPU's box. */
    static const struct unit units[] = {
        { "", 1 },         { "B", 1 },        { "K", 0x1p10 },   { "KB", 0x1p10 },
        { "KiB", 0x1p10 }, { "M", 0x1p20 },   { "MB", 0x1p20 },  { "MiB", 0x1p20 },
        { "G", 0x1p30 },   { "GB", 0x1p30 },  { "GiB", 0x1p30 }, { "T", 0x1p40 },
        { "TB", 0x1p40 },  { "TiB", 0x1p40 },
    };
    if (!take_quantity(text, units, KT_COUNT(units), bytes))
        return kt_fail(err, "'%s' is not a size such as 64M or 1.5 GiB", text);
    return 0;
}

int kt_parse_seconds(const char *text, uint64_t *nanoseconds, struct kt_error *err)
{
    static const struct unit units[] = {
        { "", 1e9 }, { "s", 1e9 }, { "ms", 1e6 }, { "min", 6e10 }
    };
    uint64_t value;
    if (!take_quantity(text, units, KT_COUNT(units), &value) || !value)
        return kt_fail(err, "'%s' is not a time above zero, such as 10, 0.5 or 200ms", text);
    *nanoseconds = value;
    return 0;
}

int kt_parse_count(const char *text, uint64_t *value, struct kt_error *err)
{
    const char *rest = text;
    uint64_t number;
    if (!take_integer(&rest, &number) || *rest || !number)
        return kt_fail(err, "'%s' is not a whole number from 1", text);
    *value = number;
    return 0;
}

int kt_parse_shape(const char *text, uint32_t shape[3], struct kt_error *err)
{
    const char *rest = text;
    uint32_t sizes[3] = { 1, 1, 1 };
    for (uint64_t i = 0, size; i < 3 && take_integer(&rest, &size) && size && size <= UINT32_MAX;
         i++) {
        sizes[i] = (uint32_t)size;
        if (!*rest) {
            memcpy(shape, sizes, sizeof(sizes));
            return 0;
        }
        if (!strchr("xX,", *rest++))
            break;
    }
    return kt_fail(err, "'%s' is not a shape such as 256, 16x16 or 8,8,4", text);
}

int kt_parse_tolerance(const char *text, double *value, struct kt_error *err)
{
    char *end;
    double number = strtod(text, &end); /* only commands call this, and they keep the C locale */
    bool percent = is_word(end, "%");
    if (end == text || (!percent && *skip_spaces(end)) || !(number >= 0 && number < 1e300))
        return kt_fail(err, "'%s' is not a tolerance such as 0.001, 1e-3 or 0.1%%", text);
    *value = percent ? number / 100 : number;
    return 0;
}

int kt_type_parse(const char *text, size_t length, enum kt_type *type, struct kt_error *err)
{
    /* What NumPy, PyTorch and C call them. */
    static const char *const aliases[KT_F64 + 1] = {
        [KT_U8] = " uint8 byte ",
        [KT_I8] = " int8 ",
        [KT_U16] = " uint16 ",
        [KT_I16] = " int16 short ",
        [KT_U32] = " uint32 unsigned ",
        [KT_I32] = " int32 int ",
        [KT_U64] = " uint64 ",
        [KT_I64] = " int64 long ",
        [KT_E4M3] = " fp8e4m3 f8e4m3 float8_e4m3fn ",
        [KT_E5M2] = " fp8e5m2 f8e5m2 float8_e5m2 ",
        [KT_F16] = " float16 fp16 half ",
        [KT_BF16] = " bfloat16 ",
        [KT_F32] = " float32 fp32 float ",
        [KT_F64] = " float64 fp64 double ",
    };
    char word[40];
    snprintf(word, sizeof(word), " %.*s ", (int)kt_min(length, 32), text);
    for (*type = KT_U8; *type <= KT_F64; ++*type)
        if (strcasestr(aliases[*type], word) || (strlen(kt_type_name(*type)) == length &&
                                                 !strncasecmp(text, kt_type_name(*type), length)))
            return 0;
    if (strstr(" fp8 f8 float8 ", word))
        return kt_fail(err, "there are two fp8 types: write e4m3 or e5m2");
    return kt_fail(err, "the type is not one of u8, i8, u16, i16, u32, i32, u64, i64, e4m3, e5m2, "
                        "f16, bf16, f32 and f64");
}

static int parse_list_from(uint64_t lowest, const char *text, struct kt_list *out,
                           struct kt_error *err)
{
    struct kt_list list = { .count = 1, .ranges = { { lowest, UINT64_MAX } } };
    const char *rest = text;
    for (size_t i = 0; !is_word(text, "all"); i++, rest++) {
        if (i == KT_LIST_LIMIT)
            return kt_fail(err, "a list holds at most %d items", KT_LIST_LIMIT);
        uint64_t first = 0, last;
        bool good = take_integer(&rest, &first);
        last = first;
        if (good && *rest == '-') {
            rest++;
            good = take_integer(&rest, &last);
        }
        if (!good || (*rest && *rest != ','))
            return kt_fail(err, "'%s' is not a list such as 3, 3,7, 10-20 or all", text);
        if (first < lowest)
            return kt_fail(err, "'%s' holds 0, but launches are counted from 1", text);
        if (last < first)
            return kt_fail(err, "'%s' holds a range that runs backwards", text);
        list.ranges[i].first = first;
        list.ranges[i].last = last;
        list.count = i + 1;
        if (!*rest)
            break;
    }
    *out = list;
    return 0;
}

bool kt_list_has(const struct kt_list *list, uint64_t value)
{
    for (size_t i = 0; i < list->count; i++)
        if (value >= list->ranges[i].first && value <= list->ranges[i].last)
            return true;
    return false;
}

uint64_t kt_list_last(const struct kt_list *list)
{
    uint64_t last = 0;
    for (size_t i = 0; i < list->count; i++)
        last = kt_max(last, list->ranges[i].last);
    return last;
}

static int parse_list(const char *text, void *field, struct kt_error *err)
{
    return parse_list_from(1, text, field, err);
}

static int parse_ranks(const char *text, void *field, struct kt_error *err)
{
    return parse_list_from(0, text, field, err);
}

static int parse_count(const char *text, void *field, struct kt_error *err)
{
    return kt_parse_count(text, field, err);
}

static int parse_wait(const char *text, void *field, struct kt_error *err)
{
    return kt_parse_seconds(text, field, err);
}

static int parse_pool(const char *text, void *field, struct kt_error *err)
{
    uint64_t bytes;
    if (kt_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < KT_MIB || bytes > 64 * KT_GIB)
        return kt_fail(err, "'%s' is not between 1 MiB and 64 GiB", text);
    *(uint64_t *)field = kt_round_up(bytes, KT_MIB);
    return 0;
}

static int parse_budget(const char *text, void *field, struct kt_error *err)
{
    uint64_t bytes;
    if (kt_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < 64 * KT_KIB)
        return kt_fail(err, "'%s' is less than any capture takes; write a size such as 10G", text);
    *(uint64_t *)field = bytes;
    return 0;
}

static int parse_keep(const char *text, void *field, struct kt_error *err)
{
    uint64_t bytes;
    if (kt_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < KT_MIB || bytes > 2 * KT_GIB)
        return kt_fail(err, "'%s' is not between 1 MiB and 2 GiB", text);
    *(uint64_t *)field = bytes;
    return 0;
}

static int copy_trimmed(const char *text, char *field, size_t size, struct kt_error *err)
{
    text = skip_spaces(text);
    size_t length = trimmed_length(text);
    if (!length)
        return kt_fail(err, "the value is empty");
    if (length >= size)
        return kt_fail(err, "the value is longer than %zu bytes", size - 1);
    memcpy(field, text, length);
    field[length] = '\0';
    return 0;
}

static int parse_path(const char *text, void *field, struct kt_error *err)
{
    return copy_trimmed(text, field, PATH_MAX, err);
}

static int parse_range(const char *text, void *field, struct kt_error *err)
{
    return copy_trimmed(text, field, sizeof(((struct kt_options *)0)->nvtx), err);
}

const char *kt_query_regex(const char *query)
{
    size_t prefix = strlen(KT_REGEX_PREFIX);
    return strncasecmp(query, KT_REGEX_PREFIX, prefix) ? NULL : query + prefix;
}

static int parse_kernel(const char *text, void *field, struct kt_error *err)
{
    char query[KT_QUERY_LIMIT];
    if (copy_trimmed(text, query, sizeof(query), err) < 0)
        return -1;
    const char *expression = kt_query_regex(query);
    if (expression) {
        regex_t regex;
        int code = regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB);
        if (code) {
            char reason[128];
            regerror(code, &regex, reason, sizeof(reason));
            return kt_fail(err, "'%s' is not a regular expression: %s", expression, reason);
        }
        regfree(&regex);
    }
    memcpy(field, query, strlen(query) + 1);
    return 0;
}

static int parse_memory(const char *text, void *field, struct kt_error *err)
{
    if (!is_word(text, "all") && !is_word(text, "reachable"))
        return kt_fail(err, "'%s' is neither 'reachable' nor 'all'", text);
    *(bool *)field = is_word(text, "all");
    return 0;
}

static int parse_switch(const char *text, void *field, struct kt_error *err)
{
    static const char *const words[] = { "0", "1", "no", "yes", "false", "true", "off", "on" };
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (is_word(text, words[i])) {
            *(bool *)field = i % 2;
            return 0;
        }
    return kt_fail(err, "'%s' is neither 1 nor 0", text);
}

static int parse_alarm(const char *text, void *field, struct kt_error *err)
{
    struct kt_alarm alarm = { true, KT_U8 };
    text = skip_spaces(text);
    if (parse_switch(text, &alarm.wanted, err) < 0 &&
        (kt_type_parse(text, trimmed_length(text), &alarm.type, err) < 0 || alarm.type < KT_F16))
        return kt_fail(err, "'%s' is not one of f16, bf16, f32 and f64", text);
    *(struct kt_alarm *)field = alarm;
    return 0;
}

static bool take_mark(const char **text, const char *marks)
{
    const char *next = skip_spaces(*text);
    bool found = *next && strchr(marks, *next);
    *text = next + found;
    return found;
}

/* Multiplies `bytes` by each dimension up to the closing bracket. */
static bool take_dimensions(const char **text, uint64_t *bytes)
{
    for (uint64_t size; take_integer(text, &size) && size && size < (1ULL << 48) / *bytes;) {
        *bytes *= size;
        if (!take_mark(text, ",xX"))
            return take_mark(text, "]");
    }
    return false;
}

static int parse_types(const char *text, void *field, struct kt_error *err)
{
    struct kt_pointer_types types = { 0 };
    for (const char *rest = text; !types.count || *rest; take_mark(&rest, ",")) {
        if (types.count == KT_COUNT(types.items))
            return kt_fail(err, "at most %zu pointers can be given types", types.count);
        struct kt_pointer_type *item = &types.items[types.count++];
        if (!take_integer(&rest, &item->argument) ||
            (take_mark(&rest, "+") && !take_integer(&rest, &item->at)) || !take_mark(&rest, "="))
            return kt_fail(err,
                           "'%s' is not like 0=bf16 or 2+16=f32[1000]: a recording knows "
                           "arguments by number",
                           text);
        rest = skip_spaces(rest);
        size_t length = strcspn(rest, "[, \t\r\n");
        if (kt_type_parse(rest, length, &item->type, err) < 0)
            return kt_error_wrap(err, "'%s'", text);
        rest += length;
        item->bytes = take_mark(&rest, "[") ? kt_type_size(item->type) : 0;
        if (item->bytes && !take_dimensions(&rest, &item->bytes))
            return kt_fail(err, "'%s' has a shape that is not like [1000] or [8,768]", text);
    }
    *(struct kt_pointer_types *)field = types;
    return 0;
}

#define FIELD(member) offsetof(struct kt_options, member)

const struct kt_option kt_option_table[] = {
    { "out", 'o', "RUN", "the run's folder (default: a new ktrace-N here)", FIELD(out), parse_path,
      false },
    { "force", 0, NULL, "replace another job's run in that folder", FIELD(force), parse_switch,
      false },
    { "share", 0, NULL, "let other users read the run", FIELD(share), parse_switch, false },
    { "kernel", 'k', "NAME", "capture this kernel: a name, a mangled name or regex:EXPR",
      FIELD(kernel), parse_kernel, true },
    { "nth", 'n', "LIST", "which of its launches: 3, 3,7, 10-20 or all (default 1)", FIELD(nth),
      parse_list, true },
    { "launch", 0, "LIST", "capture by the id that 'ktrace ls' shows", FIELD(launch), parse_list,
      true },
    { "all", 0, NULL, "capture every launch, for 'ktrace test'", FIELD(all), parse_switch, true },
    { "distinct", 0, NULL, "capture one launch for each kernel, cubin and shape", FIELD(distinct),
      parse_switch, true },
    { "every", 0, "N", "capture every Nth launch", FIELD(every), parse_count, true },
    { "on-fault", 0, NULL, "watch launches, and capture the one that faults or outlasts --wait",
      FIELD(on_fault), parse_switch, true },
    { "on-nan", 0, "[=TYPE]", "capture the first launch that writes a NaN", FIELD(on_nan),
      parse_alarm, true },
    { "on-inf", 0, "[=TYPE]", "capture the first launch that writes an infinity", FIELD(on_inf),
      parse_alarm, true },
    { "as", 0, "ARG=TYPE", "for those two, the type at a pointer of the kernel that -k names",
      FIELD(as), parse_types, true },
    { "digest", 0, NULL, "fingerprint what each launch writes, for 'ktrace diff'", FIELD(digest),
      parse_switch, true },
    { "paused", 0, NULL, "capture and watch nothing until 'ktrace arm RUN'", FIELD(paused),
      parse_switch, true },
    { "nvtx", 0, "RANGE", "capture only inside this NVTX range", FIELD(nvtx), parse_range, true },
    { "rank", 0, "LIST", "capture only on these ranks, counted from 0", FIELD(rank), parse_ranks,
      true },
    { "count", 'c', "N", "stop capturing after N captures", FIELD(count), parse_count, true },
    { "budget", 0, "SIZE", "stop capturing at SIZE on disk (bulk default: half the free space)",
      FIELD(budget), parse_budget, true },
    { "kill", 0, NULL, "end the application after the last capture", FIELD(kill), parse_switch,
      false },
    { "memory", 0, "WHICH", "save 'reachable' memory (default) or 'all'", FIELD(all_memory),
      parse_memory, false },
    { "wait", 0, "SECONDS", "the deadline of any wait for the GPU (default 10)", FIELD(wait),
      parse_wait, false },
    { "pool", 0, "SIZE", "pinned memory that captures stream through (default 128M)", FIELD(pool),
      parse_pool, false },
    { "keep", 0, "SIZE", "hold only the newest part of the trace", FIELD(keep), parse_keep, false },
    { "nvrtc", 0, NULL, "keep the source that the application gives NVRTC, for 'generate'",
      FIELD(nvrtc), parse_switch, false },
    { "no-timing", 0, NULL, "the lightest trace, with no GPU times", FIELD(no_timing), parse_switch,
      false },
    { "no-marks", 0, NULL, "leave NVTX ranges and marks out of the trace", FIELD(no_marks),
      parse_switch, false },
    { "no-stacks", 0, NULL, "do not note where slow calls come from", FIELD(no_stacks),
      parse_switch, false },
};
const size_t kt_option_count = KT_COUNT(kt_option_table);

const struct kt_option *kt_option_named(const char *name)
{
    for (size_t i = 0; i < kt_option_count; i++)
        if (strcmp(kt_option_table[i].name, name) == 0)
            return &kt_option_table[i];
    return NULL;
}

struct kt_variable_name kt_option_variable(const struct kt_option *option)
{
    struct kt_variable_name name;
    snprintf(name.text, sizeof(name.text), "KTRACE_%s", option->name);
    /* Not toupper(), which follows the application's locale. */
    for (char *c = name.text; *c; c++)
        *c = (char)(*c == '-' ? '_' : *c >= 'a' ? *c - 'a' + 'A' : *c);
    return name;
}

void kt_options_init(struct kt_options *options)
{
    memset(options, 0, sizeof(*options));
    options->wait = 10 * KT_SECOND;
    options->pool = 128 * KT_MIB;
}

int kt_options_set(struct kt_options *options, const struct kt_option *option, const char *text,
                   struct kt_error *err)
{
    return option->parse(text, (char *)options + option->offset, err);
}

bool kt_options_select_any(const struct kt_options *options)
{
    return options->kernel[0] || options->nvtx[0] || options->nth.count || options->launch.count ||
           options->count || kt_options_watch(options) || kt_options_are_bulk(options);
}

enum kt_watch kt_options_watch(const struct kt_options *options)
{
    return options->on_fault                                  ? KT_WATCH_FAULTS
           : options->on_nan.wanted || options->on_inf.wanted ? KT_WATCH_NANS
           : options->digest                                  ? KT_WATCH_DIGESTS
                                                              : KT_WATCH_NOTHING;
}

bool kt_options_are_bulk(const struct kt_options *options)
{
    return options->all || options->distinct || options->every;
}

bool kt_options_share_chunks(const struct kt_options *options)
{
    return !kt_options_watch(options) && (kt_options_are_bulk(options) || options->budget);
}

static void select_nothing(struct kt_options *options)
{
    options->kernel[0] = options->nvtx[0] = '\0';
    options->nth.count = options->launch.count = options->rank.count = options->as.count = 0;
    options->count = options->every = options->budget = 0;
    options->on_nan.wanted = options->on_inf.wanted = options->digest = false;
    options->all = options->distinct = options->on_fault = options->paused = options->kill = false;
}

int kt_options_check_watch(const struct kt_options *options, struct kt_error *err)
{
    if (options->on_fault + (options->on_nan.wanted || options->on_inf.wanted) + options->digest >
        1)
        return kt_fail(
            err, "--on-fault, --on-nan (with --on-inf) and --digest each need a run of their own");
    if (options->as.count && (!options->kernel[0] || kt_options_watch(options) != KT_WATCH_NANS))
        return kt_fail(err, "--as needs --kernel, and --on-nan or --on-inf");
    return 0;
}

int kt_options_check_kill(const struct kt_options *options, struct kt_error *err)
{
    if (!options->kill || kt_options_watch(options) ||
        (options->budget && kt_options_select_any(options)))
        return 0;
    if (kt_options_are_bulk(options) && !options->nth.count && !options->launch.count &&
        !options->count)
        return kt_fail(
            err,
            "--kill cannot tell which capture of a bulk run is the last: add --count or --budget");
    if (options->nvtx[0] && !options->kernel[0] && !options->nth.count && !options->launch.count &&
        !options->count)
        return kt_fail(err, "--kill cannot tell which capture in a range is the last: add --count");
    if (!kt_options_select_any(options))
        return kt_fail(err, "--kill needs something to capture: add --kernel or --launch");
    uint64_t nth = kt_list_last(&options->nth), launch = kt_list_last(&options->launch);
    bool endless = (nth == UINT64_MAX || launch == UINT64_MAX) && (!nth || nth == UINT64_MAX) &&
                   (!launch || launch == UINT64_MAX);
    if (endless && !options->count)
        return kt_fail(err, "--kill cannot tell which capture of 'all' is the last: add --count");
    return 0;
}

bool kt_options_from_environment(struct kt_options *options, void (*warn)(const char *message))
{
    bool good = true, selection_good = true;
    kt_options_init(options);
    for (size_t i = 0; i < kt_option_count; i++) {
        const struct kt_option *option = &kt_option_table[i];
        struct kt_variable_name name = kt_option_variable(option);
        const char *text = getenv(name.text);
        struct kt_error err, warning;
        if (!text || !*skip_spaces(text) || kt_options_set(options, option, text, &err) == 0)
            continue;
        kt_error_set(&warning, err.exit_code, "%s: %s; %s", name.text, err.message,
                     option->selects ? "nothing will be captured" : "ignoring it");
        if (warn)
            warn(warning.message);
        good = false;
        selection_good &= !option->selects;
    }
    if (!selection_good)
        select_nothing(options);
    return good;
}
