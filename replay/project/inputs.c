#include "replay/project/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/tensor.h"
#include "common/format/tensor_place.h"
#include "replay/project/data.h"

static int beside(const struct kt_project_inputs *p, const char *name, char path[PATH_MAX],
                  struct kt_error *err)
{
    return kt_path(path, err, "%s/%s", name[0] == '/' ? "" : p->folder, name);
}

int kt_project_read_code(const struct kt_project_inputs *p, const char *name, char **bytes,
                         size_t *size, struct kt_error *err)
{
    char path[PATH_MAX];
    return beside(p, name, path, err) < 0 ? -1
                                          : kt_read_file(path, KT_CUBIN_LIMIT, bytes, size, err);
}

static int read_raw(const struct kt_project_inputs *p, const char *name, uint64_t whole,
                    uint64_t offset, void *data, uint64_t size, struct kt_error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (beside(p, name, path, err) < 0)
        return -1;
    int fd = stat(path, &info) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC), status = 0;
    if (fd < 0)
        return kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    if ((uint64_t)info.st_size != whole)
        status = kt_fail(err, "'%s' has %" PRIu64 " bytes, not %" PRIu64, name,
                         (uint64_t)info.st_size, whole);
    else if (kt_read_at(fd, data, size, offset) < 0)
        status = kt_fail(err, "cannot read '%s': %s", name, strerror(errno));
    close(fd);
    return status;
}

static bool reaches_into(const struct kt_input *input, struct kt_slice slice)
{
    struct kt_tensor_row layout = kt_input_layout(input);
    return input->holder == KT_IN_BUFFER && input->index == slice.region &&
           input->offset < slice.offset + slice.size &&
           slice.offset < input->offset + kt_tensor_span(&layout);
}

/* Copies what an input shares with a slice: from the input's values to the slice's bytes for
 * KT_BEFORE, and the other way for KT_AFTER. */
static void copy_shared(const struct kt_input *input, struct kt_slice slice, enum kt_phase phase,
                        void *to, const void *from)
{
    struct kt_tensor_row layout = kt_input_layout(input);
    uint64_t size = kt_input_size(input);
    uint64_t run = kt_input_has_strides(input) ? layout.element_size : size;
    for (uint64_t at = 0; at < size; at += run) {
        uint64_t offset = kt_tensor_element_address(&layout, at / layout.element_size);
        uint64_t start = kt_max(offset, slice.offset);
        uint64_t end = kt_min(offset + run, slice.offset + slice.size);
        uint64_t in_values = at + (start - offset), in_slice = start - slice.offset;
        if (start < end)
            memcpy((char *)to + (phase == KT_BEFORE ? in_slice : in_values),
                   (const char *)from + (phase == KT_BEFORE ? in_values : in_slice), end - start);
    }
}

static int read_slice(void *context, struct kt_slice slice, enum kt_phase phase, void *data,
                      int *fill_byte, struct kt_error *err)
{
    const struct kt_project_inputs *p = context;
    const struct kt_region *region = &p->project->replay.regions[slice.region];
    if (phase == KT_AFTER && region->after)
        return read_raw(p, region->after, region->size, slice.offset, data, slice.size, err);
    if (!region->before)
        *fill_byte = 0;
    else if (read_raw(p, region->before, region->size, slice.offset, data, slice.size, err) < 0)
        return -1;
    for (size_t i = 0; i < p->project->input_count; i++) {
        const struct kt_input *input = &p->project->inputs[i];
        if (!reaches_into(input, slice))
            continue;
        if (*fill_byte == 0)
            memset(data, 0, slice.size);
        *fill_byte = KT_NO_FILL;
        copy_shared(input, slice, KT_BEFORE, data, p->inputs[i]);
    }
    return 0;
}

static void keep_outputs(void *context, struct kt_slice slice, const void *data)
{
    const struct kt_project_inputs *p = context;
    for (size_t i = 0; i < p->project->input_count; i++) {
        const struct kt_input *input = &p->project->inputs[i];
        if (reaches_into(input, slice) &&
            (p->outputs[i] || (p->outputs[i] = calloc(kt_input_size(input), 1))))
            copy_shared(input, slice, KT_AFTER, p->outputs[i], data);
    }
}

static int copy_arguments(struct kt_project_inputs *p, struct kt_error *err)
{
    const struct kt_project *project = p->project;
    if (!(p->arguments = calloc(project->argument_count + 1, sizeof(*p->arguments))))
        return kt_no_memory(err);
    for (size_t i = 0; i < project->argument_count; i++) {
        void *copy = malloc(project->arguments[i].size);
        if (!copy)
            return kt_no_memory(err);
        memcpy(copy, project->arguments[i].value, project->arguments[i].size);
        p->arguments[i] = (struct kt_argument){ copy, project->arguments[i].size };
    }
    return 0;
}

