#include "tools/analysis/profile/parts.h"

#include <stdlib.h>

#define PART_LIMIT 65536
#define LISTS(profile)                                                                             \
    {                                                                                              \
        &(profile)->lines, &(profile)->ranges, &(profile)->modules, &(profile)->module_groups,     \
            &(profile)->operators                                                                  \
    }

struct name {
    const char *text;
    size_t length;
    const char *function; /* this and `line` are set only for a line */
    uint32_t line;
};

static struct name name_of(const char *text)
{
    return (struct name){ .text = text, .length = strlen(text) };
}

/* The functions of a program without debug information all have the line 0. */
static uint64_t place_in_file(struct name name)
{
    return name.function && !name.line ? kt_hash(name.function, strlen(name.function)) : name.line;
}

static struct kt_part_time *find(const struct kt_part_times *parts, struct name name)
{
    const struct kt_map_entry *index =
        kt_map_find(&parts->indexes, kt_hash(name.text, name.length), place_in_file(name));
    return index ? &parts->list.items[index->number - 1] : NULL;
}

/* Adds the figures of `more` to the part of that name, which is made if there is room for it. */
static int add(struct kt_part_times *parts, struct name name, const struct kt_part_time *more)
{
    struct kt_part_time *part = find(parts, name);
    if (!part && parts->list.count == PART_LIMIT) {
        parts->is_cut = true;
        return 0;
    }
    if (!part) {
        struct kt_map_entry *index;
        if (!(part = KT_PUSH(parts->list)) || !(part->name = strndup(name.text, name.length)) ||
            (name.function && !(part->function = strdup(name.function))) ||
            !(index = kt_map_put(&parts->indexes, kt_hash(name.text, name.length),
                                 place_in_file(name))))
            return -1;
        part->line = name.line;
        index->number = parts->list.count;
    }
    part->count += more->count;
    part->timed += more->timed;
    part->total += more->total;
    part->backward += more->backward;
    part->members += more->members;
    part->has_children |= more->has_children;
    return 0;
}

static int add_modules(struct kt_part_times *modules, const char *path, struct kt_part_time launch)
{
    for (const char *end = path;; end++) {
        end = strchrnul(end, '.');
        launch.has_children = *end != '\0';
        if (add(modules, (struct name){ .text = path, .length = (size_t)(end - path) }, &launch) <
            0)
            return -1;
        if (!*end)
            return 0;
    }
}

static int add_ranges(struct kt_part_times *ranges, const struct kt_where *where,
                      const struct kt_part_time *launch)
{
    for (size_t i = 0; i < where->range_count; i++) {
        size_t first = 0;
        while (strcmp(where->ranges[first], where->ranges[i]) != 0)
            first++;
        if (first == i && add(ranges, name_of(where->ranges[i]), launch) < 0)
            return -1;
    }
    return 0;
}

int kt_parts_add(struct kt_profile *profile, const struct kt_where *where,
                 const struct kt_call *launch)
{
    struct kt_python_frame line = kt_where_line(where);
    const char *module = where->scope.module, *op = kt_scope_operator(&where->scope);
    bool is_backward = where->scope.pass == KT_PASS_BACKWARD, has_module = module && module[0];
    struct kt_part_time time = { .count = 1, .timed = kt_ran_on_gpu(launch) };
    time.total = time.timed ? launch->gpu_end - launch->gpu_start : 0;
    time.backward = is_backward ? time.total : 0;
    profile->has_backward |= is_backward;
    profile->launches_with_line += line.file != NULL;
    profile->launches_with_module += has_module;
    profile->launches_with_operator += op != NULL;
    if (line.file &&
        add(&profile->lines,
            (struct name){ line.file, strlen(line.file), line.function, line.line }, &time) < 0)
        return -1;
    if ((has_module && add_modules(&profile->modules, module, time) < 0) ||
        (op && add(&profile->operators, name_of(op), &time) < 0))
        return -1;
    return add_ranges(&profile->ranges, where, &time);
}

/* Puts a star for each number in a module's path, as in "layers.*.mlp", which --at accepts. A
 * number at the end stays unless the module has others inside it, because the members of a
 * sequence, such as a matrix product and its activation, are not alike. */
static struct name pattern_of(const struct kt_part_time *module, char pattern[PATH_MAX])
{
    size_t used = 0;
    if (strlen(module->name) >= PATH_MAX)
        return name_of(module->name);
    for (const char *at = module->name; *at;) {
        size_t length = strcspn(at, ".");
        bool is_starred =
            length && strspn(at, "0123456789") == length && (at[length] || module->has_children);
        memcpy(pattern + used, is_starred ? "*" : at, is_starred ? 1 : length);
        used += is_starred ? 1 : length;
        at += length;
        if (*at)
            pattern[used++] = *at++;
    }
    return (struct name){ .text = pattern, .length = used };
}

/* A list of layers, such as "layers", only repeats the figures of "layers.*". */
static bool is_only_a_list(const struct kt_part_times *patterns, const struct kt_part_time *group)
{
    char inner[PATH_MAX];
    snprintf(inner, sizeof(inner), "%s.*", group->name);
    const struct kt_part_time *layers = find(patterns, name_of(inner));
    return layers && layers != group && layers->count == group->count;
}

static void free_list(struct kt_part_times *parts)
{
    KT_EACH (part, parts->list) {
        free(part->name);
        free(part->function);
    }
    free(parts->list.items);
    kt_map_clear(&parts->indexes);
}

/* A module that is alone in its group keeps its own path. */
static int group_modules(struct kt_profile *profile)
{
    char text[PATH_MAX];
    struct kt_part_times patterns = { 0 };
    int status = 0;
    KT_EACH (module, profile->modules.list) {
        module->members = 1;
        if (status == 0)
            status = add(&patterns, pattern_of(module, text), module);
    }
    KT_EACH (module, profile->modules.list) {
        struct name pattern = pattern_of(module, text);
        const struct kt_part_time *group = status == 0 ? find(&patterns, pattern) : NULL;
        if (group && !is_only_a_list(&patterns, group))
            status = add(&profile->module_groups,
                         group->members > 1 ? pattern : name_of(module->name), module);
    }
    free_list(&patterns);
    return status;
}

static int by_total(const void *left, const void *right)
{
    const struct kt_part_time *a = left, *b = right;
    if (a->total != b->total || a->count != b->count)
        return a->total != b->total ? kt_order(b->total, a->total) : kt_order(b->count, a->count);
    int order = strverscmp(a->name, b->name);
    return order ? order : kt_order(a->line, b->line);
}

int kt_parts_finish(struct kt_profile *profile)
{
    struct kt_part_times *lists[] = LISTS(profile);
    if (group_modules(profile) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(lists); i++) {
        kt_map_clear(&lists[i]->indexes);
        if (lists[i]->list.count)
            qsort(lists[i]->list.items, lists[i]->list.count, sizeof(struct kt_part_time),
                  by_total);
    }
    return 0;
}

bool kt_parts_are_cut(const struct kt_profile *profile)
{
    const struct kt_part_times *lists[] = LISTS(profile);
    for (size_t i = 0; i < KT_COUNT(lists); i++)
        if (lists[i]->is_cut)
            return true;
    return false;
}

void kt_parts_free(struct kt_profile *profile)
{
    struct kt_part_times *lists[] = LISTS(profile);
    for (size_t i = 0; i < KT_COUNT(lists); i++)
        free_list(lists[i]);
}
