#include "common/store/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_table.h"
#include "common/store/h5/table_reader.h"
#include "common/store/trace_builder.h"
#include "common/store/trace_migrate.h"
#include "common/store/trace_state.h"
#include "common/store/where_cursor.h"
#include "common/util/files.h"

struct kt_trace {
    char path[PATH_MAX];
    hid_t file;
    struct kt_trace_index index;
    KT_ARRAY(struct kt_name) names;
    struct kt_table_reader
        *tables[KT_TRACE_TABLE_COUNT]; /* NULL for an optional one that has no rows */
    struct kt_kept_blocks kept[KT_TRACE_TABLE_COUNT]; /* of a compacted journal */
    int blocks_fd;
    struct kt_where_cursor *where;
};

/* The journal becomes a temporary trace.h5, so that there is one way to read a trace. The blocks of
 * a compacted one are read where they are. */
static int open_journal(struct kt_trace *trace, int fd, struct kt_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct kt_trace_builder *builder;
    if (kt_make_temporary_folder(folder, err) < 0)
        return -1;
    int status = kt_path(path, err, "%s/" KT_TRACE_FILE, folder);
    if (status == 0 && (status = kt_trace_builder_new(path, &builder, err)) == 0) {
        for (size_t i = 0; i < KT_COUNT(trace->kept); i++)
            trace->kept[i].fd = trace->blocks_fd;
        kt_trace_builder_use_blocks(builder, trace->kept);
        status = kt_trace_builder_finish(
            builder, kt_journal_read(fd, kt_trace_builder_add, builder, err), err);
    }
    if (status == 0 && (trace->file = kt_h5_open(path, "trace", err)) < 0)
        status = -1;
    kt_remove_temporary_folder(folder);
    return status;
}

static int open_file(struct kt_trace *trace, const char *folder, struct kt_error *err)
{
    char journal[PATH_MAX], blocks[PATH_MAX];
    struct stat info;
    if (stat(folder, &info) == 0 && !S_ISDIR(info.st_mode)) {
        snprintf(trace->path, sizeof(trace->path), "%s", folder);
        return (trace->file = kt_h5_open(folder, "trace", err)) < 0 ? -1 : 0;
    }
    if (kt_path(journal, err, "%s/" KT_JOURNAL_FILE, folder) < 0 ||
        kt_path(blocks, err, "%s/" KT_BLOCKS_FILE, folder) < 0 ||
        kt_path(trace->path, err, "%s/" KT_TRACE_FILE, folder) < 0)
        return -1;
    /* The journal and its blocks are opened first. The recorder removes them only after trace.h5
     * has appeared, so in this order either they or that file are found. */
    int fd = open(journal, O_RDONLY | O_CLOEXEC | O_NONBLOCK), status;
    trace->blocks_fd = open(blocks, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && access(trace->path, F_OK) < 0) {
        memcpy(trace->path, journal, sizeof(journal));
        status = open_journal(trace, fd, err);
    } else {
        status = (trace->file = kt_h5_open(trace->path, "trace", err)) < 0 ? -1 : 0;
    }
    if (fd >= 0)
        close(fd);
    return status;
}

/* A trace with no findings table either has no finding or was written before the table existed.
 * In the first case none of its notes matches. */
static int read_findings(struct kt_trace *trace, struct kt_error *err)
{
    struct kt_trace_index *index = &trace->index;
    const struct kt_layout *layout = kt_h5_has_layout(trace->file, "findings", &kt_finding_layout)
                                         ? &kt_finding_layout
                                         : &kt_first_finding_layout;
    if (kt_h5_read_table(trace->file, "findings", layout, &index->findings, err) < 0)
        return -1;
    if (index->findings.count)
        return 0;
    KT_EACH (note, index->notes) {
        struct kt_finding_row finding;
        if (!kt_migrate_note_to_finding(*note, &finding))
            continue;
        struct kt_finding_row *row = KT_PUSH(index->findings);
        if (!row)
            return kt_no_memory(err);
        *row = finding;
    }
    return 0;
}

/* Reads a table of at most one row. */
static int read_row(hid_t file, const char *name, const struct kt_layout *layout, void *row,
                    struct kt_error *err)
{
    struct kt_any_array rows = { 0 };
    int status = kt_h5_read_table(file, name, layout, &rows, err);
    if (status == 0 && rows.count)
        memcpy(row, rows.items, layout->size);
    free(rows.items);
    return status;
}

