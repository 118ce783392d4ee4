#include "replay/buildsystems/ninja.h"

#include <stdlib.h>

#include "replay/buildsystems/variables.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct reader {
    struct kt_pathname folder;
    struct kt_compile_commands *commands;
    struct kt_map globals, rules; /* a rule's value is its command */
    struct kt_expansion_budget budget;
    int depth;

    /* The statement that the indented lines belong to. */
    enum { OTHER, RULE, WANTED_BUILD } statement;
    const char *rule;
    struct kt_map locals;
};

static void set(struct reader *r, struct kt_map *variables, const char *name, const char *value)
{
    r->budget.out_of_memory |= !value || !kt_build_variable_set(variables, name, value, true);
}

static void put_variable(struct reader *r, FILE *out, const char *name, size_t length)
{
    const struct kt_build_variable *variable = kt_build_variable_find(&r->locals, name, length);
    if (!variable)
        variable = kt_build_variable_find(&r->globals, name, length);
    if (variable && kt_expansion_charge(&r->budget, strlen(variable->value)))
        fputs(variable->value, out);
}

/* Returns text that the caller frees, or NULL when memory runs out. */
static char *expand(struct reader *r, const char *text)
{
    char *result = NULL;
    size_t size;
    FILE *out = open_memstream(&result, &size);
    for (const char *at = text; out && *at; at++) {
        size_t length;
        if (*at != '$' || !at[1]) {
            fputc(*at, out);
        } else if (at[1] == '{' && at[2 + (length = strspn(at + 2, NAME_LETTERS "."))] == '}') {
            put_variable(r, out, at + 2, length);
            at += length + 2;
        } else if ((length = strspn(at + 1, NAME_LETTERS))) {
            put_variable(r, out, at + 1, length);
            at += length;
        } else {
            fputc(*++at, out);
        }
    }
    r->budget.out_of_memory |= !out || fclose(out) != 0;
    return result;
}

/* Takes what comes before the first unescaped `mark` off a text, which it changes. */
static char *take_until(char **text, char mark)
{
    char *start = *text + strspn(*text, " "), *end = start;
    while (*end && *end != mark)
        end += end[0] == '$' && end[1] ? 2 : 1;
    *text = *end ? end + 1 : end;
    *end = '\0';
    return start;
}

static void read_build(struct reader *r, char *line)
{
    const char *source = r->commands->source;
    take_until(&line, ':');
    r->rule = take_until(&line, ' ');
    for (const char *word; *(word = take_until(&line, ' ')) && *word != '|';) {
        char *input = expand(r, word);
        if (input && strcmp(basename(input), basename(source)) == 0 &&
            kt_same_file(kt_path_absolute(r->folder.path, input).path, source))
            r->statement = WANTED_BUILD;
        free(input);
    }
}

static void end_statement(struct reader *r)
{
    const struct kt_build_variable *rule =
        r->statement == WANTED_BUILD ? kt_build_variable_find(&r->rules, r->rule, strlen(r->rule))
                                     : NULL;
    if (rule) {
        char quoted[PATH_MAX + 2];
        snprintf(quoted, sizeof(quoted), "\"%s\"", r->commands->source);
        set(r, &r->locals, "in", quoted);
        set(r, &r->locals, "out", "output");
        char *command = expand(r, rule->value);
        r->budget.out_of_memory |=
            command && kt_compile_commands_add(r->commands, r->folder.path, command) < 0;
        free(command);
    }
    kt_build_variables_free(&r->locals);
    r->statement = OTHER;
}

static void read_binding(struct reader *r, char *line, bool indented)
{
    char *name = take_until(&line, '=');
    name[strcspn(name, " ")] = '\0';
    line += strspn(line, " ");
    if (r->statement == RULE && strcmp(name, "command") == 0) {
        set(r, &r->rules, r->rule, line);
    } else if (!indented || r->statement == WANTED_BUILD) {
        char *value = expand(r, line);
        set(r, indented ? &r->locals : &r->globals, name, value);
        free(value);
    }
}

static int read_file(struct reader *r, const char *path, struct kt_error *err);

static void read_include(struct reader *r, char *line)
{
    char *name = expand(r, line + strspn(line, " "));
    struct kt_pathname path = kt_path_absolute(r->folder.path, name ? name : "");
    if (r->depth < KT_BUILD_INCLUDE_DEPTH && kt_is_file(path.path))
        read_file(r, path.path, &(struct kt_error){ 0 });
    free(name);
}

static void read_line(struct reader *r, char *line)
{
    bool indented = *line == ' ';
    if (line[strspn(line, " ")] == '#')
        return;
    if (!indented)
        end_statement(r);
    if (kt_starts_with(line, "rule ")) {
        take_until(&line, ' ');
        r->rule = take_until(&line, ' ');
        r->statement = RULE;
    } else if (kt_starts_with(line, "build ")) {
        read_build(r, line);
    } else if (kt_starts_with(line, "include ") || kt_starts_with(line, "subninja ")) {
        read_include(r, strchr(line, ' '));
    } else if (strchr(line, '=')) {
        read_binding(r, line, indented);
    }
}

/* Joins continued lines, and removes the carriage returns of line ends. */
static void join_lines(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        if (kt_starts_with(at, "$\n") || kt_starts_with(at, "$\r\n")) {
            at = strchr(at, '\n');
            at += strspn(at + 1, " ");
        } else if (kt_starts_with(at, "$$")) {
            *out++ = *at++;
            *out++ = '$';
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
    if (!kt_expansion_charge(&r->budget, 4 * KT_KIB))
        return 0;
    if (kt_read_file(path, KT_BUILD_FILE_LIMIT, &text, &size, err) < 0)
        return -1;
    join_lines(text);
    r->depth++;
    for (char *rest = text, *line;
         (line = strsep(&rest, "\n")) && kt_expansion_charge(&r->budget, strlen(line));)
        read_line(r, line);
    end_statement(r);
    r->depth--;
    free(text);
    return 0;
}

int kt_ninja_commands(const char *path, struct kt_compile_commands *commands, struct kt_error *err)
{
    struct reader r = { .folder = kt_path_parent(path), .commands = commands };
    int status = read_file(&r, path, err);
    kt_build_variables_free(&r.globals);
    kt_build_variables_free(&r.rules);
    return status < 0 ? -1 : kt_expansion_check(&r.budget, path, err);
}
