#include "tracer/context/compiled_sources.h"

#include <stdlib.h>

#include "common/util/digest.h"
#include "common/util/map.h"

#define SOURCE_LIMIT (1u << 18)

static KT_ARRAY(struct kt_adapter_source) sources;
static struct kt_map numbers, texts;

/* Sources repeat the same few names, so each text is kept once. */
static const char *keep(const char *text)
{
    struct kt_digest key = kt_hash_wide(text, strlen(text));
    struct kt_map_entry *entry = kt_map_put(&texts, key.low, key.high);
    if (entry && !entry->pointer)
        entry->pointer = strdup(text);
    return entry && entry->pointer ? entry->pointer : "?";
}

static uint32_t add(const struct kt_adapter_source *source)
{
    struct kt_adapter_frame *frames = calloc(source->frame_count + 1, sizeof(*frames));
    struct kt_adapter_source *copy =
        frames && sources.count < SOURCE_LIMIT ? KT_PUSH(sources) : NULL;
    if (!copy) {
        free(frames);
        return 0;
    }
    for (size_t i = 0; i < source->frame_count; i++)
        frames[i] =
            (struct kt_adapter_frame){ keep(source->frames[i].file),
                                       keep(source->frames[i].function), source->frames[i].line };
    *copy = *source;
    copy->frames = frames;
    copy->lines = keep(source->lines);
    copy->module = source->module ? keep(source->module) : NULL;
    return (uint32_t)sources.count;
}

void kt_compiled_sources_set(const char *file, uint32_t line,
                             const struct kt_adapter_source *source)
{
    struct kt_map_entry *entry = kt_map_put(&numbers, kt_hash(file, strlen(file)), line);
    if (entry)
        entry->number = source ? add(source) : 0;
}

uint32_t kt_compiled_sources_find(const char *file, uint32_t line)
{
    const struct kt_map_entry *entry = kt_map_find(&numbers, kt_hash(file, strlen(file)), line);
    return entry ? (uint32_t)entry->number : 0;
}

const struct kt_adapter_source *kt_compiled_source(uint32_t number)
{
    return &sources.items[number - 1];
}
