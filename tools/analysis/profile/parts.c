#include "tools/analysis/profile/parts.h"

#include <stdlib.h>

#define PART_LIMIT 65536

static int add(struct kt_part_times *parts, struct kt_python_frame part,
               const struct kt_call *launch)
{
    uint64_t key = kt_hash(part.file, strlen(part.file));
    struct kt_map_entry *index = kt_map_find(&parts->indexes, key, part.line);
    if (!index && parts->list.count == PART_LIMIT) {
        parts->is_cut = true;
        return 0;
    }
    if (!index) {
        struct kt_part_time *fresh = KT_PUSH(parts->list);
        if (!fresh || !(fresh->name = strdup(part.file)) ||
            (part.function && !(fresh->function = strdup(part.function))) ||
            !(index = kt_map_put(&parts->indexes, key, part.line)))
            return -1;
        fresh->line = part.line;
        index->number = parts->list.count;
    }
    struct kt_part_time *time = &parts->list.items[index->number - 1];
    time->count++;
    if (kt_ran_on_gpu(launch)) {
        time->timed++;
        time->total += launch->gpu_end - launch->gpu_start;
    }
    return 0;
}

int kt_parts_add(struct kt_profile *profile, const struct kt_where *where,
                 const struct kt_call *launch)
{
    struct kt_python_frame line = kt_where_line(where);
    profile->launches_with_line += line.file != NULL;
    if (line.file && add(&profile->lines, line, launch) < 0)
        return -1;
    for (size_t i = 0; i < where->range_count; i++) {
        size_t first = 0;
        while (strcmp(where->ranges[first], where->ranges[i]) != 0)
            first++;
        if (first == i &&
            add(&profile->ranges, (struct kt_python_frame){ .file = where->ranges[i] }, launch) < 0)
            return -1;
    }
    return 0;
}

static int by_total(const void *left, const void *right)
{
    const struct kt_part_time *a = left, *b = right;
    if (a->total != b->total || a->count != b->count)
        return a->total != b->total ? kt_order(b->total, a->total) : kt_order(b->count, a->count);
    int order = strverscmp(a->name, b->name);
    return order ? order : kt_order(a->line, b->line);
}

void kt_parts_sort(struct kt_part_times *parts)
{
    kt_map_clear(&parts->indexes);
    if (parts->list.count)
        qsort(parts->list.items, parts->list.count, sizeof(*parts->list.items), by_total);
}

void kt_parts_free(struct kt_part_times *parts)
{
    KT_EACH (part, parts->list) {
        free(part->name);
        free(part->function);
    }
    free(parts->list.items);
    kt_map_clear(&parts->indexes);
}
