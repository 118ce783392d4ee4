#include "common/store/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/store/h5.h"
#include "common/store/layout.h"

#define BLOCK_ROWS 4096

struct table {
    const char *name;
    const struct kt_layout *layout;
    hid_t dataset, type;
    uint64_t count, first, loaded;
    unsigned char *rows;
};

struct kt_trace {
    char path[PATH_MAX];
    hid_t file;
    struct kt_trace_index index;
    KT_ARRAY(struct kt_name) names;
    struct table launches, events, arguments;
};

/* The journal becomes a temporary trace.h5, so that there is one way to read a trace. */
static int open_journal(struct kt_trace *trace, int fd, struct kt_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct kt_trace_builder *builder;
    if (kt_make_temporary_folder(folder, err) < 0)
        return -1;
    int status = kt_path(path, err, "%s/" KT_TRACE_FILE, folder);
    if (status == 0 && (status = kt_trace_builder_new(path, &builder, err)) == 0)
        status = kt_trace_builder_finish(
            builder, kt_journal_read(fd, kt_trace_builder_add, builder, err), err);
    if (status == 0 && (trace->file = kt_h5_open(path, "trace", err)) < 0)
        status = -1;
    unlink(path);
    rmdir(folder);
    return status;
}

static int open_file(struct kt_trace *trace, const char *folder, struct kt_error *err)
{
    char journal[PATH_MAX];
    struct stat info;
    if (stat(folder, &info) == 0 && !S_ISDIR(info.st_mode)) {
        snprintf(trace->path, sizeof(trace->path), "%s", folder);
        return (trace->file = kt_h5_open(folder, "trace", err)) < 0 ? -1 : 0;
    }
    if (kt_path(journal, err, "%s/" KT_JOURNAL_FILE, folder) < 0 ||
        kt_path(trace->path, err, "%s/" KT_TRACE_FILE, folder) < 0)
        return -1;
    /* The journal first: the recorder removes it only after trace.h5 has appeared. */
    int fd = open(journal, O_RDONLY | O_CLOEXEC | O_NONBLOCK), status;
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

static int read_index(struct kt_trace *trace, struct kt_error *err)
{
    struct kt_trace_index *index = &trace->index;
    if (kt_h5_read_attributes(trace->file, &kt_process_layout, &index->process, err) < 0 ||
        kt_h5_read_texts(trace->file, "kernel_names", &index->kernel_names, err) < 0 ||
        kt_h5_read_texts(trace->file, "notes", &index->notes, err) < 0 ||
        kt_h5_read_table(trace->file, "kernels", &kt_kernel_layout, &index->kernels, err) < 0 ||
        kt_h5_read_table(trace->file, "parameters", &kt_parameter_layout, &index->parameters, err) <
            0 ||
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

static int open_table(struct kt_trace *trace, struct table *table, size_t cache,
                      struct kt_error *err)
{
    table->dataset =
        kt_h5_open_table(trace->file, table->name, table->layout, cache, &table->count, err);
    if (table->dataset < 0)
        return -1;
    if (table->count / 1100 > H5Dget_storage_size(table->dataset) / table->layout->size + 1)
        return kt_fail(err, "'%s' claims more rows than it stores", table->name);
    table->type = kt_h5_type(table->layout);
    table->rows = calloc(BLOCK_ROWS, table->layout->size);
    return table->rows ? 0 : kt_no_memory(err);
}

static struct table table_named(const char *name, const struct kt_layout *layout)
{
    return (struct table){
        .name = name, .layout = layout, .dataset = H5I_INVALID_HID, .type = H5I_INVALID_HID
    };
}

int kt_trace_open(const char *process_folder, struct kt_trace **out, struct kt_error *err)
{
    struct kt_trace *trace = calloc(1, sizeof(*trace));
    if (!trace)
        return kt_no_memory(err);
    trace->file = H5I_INVALID_HID;
    trace->launches = table_named("launches", &kt_launch_layout);
    trace->events = table_named("events", &kt_event_layout);
    trace->arguments = table_named("arguments", &kt_byte_layout);
    if (open_file(trace, process_folder, err) < 0 || read_index(trace, err) < 0 ||
        open_table(trace, &trace->launches, 0, err) < 0 ||
        open_table(trace, &trace->events, 0, err) < 0 ||
        open_table(trace, &trace->arguments, 128 * KT_MIB, err) < 0) {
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
    struct table *tables[] = { &trace->launches, &trace->events, &trace->arguments };
    for (size_t i = 0; i < KT_COUNT(tables); i++) {
        kt_h5_close(tables[i]->dataset);
        kt_h5_close(tables[i]->type);
        free(tables[i]->rows);
    }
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
    return trace->launches.count;
}

uint64_t kt_trace_event_count(const struct kt_trace *trace)
{
    return trace->events.count;
}

static void *damaged(const struct kt_trace *trace, const struct table *table, struct kt_error *err)
{
    kt_h5_damaged(table->name, err);
    kt_error_prefix(err, "cannot read '%s'", trace->path);
    return NULL;
}

static const void *row_of(struct kt_trace *trace, struct table *table, uint64_t row,
                          struct kt_error *err)
{
    if (row - table->first >= table->loaded) {
        uint64_t first = kt_round_down(row, BLOCK_ROWS),
                 count = kt_min(BLOCK_ROWS, table->count - first);
        table->loaded = 0;
        if (kt_h5_read_rows(table->dataset, table->type, first, count, table->rows) < 0 ||
            kt_layout_check(table->layout, table->rows, count))
            return damaged(trace, table, err);
        table->first = first;
        table->loaded = count;
    }
    return table->rows + (row - table->first) * table->layout->size;
}

const struct kt_launch_row *kt_trace_launch(struct kt_trace *trace, uint64_t row,
                                            struct kt_error *err)
{
    const struct kt_launch_row *launch = row_of(trace, &trace->launches, row, err);
    if (launch &&
        (launch->kernel >= trace->names.count || launch->argument_size > KT_ARGUMENT_LIMIT ||
         launch->argument_offset > trace->arguments.count ||
         launch->argument_size > trace->arguments.count - launch->argument_offset))
        return damaged(trace, &trace->launches, err);
    return launch;
}

const struct kt_event_row *kt_trace_event(struct kt_trace *trace, uint64_t row,
                                          struct kt_error *err)
{
    return row_of(trace, &trace->events, row, err);
}

int kt_trace_arguments(struct kt_trace *trace, const struct kt_launch_row *launch,
                       unsigned char bytes[KT_ARGUMENT_LIMIT], struct kt_error *err)
{
    const struct table *table = &trace->arguments;
    if (kt_h5_read_rows(table->dataset, table->type, launch->argument_offset, launch->argument_size,
                        bytes) >= 0)
        return 0;
    damaged(trace, table, err);
    return -1;
}
