#include "replay/check/checker.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define SUSPECT_LIMIT 256 /* of each kind */
#define NOTE_LIMIT 64

uint64_t kt_operation_site(const struct kt_capture *capture, size_t operation)
{
    const struct kt_operation_row *row =
        operation == KT_NEVER ? NULL : kt_capture_operation(capture, operation).row;
    if (!row)
        return 0;
    uint64_t parts[] = { row->kind, (uint64_t)row->name, row->stack.first, row->stack.count,
                         row->stack.count ? 0 : row->graph_node };
    return kt_hash(parts, sizeof(parts));
}

bool kt_checker_runs_kernel(const struct kt_checker *c, size_t index)
{
    struct kt_operation operation = kt_capture_operation(c->capture, index);
    return operation.kind == KT_OPERATION_LAUNCH && (!operation.row || !operation.row->status);
}

int kt_checker_restart(struct kt_checker *c, struct kt_error *err)
{
    int status = c->player ? kt_player_rewind(c->player, err) : kt_session_restore(c->session, err);
    return status < 0 ? -1 : kt_tracker_patch(c->tracker, true, err);
}

int kt_checker_run(struct kt_checker *c, size_t operation, struct kt_error *err)
{
    if (c->player)
        return kt_player_play(c->player, operation, operation + 1, err);
    return kt_session_run(c->session, c->timeout, &(struct kt_run_result){ 0 }, err);
}

void kt_checker_set_incomplete(struct kt_checker *c, const char *format, ...)
{
    struct kt_check_summary *summary = &c->result->summary;
    va_list arguments;
    if (summary->incomplete[0])
        return;
    va_start(arguments, format);
    vsnprintf(summary->incomplete, sizeof(summary->incomplete), format, arguments);
    va_end(arguments);
}

/* The two sides of a race in a loop take turns at coming first. */
struct kt_suspect *kt_checker_count(struct kt_checker *c, enum kt_bug bug, size_t earlier,
                                    size_t later)
{
    static const char too_many[] =
        "further suspects were dropped, because there are more than %d of a kind";
    if (c->focus != KT_NEVER && c->focus != earlier && c->focus != later)
        return NULL;
    uint64_t a = kt_operation_site(c->capture, earlier), b = kt_operation_site(c->capture, later);
    struct kt_map_entry *entry = kt_map_put(&c->sites, kt_min(a, b) + bug, kt_max(a, b));
    if (entry && !entry->number && c->suspect_counts[bug] == SUSPECT_LIMIT) {
        kt_checker_set_incomplete(c, too_many, SUSPECT_LIMIT);
        return NULL;
    }
    if (entry && !entry->number && KT_PUSH(c->suspects)) {
        entry->number = c->suspects.count;
        c->suspect_counts[bug]++;
        c->suspects.items[entry->number - 1] = (struct kt_suspect){
            .bug = bug,
            .counted = KT_NEVER,
            .parties = { { earlier, KT_NEVER, 0, KT_NO_CULPRIT, false },
                         { later, KT_NEVER, 0, KT_NO_CULPRIT, false } },
        };
    }
    struct kt_suspect *suspect =
        entry && entry->number ? &c->suspects.items[entry->number - 1] : NULL;
    c->out_of_memory |= !suspect;
    if (!suspect || suspect->counted == later)
        return NULL;
    suspect->counted = later;
    suspect->count++;
    return suspect;
}

bool kt_checker_has_noted(const struct kt_checker *c, const void *key, size_t operation)
{
    return kt_map_find(&c->noted, (uintptr_t)key, kt_operation_site(c->capture, operation));
}

void kt_checker_note(struct kt_checker *c, const void *key, size_t operation, const char *format,
                     ...)
{
    struct kt_strlist *notes = &c->result->unchecked;
    size_t known = c->noted.count;
    char text[1024];
    va_list arguments;
    c->out_of_memory |=
        !kt_map_put(&c->noted, (uintptr_t)key, kt_operation_site(c->capture, operation));
    if (c->noted.count == known || notes->count > NOTE_LIMIT)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    c->out_of_memory |=
        kt_strlist_add(notes, notes->count < NOTE_LIMIT ? text : "and more", SIZE_MAX) < 0;
}

struct kt_operation_text kt_operation_text(const struct kt_capture *capture, size_t index)
{
    struct kt_operation operation = kt_capture_operation(capture, index);
    struct kt_operation_text out;
    struct kt_name name;
    const char *kind = operation.kind == KT_OPERATION_ALLOC
                           ? "allocation"
                           : kt_operation_names.items[operation.kind];
    if (operation.kind == KT_OPERATION_LAUNCH) {
        const char *label = kt_name_parse(&name, operation.kernel) == 0 ? name.label : "?";
        snprintf(out.text, sizeof(out.text), "launch %" PRIu64 " (%.200s)", operation.id, label);
        kt_name_free(&name);
    } else if (operation.id) {
        snprintf(out.text, sizeof(out.text), "the %s after launch %" PRIu64, kind, operation.id);
    } else {
        snprintf(out.text, sizeof(out.text), "the %s before the first launch", kind);
    }
    return out;
}

const char *kt_checker_variable_at(const struct kt_checker *c, uint64_t address, uint64_t *offset)
{
    const struct kt_mounted_case *m = &c->session->mounted;
    for (size_t i = 0; i < m->replay->region_count; i++)
        if (m->replay->regions[i].variable &&
            (*offset = address - m->placement.addresses[i]) < m->replay->regions[i].size)
            return m->replay->regions[i].variable;
    return NULL;
}

void kt_checker_free(struct kt_checker *c)
{
    KT_EACH (suspect, c->suspects) {
        kt_footprint_free(&suspect->unwritten);
        kt_footprint_free(&suspect->kept);
    }
    free(c->suspects.items);
    kt_map_clear(&c->sites);
    kt_map_clear(&c->noted);
    kt_map_clear(&c->ahead.sites);
    kt_owners_free(&c->owners);
    kt_tracker_close(c->tracker);
}