static int read_index(struct kt_trace *trace, struct kt_error *err)
{
    struct kt_trace_index *index = &trace->index;
    if (kt_h5_read_attributes(trace->file, &kt_process_layout, &index->process, err) < 0 ||
        kt_h5_read_strings(trace->file, "kernel_names", &index->kernel_names, err) < 0 ||
        kt_h5_read_strings(trace->file, "notes", &index->notes, err) < 0 ||
        kt_h5_read_strings(trace->file, "remarks", &index->remarks, err) < 0 ||
        kt_h5_read_table(trace->file, "kernels", &kt_kernel_layout, &index->kernels, err) < 0 ||
        kt_h5_read_table(trace->file, "parameters", &kt_parameter_layout, &index->parameters, err) <
            0 ||
        kt_h5_read_table(trace->file, "frames", &kt_frame_layout, &index->frames, err) < 0 ||
        kt_h5_read_table(trace->file, "modules", &kt_module_layout, &index->modules, err) < 0 ||
        kt_h5_read_table(trace->file, "overlaps", &kt_overlap_layout, &index->overlaps, err) < 0 ||
        kt_h5_read_table(trace->file, "python_frames", &kt_python_frame_layout, &index->python.rows,
                         err) < 0 ||
        kt_h5_read_table(trace->file, "python_names", &kt_byte_layout, &index->python.names, err) <
            0 ||
        kt_h5_read_table(trace->file, "python_sites", &kt_python_site_layout, &index->python_sites,
                         err) < 0 ||
        kt_h5_read_table(trace->file, "scopes", &kt_scope_layout, &index->python.scopes, err) < 0 ||
        kt_scopes_check(&index->python, err) < 0 ||
        kt_python_frames_check(&index->python, err) < 0 ||
        read_row(trace->file, "watch", &kt_watch_layout, &index->watch, err) < 0 ||
        read_row(trace->file, "settled", &kt_settled_layout, &index->settled, err) < 0 ||
        kt_h5_read_table(trace->file, "calls", &kt_call_name_layout, &index->calls, err) < 0)
        return -1;
    if (index->kernels.count != index->kernel_names.count)
        return kt_h5_damaged("kernel_names", err);
    for (size_t i = 0; i < index->kernels.count; i++) {
        const struct kt_kernel_row *kernel = &index->kernels.items[i];
        if ((uint64_t)kernel->first_parameter + kernel->parameter_count > index->parameters.count)
            return kt_h5_damaged("parameters", err);
        struct kt_name *name = KT_PUSH(trace->names);
        if (!name || kt_name_parse(name, index->kernel_names.items[i]) < 0)
            return kt_no_memory(err);
    }
    return 0;
}

static int open_table(struct kt_trace *trace, enum kt_trace_table table, struct kt_error *err)
{
    const struct kt_trace_table_form *form = &kt_trace_table_forms[table];
    bool is_first = table == KT_EVENTS && kt_h5_version(trace->file) < KT_TRACE_VERSION;
    if (table > KT_ARGUMENTS && H5Lexists(trace->file, form->name, H5P_DEFAULT) == 0)
        return 0;
    /* A launch may share its argument bytes with any earlier launch, so that table is read out of
     * order and gets a large cache. */
    return kt_table_reader_open_kept(
        trace->file, form->name, is_first ? &kt_first_event_layout : form->layout,
        table == KT_ARGUMENTS ? 512 : 2, &trace->kept[table], &trace->tables[table], err);
}

static int open_tables(struct kt_trace *trace, struct kt_error *err)
{
    struct kt_table_reader **tables = trace->tables;
    for (enum kt_trace_table table = KT_LAUNCHES; table < KT_TRACE_TABLE_COUNT; table++)
        if (open_table(trace, table, err) < 0)
            return -1;
    if (trace->index.settled.launches > kt_trace_launch_count(trace))
        return kt_h5_damaged("settled", err);
    trace->where = kt_where_cursor_new(&trace->index.python, tables[KT_PYTHON_STACKS],
                                       tables[KT_LAUNCH_SCOPES], tables[KT_MARKS]);
    return trace->where ? 0 : kt_no_memory(err);
}

int kt_trace_open(const char *process_folder, struct kt_trace **out, struct kt_error *err)
{
    struct kt_trace *trace = calloc(1, sizeof(*trace));
    if (!trace)
        return kt_no_memory(err);
    trace->file = H5I_INVALID_HID;
    trace->blocks_fd = -1;
    if (open_file(trace, process_folder, err) < 0 || read_index(trace, err) < 0 ||
        read_findings(trace, err) < 0 || open_tables(trace, err) < 0) {
        kt_error_prefix(err, "cannot read '%s'", trace->path);
        kt_trace_close(trace);
        return -1;
    }
    *out = trace;
    return 0;
}

void kt_trace_close(struct kt_trace *trace)
{
    if (!trace)
        return;
    for (enum kt_trace_table table = KT_LAUNCHES; table < KT_TRACE_TABLE_COUNT; table++) {
        kt_table_reader_close(trace->tables[table]);
        free(trace->kept[table].items);
    }
    if (trace->blocks_fd >= 0)
        close(trace->blocks_fd);
    kt_where_cursor_free(trace->where);
    kt_h5_close(trace->file);
    KT_EACH (name, trace->names)
        kt_name_free(name);
    free(trace->names.items);
    kt_trace_index_clear(&trace->index);
    free(trace);
}

