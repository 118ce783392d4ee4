#include "replay/buildsystems/makefile.h"

#include <stdlib.h>

#include "replay/buildsystems/make_text.h"

struct rule {
    char *targets, *prerequisites; /* expanded */
    struct kt_strlist recipe;      /* not expanded, because later assignments count too */
};

enum branch { TAKEN, NOT_YET_TAKEN, PASSED };

struct reader {
    struct kt_make make;
    KT_ARRAY(struct rule) rules;
    KT_ARRAY(enum branch) conditionals;
    bool in_rule, in_definition;
    int depth;
};

static void note_memory(struct reader *r, bool enough)
{
    r->make.budget.out_of_memory |= !enough;
}

static void set(struct reader *r, const char *name, const char *value, bool is_expanded)
{
    if (kt_expansion_charge(&r->make.budget, strlen(value)))
        note_memory(r, kt_build_variable_set(&r->make.variables, name, value, is_expanded));
}

static const struct kt_build_variable *find(const struct reader *r, const char *name)
{
    return kt_build_variable_find(&r->make.variables, name, strlen(name));
}

/* Returns what follows a directive at the start of a line, or NULL. */
static char *after(char *line, const char *directive)
{
    if (!kt_starts_with(line, directive) || !strchr(KT_BLANKS "(", line[strlen(directive)]))
        return NULL;
    return kt_make_trim(line + strlen(directive));
}

/* Compares the operands of ifeq, which are written (a,b), "a" "b" or 'a' 'b'. */
static bool are_equal(struct reader *r, char *text)
{
    bool bracketed = *text == '(';
    char *middle = !*text      ? NULL
                   : bracketed ? kt_make_find(text + 1, ",")
                               : strchr(text + 1, *text);
    char *second = middle ? kt_make_trim(middle + 1) : NULL;
    if (!second || strlen(second) < (bracketed ? 1 : 2))
        return false;
    *middle = second[strlen(second) - 1] = '\0';
    char *left = kt_make_expand(&r->make, text + 1),
         *right = kt_make_expand(&r->make, bracketed ? second : second + 1);
    bool equal = left && right && strcmp(kt_make_trim(left), kt_make_trim(right)) == 0;
    free(left);
    free(right);
    return equal;
}

/* Returns false if the line is no condition. */
static bool read_condition(struct reader *r, char *line, bool *holds)
{
    char *text;
    if ((text = after(line, "ifeq")) || (text = after(line, "ifneq")))
        *holds = are_equal(r, text);
    else if ((text = after(line, "ifdef")) || (text = after(line, "ifndef")))
        *holds = find(r, text) && *find(r, text)->value;
    if (text && kt_starts_with(line, "ifn"))
        *holds = !*holds;
    return text != NULL;
}

static bool is_skipping(const struct reader *r)
{
    return r->conditionals.count && r->conditionals.items[r->conditionals.count - 1] != TAKEN;
}

static bool read_conditional(struct reader *r, char *line)
{
    bool holds = true, skipping = is_skipping(r);
    char *rest;
    enum branch *branch;
    if (read_condition(r, line, &holds)) {
        note_memory(r, (branch = KT_PUSH(r->conditionals)));
        if (branch)
            *branch = skipping ? PASSED : holds ? TAKEN : NOT_YET_TAKEN;
    } else if (r->conditionals.count && (rest = after(line, "else"))) {
        branch = &r->conditionals.items[r->conditionals.count - 1];
        read_condition(r, rest, &holds);
        *branch = *branch != NOT_YET_TAKEN ? PASSED : holds ? TAKEN : NOT_YET_TAKEN;
    } else if (r->conditionals.count && after(line, "endif")) {
        r->conditionals.count--;
    } else {
        return false;
    }
    return true;
}

/* `kind` is the character before the "=" of ":=", "+=", "?=" or "!=", and otherwise "=". */
static void assign(struct reader *r, const char *name, char kind, const char *value)
{
    const struct kt_build_variable *old = find(r, name);
    bool appends = kind == '+' && old, at_once = kind == ':' || (appends && old->is_expanded);
    char *expanded = at_once ? kt_make_expand(&r->make, value) : NULL, *joined;
    if ((kind == '?' && old) || (at_once && !expanded))
        return;
    value = at_once ? expanded : kind == '!' ? KT_UNKNOWN_TEXT : value;
    if (asprintf(&joined, "%s%s%s", appends ? old->value : "", appends ? " " : "", value) < 0) {
        note_memory(r, false);
    } else {
        set(r, name, joined, at_once);
        free(joined);
    }
    free(expanded);
}

static void read_assignment(struct reader *r, char *line, char *equals)
{
    char kind = '=', *end = equals, *rest;
    while (end > line && strchr(":+?!", end[-1]))
        kind = *--end;
    *end = '\0';
    while ((rest = after(line, "export")) || (rest = after(line, "override")))
        line = rest;
    char *name = kt_make_expand(&r->make, kt_make_trim(line));
    if (name)
        assign(r, name, kind, kt_make_trim(equals + 1));
    free(name);
}

static void read_rule(struct reader *r, char *line, char *colon)
{
    char *needs = colon + strspn(colon, ":"), *recipe = kt_make_find(needs, ";");
    *colon = '\0';
    if (recipe)
        *recipe++ = '\0';
    if (kt_make_find(needs, "=")) /* a variable of this target's own */
        return;
    if ((colon = kt_make_find(needs, ":"))) { /* "$(OBJECTS): %.o: %.cu" */
        *colon = '\0';
        line = needs;
        needs = colon + 1;
    }
    bool by_suffix = strcmp(line = kt_make_trim(line), ".cu.o") == 0;
    struct rule *rule = KT_PUSH(r->rules);
    note_memory(r, rule);
    if (!rule)
        return;
    rule->targets = kt_make_expand(&r->make, by_suffix ? "%.o" : line);
    rule->prerequisites = kt_make_expand(&r->make, by_suffix ? "%.cu" : kt_make_trim(needs));
    r->in_rule = true;
    note_memory(r, !recipe || kt_strlist_add(&rule->recipe, recipe, SIZE_MAX) >= 0);
}

