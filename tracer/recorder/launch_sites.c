#include "tracer/recorder/launch_sites.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/symbols/calls.h"
#include "tracer/recorder/recorder.h"

#define FRAME_BYTE_LIMIT (32 * KT_MIB)

struct module {
    struct kt_module_row row;
    bool was_opened;
    struct kt_host_file *file;
};

/* A frame as it is stored. */
struct frame_record {
    struct kt_record head;
    struct kt_python_frame_record frame;
    char names[PATH_MAX + KT_CALL_NAME_ROOM + 8];
};

static struct kt_map modules;        /* a number -> struct module */
static struct kt_map addresses;      /* a module's number and an address -> struct kt_host_calls */
static struct kt_map frames;         /* a caller, and a hash of the line and the names -> a frame */
static KT_ARRAY(uint32_t) innermost; /* the frame of each stack, or 0 */
static uint32_t frame_count;
static uint64_t frame_bytes;

static void add_module(const struct kt_module_row *row)
{
    struct kt_map_entry *entry = kt_map_put(&modules, (uint32_t)row->module, 0);
    if (entry && !entry->pointer && (entry->pointer = calloc(1, sizeof(struct module))))
        ((struct module *)entry->pointer)->row = *row;
}

static struct module *module_of(const struct kt_frame *frame)
{
    return kt_map_get(&modules, (uint32_t)frame->module, 0);
}

/* Stacks share most of their addresses, so each is looked up only once. */
static const struct kt_host_calls *calls_at(const struct kt_frame *frame)
{
    struct kt_map_entry *entry = kt_map_put(&addresses, (uint32_t)frame->module, frame->address);
    if (!entry || entry->pointer || !(entry->pointer = calloc(1, sizeof(struct kt_host_calls))))
        return entry ? entry->pointer : NULL;
    struct module *module = module_of(frame);
    if (module && !module->was_opened && !kt_module_is(module->row.path, KT_MODULE_SYSTEM)) {
        module->was_opened = true;
        module->file = kt_host_file_open(module->row.path, module->row.build);
    }
    kt_host_calls_add(entry->pointer, module ? &module->row : NULL, module ? module->file : NULL,
                      frame->address);
    kt_recorder_heartbeat();
    return entry->pointer;
}

/* Gives the calls above the driver, up to main(). */
static struct kt_host_calls calls_of(const struct kt_frame *first, const struct kt_frame *end)
{
    struct kt_host_calls calls = { 0 };
    for (const struct kt_frame *each = first; each < end; each++)
        if (module_of(each) && kt_module_is(module_of(each)->row.path, KT_MODULE_DRIVER))
            first = each + 1;
    for (; first < end; first++) {
        const struct kt_host_calls *here = calls_at(first);
        struct kt_host_call *room = here && here->count ? KT_EXTEND(calls, here->count) : NULL;
        if (!room)
            break;
        memcpy(room, here->items, here->count * sizeof(*room));
        if (strcmp(room[here->count - 1].function, "main") == 0)
            break;
    }
    return calls;
}

static void describe(struct frame_record *record, const struct kt_host_call *call, bool is_users)
{
    char *path = kt_location_path(&call->location);
    const char *file = path ? path : call->module ? call->module->path : "?";
    record->frame =
        (struct kt_python_frame_record){ .line = path ? (uint32_t)call->location.line : 0 };
    snprintf(record->names, PATH_MAX, is_users ? "%s" : "<%s>", file);
    free(path);
    char *function = record->names + strlen(record->names) + 1;
    if (call->function[0])
        snprintf(function, KT_CALL_NAME_ROOM, "%s", call->function);
    else
        snprintf(function, KT_CALL_NAME_ROOM, "0x%" PRIx64, call->address);
    record->head.type = KT_RECORD_PYTHON_FRAME;
    record->head.size = (uint32_t)(function + strlen(function) + 1 - (char *)&record->frame);
}