static int load_json(struct kt_project_inputs *p, struct kt_error *err)
{
    char path[PATH_MAX], library[PATH_MAX];
    const struct kt_input *inputs = p->project->inputs;
    size_t count = p->project->input_count;
    if (!count)
        return 0;
    if (!(p->inputs = calloc(count, sizeof(*p->inputs))) ||
        !(p->outputs = calloc(count, sizeof(*p->outputs))))
        return kt_no_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!(p->inputs[i] = malloc(kt_input_size(&inputs[i]))))
            return kt_no_memory(err);
    if (beside(p, KT_INPUTS_FILE, path, err) < 0 ||
        beside(p, KT_CJSON_IN_PROJECT, library, err) < 0 ||
        kt_data_read(path, library, inputs, count, p->inputs, err) < 0)
        return -1;
    for (const struct kt_input *input = inputs; input < inputs + count; input++) {
        if (input->holder != KT_IN_ARGUMENT)
            continue;
        if (input->index >= p->project->argument_count ||
            input->offset + kt_input_size(input) > p->arguments[input->index].size)
            return kt_fail(err, "\"%s\" of " KT_INPUTS_FILE " no longer fits argument %zu",
                           input->key, input->index);
        memcpy((char *)p->arguments[input->index].value + input->offset, p->inputs[input - inputs],
               kt_input_size(input));
    }
    return 0;
}

int kt_project_inputs_load(struct kt_project_inputs *p, const struct kt_project *project,
                           struct kt_error *err)
{
    *p = (struct kt_project_inputs){ .project = project };
    if (kt_folder_of("/proc/self/exe", p->folder, err) < 0 || copy_arguments(p, err) < 0)
        return -1;
    return load_json(p, err);
}

static bool key_is_edited(const struct kt_project_inputs *p, size_t index)
{
    const struct kt_input *input = &p->project->inputs[index];
    return kt_input_checksum(input, p->inputs[index]) != input->checksum;
}

/* A file that cannot be read adds nothing, and so counts as edited. */
static uint64_t checksum_of_file(const struct kt_project_inputs *p, size_t index,
                                 enum kt_phase phase)
{
    static unsigned char chunk[KT_CHUNK_SIZE];
    const struct kt_region *region = &p->project->replay.regions[index];
    const char *name = phase == KT_BEFORE ? region->before : region->after;
    uint64_t sum = 0;
    for (uint64_t i = 0; name && i < kt_chunk_count(region->size); i++) {
        struct kt_slice slice = { index, i * KT_CHUNK_SIZE, kt_chunk_length(region->size, i) };
        if (read_raw(p, name, region->size, slice.offset, chunk, slice.size,
                     &(struct kt_error){ 0 }) == 0)
            sum += kt_data_checksum(chunk, slice, phase);
    }
    return sum;
}

static bool data_is_edited(const struct kt_project_inputs *p)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < p->project->replay.region_count; i++)
        sum += checksum_of_file(p, i, KT_BEFORE) + checksum_of_file(p, i, KT_AFTER);
    return sum != p->project->data_checksum;
}

static bool is_edited(void *context)
{
    const struct kt_project_inputs *p = context;
    const struct kt_replay_operation *recorded = &p->project->operation;
    bool edited = p->project->argument_count != recorded->argument_count;
    for (size_t i = 0; !edited && i < recorded->argument_count; i++)
        edited =
            p->arguments[i].size != recorded->arguments[i].size ||
            memcmp(p->arguments[i].value, recorded->arguments[i].value, p->arguments[i].size) != 0;
    for (size_t i = 0; !edited && i < p->project->input_count; i++)
        edited = key_is_edited(p, i);
    return edited || data_is_edited(p);
}

struct kt_memory_source kt_project_memory_source(struct kt_project_inputs *p)
{
    return (struct kt_memory_source){
        .read = read_slice, .observe = keep_outputs, .is_edited = is_edited, .context = p
    };
}

static int put_outputs(FILE *out, const void *what, struct kt_error *err)
{
    const struct kt_project_inputs *p = what;
    (void)err;
    kt_data_write(out, p->project->inputs, p->project->input_count, p->outputs);
    return 0;
}

int kt_project_write_outputs(const struct kt_project_inputs *p, bool ran, struct kt_error *err)
{
    char path[PATH_MAX];
    size_t edited = 0;
    if (!p->project->input_count)
        return 0;
    for (size_t i = 0; i < p->project->input_count; i++) {
        const struct kt_input *input = &p->project->inputs[i];
        if (key_is_edited(p, i))
            printf("%s \"%s\"",
                   edited++ ? ","
                            : "  " KT_INPUTS_FILE " has other values than the application had for",
                   input->key);
    }
    fputs(edited ? "\n" : "", stdout);
    if (beside(p, KT_OUTPUTS_FILE, path, err) < 0)
        return -1;
    unlink(path); /* an earlier run's must not pass for this one's */
    if (!ran)
        return 0;
    if (kt_write_file(path, put_outputs, p, err) < 0)
        return -1;
    puts("  what the kernel left is in " KT_OUTPUTS_FILE);
    return 0;
}
