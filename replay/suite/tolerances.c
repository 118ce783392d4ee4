#include "replay/suite/tolerances.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/config/option_values.h"
#include "common/config/selection.h"
#include "common/util/files.h"

#define FILE_LIMIT KT_MIB
#define SPACES " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const keys[] = { "rtol", "atol", "as", "grid", "block", "shared" };
#define FIRST_SHAPE_KEY 3

/* The next `key =` after a space. Gives the key's index and where its value starts. */
static char *find_setting(char *text, size_t *key, char **value)
{
    for (char *at = text; (at = strpbrk(at, SPACES)); at++)
        for (*key = 0; *key < KT_COUNT(keys); ++*key) {
            if (strncasecmp(at + 1, keys[*key], strlen(keys[*key])) != 0)
                continue;
            *value = at + 1 + strlen(keys[*key]);
            *value += strspn(*value, SPACES);
            if (*(*value)++ == '=')
                return at;
        }
    return NULL;
}

static char *trim(char *text, const char *also)
{
    for (size_t end = strlen(text);
         end && (isspace((unsigned char)text[end - 1]) || strchr(also, text[end - 1]));)
        text[--end] = '\0';
    return text + strspn(text, SPACES);
}

/* The expression may be in the quotes that a shell needed. */
static int read_shape_part(struct kt_tolerance *t, enum kt_shape_part part, char *value,
                           struct kt_error *err)
{
    value = trim(value + strspn(value, "'\""), "'\"");
    free(t->shape[part]);
    return (t->shape[part] = strdup(value)) ? kt_shape_part_check(part, value, err)
                                            : kt_no_memory(err);
}

static int read_setting(struct kt_tolerance *t, size_t key, char *value, struct kt_error *err)
{
    value = trim(value, ",");
    if (key >= FIRST_SHAPE_KEY)
        return read_shape_part(t, key - FIRST_SHAPE_KEY, value, err);
    t->sets_tolerance = true;
    if (key < 2) {
        t->tolerant = true;
        return kt_parse_tolerance(value, key ? &t->atol : &t->rtol, err);
    }
    struct kt_view_spec spec;
    if (!strchr(value, '='))
        return kt_type_parse(value, strlen(value), &t->type, err);
    if (kt_view_spec_parse(value, &spec, err) < 0)
        return -1;
    if (spec.name[0])
        return kt_fail(err, "here a view names its argument by number, as in as=0=f32");
    return kt_strlist_add(&t->views, value, SIZE_MAX) < 0 ? kt_no_memory(err) : 0;
}

static int read_line(struct kt_tolerance *t, char *line, struct kt_error *err)
{
    char kernel[KT_QUERY_LIMIT];
    size_t key, next_key;
    char *value, *next_value, *at = find_setting(line, &key, &value);
    if (!at)
        return kt_fail(err, "write a kernel's name, then rtol=R or atol=A, and perhaps as=TYPE; or "
                            "grid=, block= or shared=");
    *at = '\0';
    if (kt_option_parse_kernel(line, kernel, err) < 0)
        return -1;
    if (!(t->kernel = strdup(kernel)))
        return kt_no_memory(err);
    for (; at; key = next_key, value = next_value) {
        if ((at = find_setting(value, &next_key, &next_value)))
            *at = '\0';
        if (read_setting(t, key, value, err) < 0)
            return kt_error_wrap(err, "%s", keys[key]);
        if (!at)
            break;
    }
    return 0;
}

/* Cuts off the next line, which may end in LF, CR LF or CR. Returns NULL after the last. */
static char *take_line(char **rest)
{
    char *end = *rest ? strpbrk(*rest, "\r\n") : NULL;
    bool has_both = end && kt_starts_with(end, "\r\n");
    char *line = strsep(rest, "\r\n");
    if (has_both)
        ++*rest;
    return line;
}

int kt_tolerances_read(struct kt_tolerances *tolerances, const char *path, struct kt_error *err)
{
    char *text;
    size_t size, number = 0;
    *tolerances = (struct kt_tolerances){ 0 };
    if (kt_read_file(path, FILE_LIMIT, &text, &size, err) < 0)
        return -1;
    int status = strlen(text) < size ? kt_fail(err, "'%s' is not UTF-8 text", path) : 0;
    char *rest = text + (kt_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    for (char *line; status == 0 && (line = take_line(&rest));) {
        number++;
        /* A lambda's name has a # too, but with no space before it. */
        char *comment = strchr(line, '#');
        while (comment && comment > line && !strchr(SPACES, comment[-1]))
            comment = strchr(comment + 1, '#');
        if (comment)
            *comment = '\0';
        if (!*(line = trim(line, "")))
            continue;
        struct kt_tolerance *tolerance = KT_PUSH(*tolerances);
        if (tolerance)
            tolerance->line = number;
        if (!tolerance ? kt_no_memory(err) : read_line(tolerance, line, err))
            status = kt_error_wrap(err, "%s:%zu", path, number);
    }
    free(text);
    return status;
}

const struct kt_tolerance *kt_tolerances_find(const struct kt_tolerances *tolerances,
                                              const struct kt_name *name)
{
    KT_EACH (tolerance, *tolerances)
        if (kt_selection_names(tolerance->kernel, name))
            return tolerance;
    return NULL;
}

void kt_tolerances_free(struct kt_tolerances *tolerances)
{
    KT_EACH (tolerance, *tolerances) {
        free(tolerance->kernel);
        for (size_t i = 0; i < KT_SHAPE_PARTS; i++)
            free(tolerance->shape[i]);
        kt_strlist_free(&tolerance->views);
    }
    free(tolerances->items);
    *tolerances = (struct kt_tolerances){ 0 };
}
