#include "common/config/place.h"

#include <fnmatch.h>
#include <stdlib.h>

static void move_text(char *to, const char *text)
{
    memmove(to, text, strlen(text) + 1);
}

/* Drops each "./" and "folder/../", which Python keeps from the command that started it. */
static void simplify(char *path)
{
    for (char *at; (at = strstr(path, "/./"));)
        move_text(at, at + strlen("/."));
    for (char *at; (at = strstr(path, "/../"));) {
        char *parent = memrchr(path, '/', (size_t)(at - path));
        if (!parent)
            return;
        move_text(parent, at + strlen("/.."));
    }
}

/* A module may well be called transformer.h, so .h and .c make a file only with lines. */
static bool is_cpp_file(const char *text)
{
    static const char *const suffixes[] = { ".cu", ".cuh", ".cpp", ".cc", ".cxx", ".hpp" };
    for (size_t i = 0; i < KT_COUNT(suffixes); i++)
        if (kt_ends_with(text, suffixes[i]))
            return true;
    return false;
}

static bool is_whole_file(const char *text)
{
    return kt_ends_with(text, ".py") || is_cpp_file(text);
}

bool kt_place_is_native(const struct kt_place *place)
{
    return is_cpp_file(place->file) || kt_ends_with(place->file, ".c") ||
           kt_ends_with(place->file, ".h");
}

/* The name of a module or an operator has colons only in pairs. */
static bool is_name(const char *text)
{
    for (const char *colon = text; (colon = strchr(colon, ':')); colon += strlen("::"))
        if (colon[1] != ':')
            return false;
    return text[0] && !strchr(text, '/') && !is_whole_file(text) && !strstr(text, ".py:");
}

int kt_place_parse(const char *text, struct kt_place *place, struct kt_error *err)
{
    struct kt_place parsed = { 0 };
    text = kt_skip_spaces(text);
    if (kt_trimmed_length(text) >= sizeof(parsed.text))
        return kt_fail(err, "the value is longer than %zu bytes", sizeof(parsed.text) - 1);
    memcpy(parsed.text, text, kt_trimmed_length(text));
    const char *file = parsed.text + (kt_starts_with(parsed.text, "./") ? strlen("./") : 0);
    if (is_name(parsed.text)) {
        *place = parsed;
        return 0;
    }
    memcpy(parsed.file, file, strlen(file));
    char *colon = is_whole_file(file) ? NULL : strrchr(parsed.file, ':');
    if (colon ? colon == parsed.file || colon[-1] == ':' : !is_whole_file(file))
        return kt_fail(err,
                       "'%s' is not a place, such as model.py:42, model.py:40-60, model.py, the "
                       "module layers.2.mlp or the operator aten::mm",
                       parsed.text);
    if (colon) {
        *colon = '\0';
        parsed.file[kt_trimmed_length(parsed.file)] = '\0';
        if (kt_parse_list(colon + 1, 1, &parsed.lines, err) < 0)
            return -1;
    }
    simplify(parsed.file);
    *place = parsed;
    return 0;
}

bool kt_place_has_line(const struct kt_place *place, const char *file, uint32_t line)
{
    if (!place->file[0] || (place->lines.count && !kt_list_has(&place->lines, line)))
        return false;
    char path[PATH_MAX];
    if (strstr(file, "/.")) {
        snprintf(path, sizeof(path), "%s", file);
        simplify(path);
        file = path;
    }
    /* A name such as run[2].py must match itself too. */
    for (const char *tail = file;; tail++) {
        if (strcmp(place->file, tail) == 0 || fnmatch(place->file, tail, FNM_PATHNAME) == 0)
            return true;
        if (!(tail = strchr(tail, '/')))
            return false;
    }
}

static bool fits(const struct kt_place *place, const char *name)
{
    return strcmp(place->text, name) == 0 || fnmatch(place->text, name, 0) == 0;
}

/* Each shorter path is that of a module around this one. */
static bool has_module(const struct kt_place *place, const char *module)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s", module);
    for (char *end = path + strlen(path); end; end = strrchr(path, '.')) {
        *end = '\0';
        if (fits(place, path))
            return true;
        for (const char *dot = path; (dot = strchr(dot, '.'));)
            if (fits(place, ++dot))
                return true;
    }
    return false;
}

static bool has_source(const struct kt_place *place, char *source)
{
    char *colon = strrchr(source, ':');
    if (!colon)
        return false;
    *colon = '\0';
    return kt_place_has_line(place, source, (uint32_t)strtoul(colon + 1, NULL, 10));
}

bool kt_place_has_scope(const struct kt_place *place, const struct kt_scope *scope)
{
    char item[PATH_MAX];
    const char *list = place->file[0] ? scope->sources : scope->operators;
    while (kt_scope_list_next(&list, item, sizeof(item)))
        if (place->file[0] ? has_source(place, item) : fits(place, item))
            return true;
    return !place->file[0] && scope->module && scope->module[0] && has_module(place, scope->module);
}

bool kt_place_has_launch(const struct kt_place *place, const struct kt_where *where)
{
    if (kt_place_has_scope(place, &where->scope))
        return true;
    for (uint32_t number = place->file[0] ? where->frame : 0; number;) {
        struct kt_python_frame frame = kt_python_frame(where->frames, number);
        if (kt_place_has_line(place, frame.file, frame.line))
            return true;
        number = frame.caller;
    }
    return false;
}