static int read_file(struct reader *r, const char *path, struct kt_error *err);

static void read_includes(struct reader *r, const char *text)
{
    char *names = kt_make_expand(&r->make, text), *rest = names;
    for (const char *name; names && (name = kt_make_next_word(&rest));) {
        struct kt_pathname path = kt_path_absolute(r->make.folder, name);
        if (r->depth < KT_BUILD_INCLUDE_DEPTH && kt_is_file(path.path))
            read_file(r, path.path, &(struct kt_error){ 0 });
    }
    free(names);
}

static void remove_comment(char *line)
{
    char *out = line;
    for (const char *at = line; *at && *at != '#'; at++)
        *out++ = *(kt_starts_with(at, "\\#") ? ++at : at);
    *out = '\0';
}

static void read_line(struct reader *r, char *line)
{
    char *rest;
    if (*line == '\t' && r->in_rule && !r->in_definition) {
        if (!is_skipping(r))
            note_memory(r, kt_strlist_add(&r->rules.items[r->rules.count - 1].recipe, line + 1,
                                          SIZE_MAX) >= 0);
        return;
    }
    remove_comment(line);
    line = kt_make_trim(line);
    if (r->in_definition || after(line, "define")) {
        r->in_definition = !after(line, "endef");
        return;
    }
    if (!*line || read_conditional(r, line) || is_skipping(r))
        return;
    r->in_rule = false;
    char *mark = kt_make_find(line, ":=");
    if (mark && mark[strspn(mark, ":")] == '=')
        read_assignment(r, line, mark + strspn(mark, ":"));
    else if ((rest = after(line, "include")) || (rest = after(line, "-include")))
        read_includes(r, rest);
    else if (mark)
        read_rule(r, line, mark);
}

/* Joins continued lines, and removes the carriage returns of line ends. */
static void join_lines(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        if (kt_starts_with(at, "\\\n") || kt_starts_with(at, "\\\r\n")) {
            at = strchr(at, '\n');
            *out++ = ' ';
        } else if (!kt_starts_with(at, "\r\n")) {
            *out++ = *at;
        }
    }
    *out = '\0';
}

static int read_file(struct reader *r, const char *path, struct kt_error *err)
{
    char *text;
    size_t size;
    if (!kt_expansion_charge(&r->make.budget, 4 * KT_KIB))
        return 0;
    if (kt_read_file(path, KT_BUILD_FILE_LIMIT, &text, &size, err) < 0)
        return -1;
    join_lines(text);
    assign(r, "MAKEFILE_LIST", '+', kt_path_relative(r->make.folder, path).path);
    r->depth++;
    for (char *rest = text + (kt_starts_with(text, "\xef\xbb\xbf") ? 3 : 0), *line;
         (line = strsep(&rest, "\n")) && kt_expansion_charge(&r->make.budget, strlen(line));)
        read_line(r, line);
    r->depth--;
    free(text);
    return 0;
}

/* Sets $<, $^, $@ and $*. Returns false for a pattern rule that does not fit the source. */
static bool set_automatic(struct reader *r, struct rule *rule, const char *source)
{
    set(r, "^", rule->prerequisites, true);
    set(r, "@", rule->targets, true);
    char *rest = rule->prerequisites;
    const char *first = kt_make_next_word(&rest);
    if (!first || !strchr(first, '%')) {
        set(r, "<", first ? first : "", true);
        return true;
    }
    struct kt_pathname relative = kt_path_relative(r->make.folder, source);
    size_t length;
    const char *stem = kt_make_match(kt_path_absolute(r->make.folder, first).path, source, &length);
    if (!stem && find(r, "VPATH"))
        stem = kt_make_match(first, relative.path, &length);
    char *copy = stem ? strndup(stem, length) : NULL;
    note_memory(r, copy || !stem);
    set(r, "*", copy ? copy : "", true);
    set(r, "<", relative.path, true);
    set(r, "^", relative.path, true);
    free(copy);
    return stem != NULL;
}

static void add_commands(struct reader *r, struct rule *rule, struct kt_compile_commands *commands)
{
    if (!set_automatic(r, rule, commands->source))
        return;
    KT_EACH (line, rule->recipe) {
        char *text = kt_make_expand(&r->make, *line + strspn(*line, KT_BLANKS "@+-"));
        note_memory(r, !text || kt_compile_commands_add(commands, r->make.folder, text) == 0);
        free(text);
    }
}

int kt_makefile_commands(const char *path, const char *folder, struct kt_compile_commands *commands,
                         struct kt_error *err)
{
    struct reader r = { .make.folder = folder };
    set(&r, "CURDIR", folder, true);
    set(&r, "PWD", folder, true);
    int status = read_file(&r, path, err);
    for (int patterns = 0; patterns < 2; patterns++)
        KT_EACH (rule, r.rules)
            if (rule->targets && rule->prerequisites && rule->recipe.count &&
                (strchr(rule->targets, '%') != NULL) == patterns)
                add_commands(&r, rule, commands);
    KT_EACH (rule, r.rules) {
        free(rule->targets);
        free(rule->prerequisites);
        kt_strlist_free(&rule->recipe);
    }
    free(r.rules.items);
    free(r.conditionals.items);
    kt_build_variables_free(&r.make.variables);
    return status < 0 ? -1 : kt_expansion_check(&r.make.budget, path, err);
}
