#include "tracer/recorder/block_runs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/config/run_folder.h"
#include "tracer/recorder/captures.h"
#include "tracer/recorder/live_allocations.h"
#include "tracer/recorder/recorder.h"

static const struct kt_process_folder *own_folder;
static bool own_packing, capturing;

static struct kt_process_folder block;
static int held_run = -1;
static unsigned own_captures; /* how many the recorder's own run had when the block began */

/* The library sends each name and stack only once, so every block's trace begins with all that have
 * come, as whole records one after another. */
static KT_ARRAY(unsigned char) definitions;
static struct kt_live_allocations allocations;
static bool out_of_memory;

static bool is_definition(uint32_t type)
{
    static const bool types[KT_RECORD_TRANSIENT] = {
        [KT_RECORD_CALL_NAME] = true,    [KT_RECORD_KERNEL] = true,
        [KT_RECORD_MODULE] = true,       [KT_RECORD_STACK] = true,
        [KT_RECORD_PYTHON_FRAME] = true, [KT_RECORD_PYTHON_SITE] = true,
        [KT_RECORD_SCOPE] = true,
    };
    return types[type];
}

static void remember(const struct kt_record *record)
{
    if (is_definition(record->type)) {
        void *room = KT_EXTEND(definitions, kt_record_span(record->size));
        if (room)
            memcpy(room, record, kt_record_span(record->size));
        out_of_memory |= !room;
    } else if (record->type == KT_RECORD_EVENT) {
        struct kt_error ignored;
        out_of_memory |=
            kt_live_allocations_follow(&allocations, (const void *)(record + 1), &ignored) < 0;
    }
}

void kt_block_runs_trace(const struct kt_record *record)
{
    if (kt_recorder.channel->takes_blocks)
        remember(record);
    /* GPU times arrive long after their rows, when the block may be over, so its trace has none. */
    if (block.trace && record->type != KT_RECORD_TIMES)
        kt_tracing_add(block.trace, record);
}

static void add_remembered(const struct kt_event_row *rows)
{
    struct {
        struct kt_record head;
        struct kt_event_row row;
    } event = { .head = { KT_RECORD_EVENT, sizeof(event.row) } };
    for (size_t at = 0; at < definitions.count;) {
        const struct kt_record *record = (const void *)(definitions.items + at);
        kt_tracing_add(block.trace, record);
        at += kt_record_span(record->size);
    }
    for (size_t i = 0; i < allocations.rows.count; i++) {
        event.row = rows[i];
        kt_tracing_add(block.trace, &event.head);
    }
}

static void finish_captures(void)
{
    if (capturing)
        kt_captures_finish();
    capturing = false;
}

static int start_captures(const struct kt_process_folder *folder, bool packing,
                          struct kt_error *err)
{
    finish_captures();
    kt_process_folder_take_captures(folder);
    capturing = kt_captures_start(packing, err) == 0;
    return capturing ? 0 : -1;
}

static int start_own_captures(struct kt_error *err)
{
    return own_folder->trace ? start_captures(own_folder, own_packing, err) : 0;
}

int kt_block_runs_start(const struct kt_process_folder *own, bool packing, struct kt_error *err)
{
    own_folder = own;
    own_packing = packing;
    return start_own_captures(err);
}

void kt_block_runs_add_capture(const struct kt_record *record)
{
    if (capturing)
        kt_captures_add(record);
}

static void release_run(void)
{
    if (held_run >= 0)
        close(held_run);
    held_run = -1;
}

void kt_block_runs_finish(enum kt_ending ending, uint64_t time)
{
    if (block.trace)
        flock(block.fd, LOCK_UN); /* readers now wait for the recorder to finish */
    finish_captures();
    if (block.trace) {
        kt_process_folder_finish(&block, ending, time);
        close(block.fd);
        kt_recorder.channel->captures = own_captures;
    }
    release_run();
}

static bool is_own_run(const char *run)
{
    struct stat own, named;
    return own_folder->trace && stat(kt_recorder.channel->run, &own) == 0 &&
           stat(run, &named) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

static int open_block(const struct kt_block_record *request, struct kt_error *err)
{
    struct kt_job job = kt_job_of(kt_recorder.channel->pid);
    struct kt_event_row *rows = out_of_memory ? NULL : kt_live_allocations_list(&allocations);
    int status = rows
                     ? kt_run_claim_for_block(request->folder, &job, request->force, &held_run, err)
                     : kt_no_memory(err);
    if (status == 0)
        status = kt_process_folder_open(&block, request->folder, false, 0, err);
    if (status == 0)
        add_remembered(rows);
    free(rows);
    own_captures = kt_recorder.channel->captures;
    return status;
}

/* A block's launches use much the same memory, so its captures share chunks and are not packed. In
 * the recorder's own run they join the trace that is there, which has the block's rows already. */
static int begin_block(const struct kt_block_record *request, struct kt_error *err)
{
    if (is_own_run(request->folder))
        return start_captures(own_folder, false, err);
    return open_block(request, err) < 0 ? -1 : start_captures(&block, false, err);
}

void kt_block_runs_switch(const struct kt_block_record *request)
{
    struct kt_channel *channel = kt_recorder.channel;
    struct kt_error err;
    kt_block_runs_finish(KT_ENDING_BLOCK, kt_wall_clock());
    bool failed = request->folder[0] && begin_block(request, &err) < 0;
    channel->block_error = failed ? err : (struct kt_error){ .exit_code = KT_EXIT_OK };
    if (failed || !request->folder[0]) {
        kt_block_runs_finish(KT_ENDING_UNTRACED, kt_wall_clock());
        if (start_own_captures(&err) < 0)
            kt_recorder_warn("nothing more is captured: %s", err.message);
    }
    if (own_folder->trace)
        kt_tracing_flush(own_folder->trace);
    channel->block_answers++;
}

void kt_block_runs_flush(void)
{
    if (block.trace)
        kt_tracing_flush(block.trace);
    if (capturing)
        kt_recorder.channel->free_now = kt_recorder_free_space(kt_recorder.folder_fd);
}