const struct kt_trace_index *kt_trace_index(const struct kt_trace *trace)
{
    return &trace->index;
}

const struct kt_name *kt_trace_kernel_name(const struct kt_trace *trace, uint32_t kernel)
{
    return &trace->names.items[kernel];
}

const char *kt_trace_call_name(const struct kt_trace *trace, uint32_t call)
{
    KT_EACH (known, trace->index.calls)
        if (known->call == call)
            return known->name;
    return "";
}

uint64_t kt_trace_launch_count(const struct kt_trace *trace)
{
    return kt_table_reader_count(trace->tables[KT_LAUNCHES]);
}

uint64_t kt_trace_trimmed_launches(const struct kt_trace *trace)
{
    KT_EACH (note, trace->index.notes)
        if (kt_starts_with(*note, KT_KEEP_NOTE))
            return strtoull(*note + strlen(KT_KEEP_NOTE), NULL, 10);
    return 0;
}

uint64_t kt_trace_event_count(const struct kt_trace *trace)
{
    return kt_table_reader_count(trace->tables[KT_EVENTS]);
}

uint64_t kt_trace_mark_count(const struct kt_trace *trace)
{
    return trace->tables[KT_MARKS] ? kt_table_reader_count(trace->tables[KT_MARKS]) : 0;
}

static void *damaged(const struct kt_trace *trace, const char *table, struct kt_error *err)
{
    kt_h5_damaged(table, err);
    kt_error_prefix(err, "cannot read '%s'", trace->path);
    return NULL;
}

const struct kt_launch_row *kt_trace_launch(struct kt_trace *trace, uint64_t row,
                                            struct kt_error *err)
{
    const struct kt_launch_row *launch =
        kt_table_reader_rows(trace->tables[KT_LAUNCHES], row, NULL);
    uint64_t bytes = kt_table_reader_count(trace->tables[KT_ARGUMENTS]);
    if (!launch || launch->kernel >= trace->names.count ||
        launch->argument_size > KT_ARGUMENT_LIMIT || launch->argument_offset > bytes ||
        launch->argument_size > bytes - launch->argument_offset)
        return damaged(trace, "launches", err);
    return launch;
}

const struct kt_event_row *kt_trace_event(struct kt_trace *trace, uint64_t row,
                                          struct kt_error *err)
{
    const struct kt_event_row *event = kt_table_reader_rows(trace->tables[KT_EVENTS], row, NULL);
    return event ? event : damaged(trace, "events", err);
}

const struct kt_mark *kt_trace_mark(struct kt_trace *trace, uint64_t row, struct kt_error *err)
{
    const struct kt_mark *mark = kt_table_reader_rows(trace->tables[KT_MARKS], row, NULL);
    return mark ? mark : damaged(trace, "marks", err);
}

const struct kt_where *kt_trace_where(struct kt_trace *trace, const struct kt_launch_row *launch,
                                      struct kt_error *err)
{
    const struct kt_where *where = kt_where_cursor_find(trace->where, launch, err);
    if (!where)
        kt_error_prefix(err, "cannot read '%s'", trace->path);
    return where;
}

int kt_trace_arguments(struct kt_trace *trace, const struct kt_launch_row *launch,
                       unsigned char bytes[KT_ARGUMENT_LIMIT], struct kt_error *err)
{
    for (size_t done = 0, count; done < launch->argument_size; done += count) {
        const void *part = kt_table_reader_rows(trace->tables[KT_ARGUMENTS],
                                                launch->argument_offset + done, &count);
        if (!part) {
            damaged(trace, "arguments", err);
            return -1;
        }
        count = kt_min(count, launch->argument_size - done);
        memcpy(bytes + done, part, count);
    }
    return 0;
}

/* Ids rise with the rows, but for the launches that the GPU made by itself, which have none. */
int kt_trace_find_launch(struct kt_trace *trace, uint64_t id, struct kt_launch_row *found,
                         struct kt_error *err)
{
    for (uint64_t low = 0, high = kt_trace_launch_count(trace); low < high;) {
        uint64_t middle = low + (high - low) / 2, row = middle;
        const struct kt_launch_row *launch;
        while ((launch = kt_trace_launch(trace, row, err)) && !launch->id && row + 1 < high)
            row++;
        if (!launch)
            return -1;
        if (launch->id == id) {
            *found = *launch;
            return 0;
        }
        if (launch->id && launch->id < id)
            low = row + 1;
        else
            high = middle;
    }
    return 0;
}
