#include "replay/source/database.h"

#include <cjson/cJSON.h>
#include <stdlib.h>

#define DATABASE_LIMIT KT_GIB

int kt_database_open(struct kt_database *database, const char *path, struct kt_error *err)
{
    char *text;
    size_t size;
    database->file = kt_path_absolute(kt_is_folder(path) ? path : NULL,
                                      kt_is_folder(path) ? KT_DATABASE_NAME : path);
    if (kt_read_file(database->file.path, DATABASE_LIMIT, &text, &size, err) < 0)
        return -1;
    database->entries = cJSON_Parse(text);
    free(text);
    return cJSON_IsArray(database->entries)
               ? 0
               : kt_fail(err, "'%s' is not a JSON array of compile commands", database->file.path);
}

static const char *text_in(const cJSON *entry, const char *key)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(entry, key));
    return text ? text : "";
}

static struct kt_pathname file_of(const cJSON *entry)
{
    return kt_path_absolute(text_in(entry, "directory"), text_in(entry, "file"));
}

int kt_database_units(const struct kt_database *database, struct kt_strlist *units)
{
    for (const cJSON *e = database->entries ? database->entries->child : NULL; e; e = e->next)
        if (kt_ends_with(text_in(e, "file"), ".cu") && kt_paths_add(units, file_of(e).path) < 0)
            return -1;
    return 0;
}

int kt_database_flags(const struct kt_database *database, const char *unit, struct kt_flags *flags,
                      struct kt_error *err)
{
    const cJSON *entry = database->entries ? database->entries->child : NULL;
    struct kt_strlist words = { 0 };
    while (entry && !kt_same_file(file_of(entry).path, unit))
        entry = entry->next;
    if (!entry)
        return 0;
    flags->known = true;
    const cJSON *arguments = cJSON_GetObjectItem(entry, "arguments");
    int status = arguments ? 0 : kt_flags_split_unexpanded(text_in(entry, "command"), &words, err);
    for (const cJSON *word = arguments ? arguments->child : NULL; word; word = word->next)
        if (cJSON_IsString(word) && kt_strlist_add(&words, word->valuestring, SIZE_MAX) < 0)
            status = kt_no_memory(err);
    if (status == 0)
        status = kt_flags_add(flags, &words, text_in(entry, "directory"), false, err);
    kt_strlist_free(&words);
    return status < 0 ? kt_error_wrap(err, "%s", database->file.path) : 0;
}

void kt_database_close(struct kt_database *database)
{
    cJSON_Delete(database->entries);
    *database = (struct kt_database){ 0 };
}
