#include "common/config/place.h"

#include <fnmatch.h>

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

int kt_place_parse(const char *text, struct kt_place *place, struct kt_error *err)
{
    struct kt_place parsed = { 0 };
    text = kt_skip_spaces(text);
    if (kt_trimmed_length(text) >= sizeof(parsed.text))
        return kt_fail(err, "the value is longer than %zu bytes", sizeof(parsed.text) - 1);
    memcpy(parsed.text, text, kt_trimmed_length(text));
    const char *file = parsed.text + (kt_starts_with(parsed.text, "./") ? strlen("./") : 0);
    memcpy(parsed.file, file, strlen(file));
    char *colon = kt_ends_with(file, ".py") ? NULL : strrchr(parsed.file, ':');
    if (colon ? colon == parsed.file || colon[-1] == ':' : !kt_ends_with(file, ".py"))
        return kt_fail(
            err,
            "'%s' is not a place in a Python file, such as model.py:42, model.py:40-60 or model.py",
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
    if (place->lines.count && !kt_list_has(&place->lines, line))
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

bool kt_place_has_launch(const struct kt_place *place, const struct kt_where *where)
{
    for (uint32_t number = where->frame; number;) {
        struct kt_python_frame frame = kt_python_frame(where->frames, number);
        if (kt_place_has_line(place, frame.file, frame.line))
            return true;
        number = frame.caller;
    }
    return false;
}