/* Returns the frame's number, or 0 if there is no room for it. */
static uint32_t push(struct frame_record *record, uint32_t caller, uint64_t byte_limit,
                     void (*emit)(const struct kt_record *))
{
    uint64_t hash = kt_hash(&record->frame, record->head.size);
    struct kt_map_entry *entry = kt_map_find(&frames, caller, hash);
    if (entry)
        return (uint32_t)entry->number;
    if (frame_bytes + kt_record_span(record->head.size) > byte_limit ||
        frame_count == KT_PYTHON_FRAME_LIMIT || !(entry = kt_map_put(&frames, caller, hash)))
        return 0;
    frame_bytes += kt_record_span(record->head.size);
    entry->number = record->frame.frame = ++frame_count;
    record->frame.caller = caller;
    emit(&record->head);
    return frame_count;
}

static void note_lack_of_lines(const struct kt_host_call *site,
                               void (*emit)(const struct kt_record *))
{
    static bool is_noted;
    struct kt_channel *channel = kt_recorder.channel;
    struct {
        struct kt_record head;
        char text[sizeof(channel->note)];
    } remark = { .head.type = KT_RECORD_REMARK };
    if (is_noted)
        return;
    is_noted = true;
    if (site)
        snprintf(remark.text, sizeof(remark.text),
                 "%s in '%.300s' has no debug information, so its launches get a function but no "
                 "line; compile with -g (-lineinfo covers only the GPU's code)",
                 site->function, site->module->path);
    else
        strcpy(remark.text,
               "the code that launches has no symbols, so its launches get no function "
               "or line; compile with -g, and do not strip it");
    remark.head.size = (uint32_t)strlen(remark.text);
    emit(&remark.head);
    memcpy(channel->note, remark.text, sizeof(remark.text));
    channel->has_note = true;
}

static void add_stack(const struct kt_launch_stack_record *stack, const struct kt_options *options,
                      void (*emit)(const struct kt_record *))
{
    static struct frame_record record;
    const struct kt_frame *first = (const void *)(stack + 1), *end = first + stack->depth;
    struct kt_host_calls calls = calls_of(first, end);
    const struct kt_host_call *site = kt_host_calls_launch_site(&calls, (const char *)end);
    /* --keep never drops a frame, so they get only a part of its size. */
    uint64_t limit = options->keep ? kt_min(options->keep / 4, FRAME_BYTE_LIMIT) : FRAME_BYTE_LIMIT;
    uint32_t frame = 0;
    bool is_at_place = false, has_room = true;
    for (size_t i = calls.count; i--;) {
        const struct kt_host_call *call = &calls.items[i];
        describe(&record, call,
                 site && call >= site && call->function[0] && !kt_host_call_is_library(call));
        is_at_place |= kt_place_has_line(&options->at, record.names, record.frame.line);
        frame = has_room ? push(&record, frame, limit, emit) : 0;
        has_room = frame != 0;
    }
    if (!has_room)
        kt_recorder_warn("the program has more stacks than ktrace keeps, so launches with a new "
                         "one get no line");
    if (!site || !site->location.file)
        note_lack_of_lines(site, emit);
    free(calls.items);
    /* A stack whose record was dropped has no frame. */
    for (uint32_t *slot; innermost.count < stack->stack && (slot = KT_PUSH(innermost));)
        *slot = innermost.count == stack->stack ? frame : 0;
    kt_recorder.channel->is_stack_at_place = is_at_place;
    kt_recorder.channel->named_stack = stack->stack;
}

/* A process sends either Python frames or native stacks, so without the latter nothing changes. */
static struct kt_launch_origin corrected(struct kt_launch_origin origin)
{
    if (innermost.count && origin.frame)
        origin.frame = origin.frame <= innermost.count ? innermost.items[origin.frame - 1] : 0;
    return origin;
}

bool kt_launch_sites_follow(struct kt_record *record, const struct kt_options *options,
                            void (*emit)(const struct kt_record *))
{
    void *payload = record + 1;
    struct kt_where_record *where = payload;
    struct kt_lifetime_record *lifetime = payload;
    if (record->type == KT_RECORD_LAUNCH)
        kt_launch_record_set_origin(payload, corrected(kt_launch_record_origin(payload)));
    else if (record->type == KT_RECORD_WHERE)
        where->origin = corrected(where->origin);
    else if (record->type == KT_RECORD_LIFETIME)
        lifetime->where.origin = corrected(lifetime->where.origin);
    else if (record->type == KT_RECORD_MODULE)
        add_module(payload);
    else if (record->type == KT_RECORD_LAUNCH_STACK)
        add_stack(payload, options, emit);
    return record->type != KT_RECORD_LAUNCH_STACK;
}
