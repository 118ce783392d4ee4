#include "common/format/scope.h"

#include <stdio.h>

const char *kt_scope_operator(const struct kt_scope *scope)
{
    const char *tab = scope->operators ? strrchr(scope->operators, '\t') : NULL;
    return tab ? tab + 1 : scope->operators;
}

bool kt_scope_list_next(const char **list, char *item, size_t size)
{
    if (!*list)
        return false;
    size_t length = strcspn(*list, "\t");
    snprintf(item, size, "%.*s", (int)kt_min(length, size), *list);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return true;
}

static const char *name_at(const struct kt_python_frames *frames, uint32_t offset)
{
    return offset == KT_NO_NAME ? NULL : frames->names.items + offset;
}

struct kt_scope kt_scope_of(const struct kt_python_frames *frames, uint32_t number)
{
    if (!number)
        return (struct kt_scope){ 0 };
    const struct kt_scope_row *row = &frames->scopes.items[number - 1];
    return (struct kt_scope){ .module = name_at(frames, row->module),
                              .operators = name_at(frames, row->operators),
                              .sources = name_at(frames, row->sources),
                              .pass = row->pass };
}

static int damaged(struct kt_error *err)
{
    return kt_fail(err, "it is damaged: a scope is out of place");
}

int kt_scopes_add_record(struct kt_python_frames *frames, const void *payload, size_t size,
                         struct kt_error *err)
{
    const struct kt_scope_record *record = payload;
    const struct kt_scope_row unknown = { KT_NO_NAME, KT_NO_NAME, KT_NO_NAME, KT_PASS_UNKNOWN };
    struct kt_scope_row row = unknown;
    uint32_t *names[] = { &row.module, &row.operators, &row.sources };
    const char *text = (const char *)(record + 1), *end = (const char *)payload + size;
    if (size <= sizeof(*record) || end[-1] || record->scope > KT_SCOPE_LIMIT ||
        record->scope <= frames->scopes.count || record->pass > KT_PASS_BACKWARD)
        return damaged(err);
    for (size_t i = 0; i < KT_COUNT(names); i++, text += strlen(text) + 1) {
        if (text == end)
            return damaged(err);
        bool is_known = names[i] == &row.module ? record->has_module : text[0];
        if (is_known && !kt_python_frames_store_name(frames, text, names[i]))
            return kt_no_memory(err);
    }
    row.pass = record->pass;
    while (frames->scopes.count < record->scope) {
        struct kt_scope_row *added = KT_PUSH(frames->scopes);
        if (!added)
            return kt_no_memory(err);
        *added = frames->scopes.count == record->scope ? row : unknown;
    }
    return 0;
}

int kt_scopes_check(const struct kt_python_frames *frames, struct kt_error *err)
{
    size_t size = frames->names.count;
    KT_EACH (row, frames->scopes) {
        const uint32_t names[] = { row->module, row->operators, row->sources };
        for (size_t i = 0; i < KT_COUNT(names); i++)
            if (names[i] != KT_NO_NAME && (names[i] >= size || frames->names.items[size - 1]))
                return damaged(err);
    }
    return 0;
}
