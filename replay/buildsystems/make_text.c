#include "replay/buildsystems/make_text.h"

#include <stdlib.h>

#define DEPTH_LIMIT 32
#define ARGUMENT_LIMIT 3

char *kt_make_find(const char *text, const char *characters)
{
    for (size_t depth = 0; *text; text++) {
        if (!depth && strchr(characters, *text))
            return (char *)text;
        if (*text == '(' || *text == '{')
            depth++;
        else if (depth && (*text == ')' || *text == '}'))
            depth--;
    }
    return NULL;
}

char *kt_make_next_word(char **text)
{
    char *word = *text + strspn(*text, KT_BLANKS), *end = word + strcspn(word, KT_BLANKS);
    *text = *end ? end + 1 : end;
    *end = '\0';
    return *word ? word : NULL;
}

char *kt_make_trim(char *text)
{
    size_t length = strlen(text += strspn(text, KT_BLANKS));
    while (length && strchr(KT_BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *kt_make_match(const char *pattern, const char *word, size_t *length)
{
    const char *percent = strchr(pattern, '%');
    *length = 0;
    if (!percent)
        return strcmp(pattern, word) == 0 ? word : NULL;
    size_t before = (size_t)(percent - pattern), fixed = strlen(pattern) - 1;
    if (strlen(word) < fixed || strncmp(pattern, word, before) != 0 ||
        !kt_ends_with(word, percent + 1))
        return NULL;
    *length = strlen(word) - fixed;
    return word + before;
}

/* A call of a function. Its last argument is the list of words that most functions go through. */
struct call {
    struct kt_make *make;
    FILE *out;
    char *arguments[ARGUMENT_LIMIT];
    size_t results, position;
};

static void put_word(struct call *call, const char *start, size_t length, const char *end)
{
    if (kt_expansion_charge(&call->make->budget, length + strlen(end)))
        fprintf(call->out, "%s%.*s%s", call->results++ ? " " : "", (int)length, start, end);
}

static void strip(struct call *call, const char *word)
{
    put_word(call, "", 0, word);
}

static void firstword(struct call *call, const char *word)
{
    if (!call->results)
        strip(call, word);
}

static void addprefix(struct call *call, const char *word)
{
    put_word(call, call->arguments[0], strlen(call->arguments[0]), word);
}

static void addsuffix(struct call *call, const char *word)
{
    put_word(call, word, strlen(word), call->arguments[0]);
}

static void patsubst(struct call *call, const char *word)
{
    size_t length;
    const char *stem = kt_make_match(call->arguments[0], word, &length);
    const char *to = stem ? call->arguments[1] : word, *percent = stem ? strchr(to, '%') : NULL;
    put_word(call, to, percent ? (size_t)(percent - to) : strlen(to), "");
    if (percent && kt_expansion_charge(&call->make->budget, length + strlen(percent)))
        fprintf(call->out, "%.*s%s", (int)length, stem, percent + 1);
}

static bool matches_any(struct call *call, const char *word)
{
    char *patterns = strdup(call->arguments[0]), *rest = patterns;
    bool found = false;
    size_t length;
    call->make->budget.out_of_memory |= !patterns;
    for (const char *pattern; patterns && !found && (pattern = kt_make_next_word(&rest)) &&
                              kt_expansion_charge(&call->make->budget, strlen(word));)
        found = kt_make_match(pattern, word, &length);
    free(patterns);
    return found;
}

static void filter(struct call *call, const char *word)
{
    if (matches_any(call, word))
        strip(call, word);
}

static void filter_out(struct call *call, const char *word)
{
    if (!matches_any(call, word))
        strip(call, word);
}

static void dir(struct call *call, const char *word)
{
    size_t length = (size_t)(basename(word) - word);
    put_word(call, word, length, length ? "" : "./");
}

static void notdir(struct call *call, const char *word)
{
    strip(call, basename(word));
}

static void abspath(struct call *call, const char *word)
{
    strip(call, kt_path_absolute(call->make->folder, word).path);
}

static void wildcard(struct call *call, const char *word)
{
    struct kt_strlist files = { 0 };
    struct kt_pathname path = kt_path_absolute(call->make->folder, word);
    if (kt_is_folder(path.path))
        strip(call, word);
    else if (kt_paths_glob(&files, *word == '/' ? "" : call->make->folder, word, "") < 0)
        call->make->budget.out_of_memory = true;
    KT_EACH (file, files)
        strip(call, *word == '/' ? *file : kt_path_relative(call->make->folder, *file).path);
    kt_strlist_free(&files);
}

static void choose(struct call *call, const char *otherwise)
{
    strip(call, *kt_make_trim(call->arguments[0]) ? call->arguments[1] : otherwise);
}

static void findstring(struct call *call, const char *text)
{
    strip(call, strstr(text, call->arguments[0]) ? call->arguments[0] : "");
}

static void lastword(struct call *call, const char *text)
{
    const char *word = text + strlen(text);
    while (word > text && !strchr(KT_BLANKS, word[-1]))
        word--;
    strip(call, word);
}

static void without_suffix(struct call *call, const char *word)
{
    const char *dot = strrchr(basename(word), '.');
    put_word(call, word, dot ? (size_t)(dot - word) : strlen(word), "");
}

static void subst(struct call *call, const char *text)
{
    const char *from = call->arguments[0], *to = call->arguments[1];
    for (const char *found; *from && (found = strstr(text, from)) &&
                            kt_expansion_charge(&call->make->budget, strlen(to));
         text = found + strlen(from))
        fprintf(call->out, "%.*s%s", (int)(found - text), text, to);
    fputs(text, call->out);
}

static void nth_word(struct call *call, const char *word)
{
    if (++call->position == strtoul(call->arguments[0], NULL, 10))
        strip(call, word);
}

static void either(struct call *call, const char *last)
{
    const char *first = kt_make_trim(call->arguments[0]),
               *second = kt_make_trim(call->arguments[1]);
    strip(call, *first ? first : *second ? second : last);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort(struct call *call, const char *text)
{
    KT_ARRAY(char *) words = { 0 };
    char *rest = (char *)text; /* which is the call's own copy */
    for (char *word; (word = kt_make_next_word(&rest));)
        call->make->budget.out_of_memory |= !kt_array_append(&words, sizeof(word), &word, 1);
    if (words.count)
        qsort(words.items, words.count, sizeof(*words.items), by_text);
    KT_EACH (word, words)
        if (word == words.items || strcmp(word[-1], *word) != 0)
            strip(call, *word);
    free(words.items);
}

static const struct function {
    const char *name;
    size_t argument_count;
    void (*apply)(struct call *call, const char *word);
    bool whole; /* it is applied once to its last argument, and not to each word of that */
} functions[] = {
    { "patsubst", 3, patsubst, false },
    { "strip", 1, strip, false },
    { "firstword", 1, firstword, false },
    { "addprefix", 2, addprefix, false },
    { "addsuffix", 2, addsuffix, false },
    { "filter-out", 2, filter_out, false },
    { "filter", 2, filter, false },
    { "dir", 1, dir, false },
    { "notdir", 1, notdir, false },
    { "abspath", 1, abspath, false },
    { "realpath", 1, abspath, false },
    { "wildcard", 1, wildcard, false },
    { "basename", 1, without_suffix, false },
    { "word", 2, nth_word, false },
    { "subst", 3, subst, true },
    { "or", 3, either, true },
    { "sort", 1, sort, true },
    { "if", 3, choose, true },
    { "findstring", 2, findstring, true },
    { "lastword", 1, lastword, true },
};

static void call_function(struct kt_make *make, FILE *out, const struct function *function,
                          char *text)
{
    struct call call = { .make = make, .out = out };
    bool complete = true;
    for (size_t i = 0; i < function->argument_count; i++) {
        char *comma = i + 1 < function->argument_count ? kt_make_find(text, ",") : NULL;
        if (comma)
            *comma = '\0';
        complete &= (call.arguments[i] = kt_make_expand(make, text)) != NULL;
        text += strlen(text) + (comma ? 1 : 0);
    }
    char *rest = call.arguments[function->argument_count - 1];
    if (complete && function->whole)
        function->apply(&call, kt_make_trim(rest));
    for (const char *word; complete && !function->whole && (word = kt_make_next_word(&rest)) &&
                           kt_expansion_charge(&make->budget, 0);)
        function->apply(&call, word);
    for (size_t i = 0; i < ARGUMENT_LIMIT; i++)
        free(call.arguments[i]);
}

static void expand_into(struct kt_make *make, FILE *out, const char *text);

static void put_variable(struct kt_make *make, FILE *out, const char *name, size_t length)
{
    const struct kt_build_variable *variable =
        kt_build_variable_find(&make->variables, name, length);
    if (variable && !variable->is_expanded)
        expand_into(make, out, variable->value);
    else if (variable && kt_expansion_charge(&make->budget, strlen(variable->value)))
        fputs(variable->value, out);
}

/* $(NAME:FROM=TO) is short for a call of patsubst. */
static void put_substituted(struct kt_make *make, FILE *out, const char *name, const char *from,
                            const char *to)
{
    const char *percent = strchr(from, '%') ? "" : "%";
    char *text;
    if (asprintf(&text, "%s%s,%s%s,$(%s)", percent, from, percent, to, name) < 0) {
        make->budget.out_of_memory = true;
        return;
    }
    call_function(make, out, &functions[0], text);
    free(text);
}

/* Expands what stands between "$(" and ")", and changes it. */
static void put_reference(struct kt_make *make, FILE *out, char *text)
{
    char *mark = kt_make_find(text, KT_BLANKS ":"), *equals;
    if (!mark) {
        char *name = kt_make_expand(make, text);
        if (name)
            put_variable(make, out, name, strlen(name));
        free(name);
        return;
    }
    if (*mark == ':' && (equals = kt_make_find(mark, "="))) {
        *mark = *equals = '\0';
        put_substituted(make, out, text, mark + 1, equals + 1);
        return;
    }
    *mark++ = '\0';
    for (size_t i = 0; i < KT_COUNT(functions); i++)
        if (strcmp(functions[i].name, text) == 0) {
            call_function(make, out, &functions[i], mark + strspn(mark, KT_BLANKS));
            return;
        }
    fputs(KT_UNKNOWN_TEXT, out);
}

static void expand_into(struct kt_make *make, FILE *out, const char *text)
{
    if (!kt_expansion_charge(&make->budget, strlen(text)))
        return;
    if (make->depth == DEPTH_LIMIT) {
        fputs(KT_UNKNOWN_TEXT, out);
        return;
    }
    make->depth++;
    for (const char *at = text, *end; *at; at++) {
        if (*at != '$' || !at[1] || *++at == '$') {
            fputc(*at, out);
        } else if (*at != '(' && *at != '{') {
            put_variable(make, out, at, 1);
        } else if ((end = kt_make_find(at + 1, ")}"))) {
            char *reference = strndup(at + 1, (size_t)(end - at - 1));
            make->budget.out_of_memory |= !reference;
            if (reference)
                put_reference(make, out, reference);
            free(reference);
            at = end;
        } else {
            break;
        }
    }
    make->depth--;
}

char *kt_make_expand(struct kt_make *make, const char *text)
{
    char *result = NULL;
    size_t size;
    FILE *out = open_memstream(&result, &size);
    if (out)
        expand_into(make, out, text);
    make->budget.out_of_memory |= !out || fclose(out) != 0;
    if (kt_expansion_charge(&make->budget, 0))
        return result;
    free(result);
    return NULL;
}
