#include "common/format/where.h"

#include <stdlib.h>

struct kt_python_frame kt_where_line(const struct kt_where *where)
{
    uint32_t user = kt_python_user_frame(where->frames, where->frame);
    return user ? kt_python_frame(where->frames, user) : (struct kt_python_frame){ 0 };
}

size_t kt_where_stack(const struct kt_where *where, struct kt_python_frame stack[KT_PYTHON_DEPTH])
{
    size_t depth = 0;
    for (uint32_t frame = where->frame; frame && depth < KT_PYTHON_DEPTH;
         frame = stack[depth++].caller)
        stack[depth] = kt_python_frame(where->frames, frame);
    return depth;
}

bool kt_where_is_inside(const struct kt_where *where, const char *range)
{
    for (size_t i = 0; i < where->range_count; i++)
        if (strncmp(where->ranges[i], range, sizeof(((struct kt_mark *)0)->text) - 1) == 0)
            return true;
    return false;
}

static bool closes(const struct kt_mark *mark, const struct kt_mark *opening)
{
    if (mark->kind == KT_MARK_END)
        return opening->kind == KT_MARK_START && opening->range == mark->range;
    return mark->kind == KT_MARK_POP && opening->kind == KT_MARK_PUSH &&
           opening->thread == mark->thread && strcmp(opening->domain, mark->domain) == 0;
}

static void forget(struct kt_open_ranges *open, size_t index)
{
    memmove(open->marks + index, open->marks + index + 1,
            (--open->count - index) * sizeof(*open->marks));
}

void kt_open_ranges_follow(struct kt_open_ranges *open, const struct kt_mark *mark)
{
    if (mark->kind == KT_MARK_PUSH || mark->kind == KT_MARK_START) {
        if (open->count == KT_WHERE_RANGES)
            forget(open, 0);
        open->marks[open->count++] = *mark;
        return;
    }
    for (size_t i = open->count; i--;)
        if (closes(mark, &open->marks[i])) {
            forget(open, i);
            return;
        }
}

void kt_open_ranges_fill(const struct kt_open_ranges *open, uint32_t thread, struct kt_where *where)
{
    where->range_count = 0;
    for (const struct kt_mark *mark = open->marks; mark < open->marks + open->count; mark++)
        if (mark->kind == KT_MARK_START || mark->thread == thread)
            where->ranges[where->range_count++] = mark->text;
}

static void write_field(FILE *out, const char *text)
{
    for (fputc('\t', out); *text; text++)
        fputc(*text == '\t' || *text == '\n' ? '?' : *text, out);
}

static void write_frame(FILE *out, struct kt_python_frame frame)
{
    fprintf(out, "frame\t%u", frame.line);
    write_field(out, frame.function);
    write_field(out, frame.file);
    fputc('\n', out);
}

static void write_list(FILE *out, const char *kind, const char *list)
{
    if (!list)
        return;
    for (fprintf(out, "%s\t", kind); *list; list++)
        fputc(*list == '\n' ? '?' : *list, out);
    fputc('\n', out);
}

static void write_scope(FILE *out, const struct kt_where *where, bool whole)
{
    const struct kt_scope *scope = &where->scope;
    write_list(out, "module", scope->module);
    write_list(out, "operators", whole ? scope->operators : kt_scope_operator(scope));
    write_list(out, "sources", whole ? scope->sources : NULL);
    write_list(out, "pass", scope->pass ? kt_pass_names.items[scope->pass] : NULL);
    if (where->step)
        fprintf(out, "step\t%u\n", where->step);
}

void kt_where_write(FILE *out, const struct kt_where *where, bool whole)
{
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    for (size_t depth = whole ? kt_where_stack(where, stack) : 0; depth--;)
        write_frame(out, stack[depth]);
    struct kt_python_frame line = kt_where_line(where);
    if (!whole && line.file)
        write_frame(out, line);
    write_scope(out, where, whole);
    for (size_t i = 0; i < where->range_count; i++) {
        fputs("range", out);
        write_field(out, where->ranges[i]);
        fputc('\n', out);
    }
}

/* Returns whether the line is of a kind that describes the scope or the step. */
static bool parse_scope(struct kt_where *where, const char *kind, const char *rest)
{
    if (strcmp(kind, "module") == 0)
        where->scope.module = rest;
    else if (strcmp(kind, "operators") == 0)
        where->scope.operators = rest;
    else if (strcmp(kind, "sources") == 0)
        where->scope.sources = rest;
    else if (strcmp(kind, "pass") == 0)
        where->scope.pass = strcmp(rest, "backward") == 0 ? KT_PASS_BACKWARD : KT_PASS_FORWARD;
    else if (strcmp(kind, "step") == 0)
        where->step = (uint32_t)strtoul(rest, NULL, 10);
    else
        return false;
    return true;
}

static int parse_line(struct kt_stored_where *stored, char *rest, struct kt_error *err)
{
    struct kt_where *where = &stored->where;
    const char *kind = strsep(&rest, "\t");
    if (!rest || parse_scope(where, kind, rest))
        return 0;
    const char *first = strsep(&rest, "\t"), *function = strsep(&rest, "\t");
    if (strcmp(kind, "range") == 0 && where->range_count < KT_WHERE_RANGES)
        where->ranges[where->range_count++] = first;
    if (!rest || strcmp(kind, "frame") != 0 || where->frame == KT_PYTHON_DEPTH)
        return 0;
    struct kt_python_frame frame = { .file = strsep(&rest, "\t"),
                                     .function = function,
                                     .line = (uint32_t)strtoul(first, NULL, 10),
                                     .caller = where->frame };
    if (kt_python_frames_add(&stored->frames, frame, err) < 0)
        return -1;
    where->frame++;
    return 0;
}

int kt_where_of_operation(struct kt_stored_where *stored, const struct kt_operation *operation,
                          struct kt_error *err)
{
    KT_ARRAY(char) text = { 0 };
    bool is_joined = kt_array_append(&text, 1, operation->stack.items, operation->stack.count) &&
                     kt_array_append(&text, 1, operation->where.items, operation->where.count) &&
                     KT_PUSH(text);
    *stored = (struct kt_stored_where){ .where.frames = &stored->frames, .text = text.items };
    if (!is_joined)
        return kt_no_memory(err);
    for (char *rest = stored->text; rest;)
        if (parse_line(stored, strsep(&rest, "\n"), err) < 0)
            return -1;
    return 0;
}

int kt_where_parse(struct kt_stored_where *stored, const void *text, size_t size,
                   struct kt_error *err)
{
    return kt_where_of_operation(stored, &(struct kt_operation){ .where = { text, size } }, err);
}

void kt_stored_where_clear(struct kt_stored_where *stored)
{
    kt_python_frames_clear(&stored->frames);
    free(stored->text);
}
