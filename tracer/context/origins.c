#include "tracer/context/origins.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/util/strlist.h"
#include "tracer/context/backward.h"
#include "tracer/context/compiled_sources.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"

#define SCOPE_BYTE_LIMIT (16 * KT_MIB)
#define MODULE_LIMIT (1u << 20)
#define TEXT_ROOM 4096
/* A value of `scopes` is a scope's number, and this bit if --at names it. */
#define AT_PLACE ((uint64_t)1 << 32)

static atomic_bool follows_passes;
/* The link's lock guards the rest. */
static struct kt_strlist module_paths;
static struct kt_map module_numbers, scopes;
static uint32_t scope_count;
static uint64_t bytes_sent;

void kt_origins_follow_passes(void)
{
    follows_passes = true;
}

uint32_t kt_origins_number_module(const char *path)
{
    struct kt_digest key = kt_hash_wide(path, strlen(path));
    kt_link_lock();
    struct kt_map_entry *entry =
        module_paths.count < MODULE_LIMIT ? kt_map_put(&module_numbers, key.low, key.high) : NULL;
    if (entry && !entry->number && kt_strlist_add(&module_paths, path, TEXT_ROOM / 4) >= 0)
        entry->number = module_paths.count;
    uint32_t number = entry ? (uint32_t)entry->number : 0;
    kt_link_unlock();
    return number;
}

/* Appends a part to a text of TEXT_ROOM bytes, unless it is empty or does not fit. */
static void append(char *text, char separator, const char *part)
{
    char *end = text + strlen(text);
    if (!part || !part[0] || (size_t)(end - text) + strlen(part) + 2 > TEXT_ROOM)
        return;
    if (end != text)
        *end++ = separator;
    for (; *part; part++)
        *end++ = (char)(*part == '\t' ? '?' : *part);
    *end = '\0';
}

/* Returns whether the launch is in any module. */
static bool write_module(char *text, uint32_t module, const struct kt_adapter_source *source)
{
    bool is_compiled = source && source->module;
    text[0] = '\0';
    if (module && (!is_compiled || source->is_relative))
        append(text, '.', module_paths.items[module - 1]);
    if (is_compiled)
        append(text, '.', source->module);
    return module || is_compiled;
}

KT_RARE static uint64_t add_scope(const struct kt_scope_stack *stack, struct kt_forward_place place,
                                  enum kt_pass pass)
{
    static struct {
        struct kt_scope_record head;
        char texts[3 * TEXT_ROOM];
    } record;
    const struct kt_options *options = &kt_tracer.options;
    const struct kt_adapter_source *source =
        place.stack.source ? kt_compiled_source(place.stack.source) : NULL;
    record.head = (struct kt_scope_record){ .scope = scope_count + 1, .pass = pass };
    record.head.has_module = write_module(record.texts, place.module, source);
    char *operators = record.texts + strlen(record.texts) + 1;
    operators[0] = '\0';
    KT_EACH (open, stack->operators)
        append(operators, '\t', open->name);
    char *sources = operators + strlen(operators) + 1;
    const char *lines = source && strlen(source->lines) < TEXT_ROOM ? source->lines : "";
    size_t size = (size_t)(stpcpy(sources, lines) + 1 - (char *)&record);
    struct kt_scope scope = { record.texts, operators[0] ? operators : NULL, sources, pass };
    uint64_t at_place =
        options->at.text[0] && kt_place_has_scope(&options->at, &scope) ? AT_PLACE : 0;
    /* --keep never drops a scope, so they get only a part of its size. */
    uint64_t limit = options->keep ? kt_min(options->keep / 8, SCOPE_BYTE_LIMIT) : SCOPE_BYTE_LIMIT;
    if (bytes_sent + kt_record_span(size) > limit || scope_count == KT_SCOPE_LIMIT) {
        kt_note_under_link_lock("the program has more modules and operators than ktrace keeps, so "
                                "launches in new ones get none");
        return at_place;
    }
    bytes_sent += kt_record_span(size);
    kt_link_put(KT_RECORD_SCOPE, &record, size);
    return ++scope_count | at_place;
}

static uint64_t find_scope(const struct kt_scope_stack *stack, struct kt_forward_place place,
                           enum kt_pass pass)
{
    uint64_t hashes[2] = { pass, 0 }, key = (uint64_t)place.module << 32 | place.stack.source;
    KT_EACH (open, stack->operators) {
        hashes[1] = open->name ? kt_hash(open->name, strlen(open->name)) : 0;
        hashes[0] = kt_hash(hashes, sizeof(hashes));
    }
    kt_link_lock();
    const struct kt_map_entry *known = kt_map_find(&scopes, hashes[0], key);
    uint64_t value = known ? known->number : add_scope(stack, place, pass);
    struct kt_map_entry *added =
        !known && (uint32_t)value ? kt_map_put(&scopes, hashes[0], key) : NULL;
    if (added)
        added->number = value;
    kt_link_unlock();
    return value;
}

/* This stays out of the launch path of other programs, which must be compact. */
KT_APART void kt_origins_take(struct kt_launch *launch)
{
    struct kt_scope_stack *stack = follows_passes ? kt_scope_stack() : NULL;
    struct kt_forward_place place = { 0 };
    bool is_backward;
    uint64_t scope = 0;
    if (stack) {
        place = kt_backward_find_place(stack, &is_backward);
        scope = find_scope(stack, place, is_backward ? KT_PASS_BACKWARD : KT_PASS_FORWARD);
    } else {
        place.stack = kt_python_stacks_read(place.stack, NULL, NULL);
    }
    launch->origin.frame = place.stack.frame;
    launch->origin.scope = (uint32_t)scope;
    launch->is_at_place = place.stack.is_at_place || scope & AT_PLACE;
}

uint32_t kt_origins_frame(void)
{
    struct kt_scope_stack *stack = follows_passes ? kt_scope_stack() : NULL;
    bool is_backward;
    if (stack)
        return kt_backward_find_place(stack, &is_backward).stack.frame;
    return kt_python_stacks_read((struct kt_python_stack){ 0 }, NULL, NULL).frame;
}
