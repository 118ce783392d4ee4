#include "replay/generate/generate.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "replay/generate/files.h"
#include "replay/generate/inputs.h"
#include "replay/generate/triton_kernel.h"
#include "replay/generate/verify_build.h"
#include "replay/project/data.h"
#include "replay/source/load_types.h"

#define DATA_FOLDER "data"
#define BUFFER_FILE DATA_FOLDER "/%zu.%s" /* the buffer's number, and the phase */
#define CLASHES_SHOWN 5

struct blob_file {
    struct kt_inspector *inspector;
    struct kt_blob blob;
    struct kt_progress *progress;
    /* For a buffer's file. */
    size_t buffer;
    enum kt_phase phase;
    uint64_t *checksum;
};

/* Chunks of zeros become holes in the file, so an allocation that is mostly untouched takes little
 * disk. */
static int write_blob(FILE *out, const void *what, struct kt_error *err)
{
    const struct blob_file *file = what;
    const struct kt_blob *blob = &file->blob;
    void *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    for (uint64_t i = 0, count = kt_chunk_count(blob->size);
         status == 0 && i < count && !ferror(out); i++) {
        uint64_t length = kt_chunk_length(blob->size, i);
        if (kt_digest_is_zero(blob->digests[i]) && i + 1 < count &&
            fseeko(out, (off_t)length, SEEK_CUR) == 0)
            continue;
        status = kt_capture_file_read(file->inspector->file, blob, i * KT_CHUNK_SIZE, chunk, length,
                                      err);
        if (status == 0)
            fwrite(chunk, 1, length, out);
        if (status == 0 && file->checksum)
            *file->checksum += kt_data_checksum(
                chunk, (struct kt_slice){ file->buffer, i * KT_CHUNK_SIZE, length }, file->phase);
        kt_progress_add(file->progress, length);
    }
    free(chunk);
    return status;
}

static bool needs_file(const struct kt_project_plan *project, size_t buffer, enum kt_phase phase)
{
    struct kt_blob blob = kt_capture_memory(project->inspector->capture, buffer, phase);
    uint64_t in_json = 0;
    if (phase == KT_AFTER)
        return kt_capture_changed(project->inspector->capture, buffer);
    KT_EACH (input, project->inputs)
        in_json +=
            input->holder == KT_IN_BUFFER && input->index == buffer ? kt_input_size(input) : 0;
    return in_json < blob.size &&
           !kt_all_zero(blob.digests, kt_chunk_count(blob.size) * sizeof(*blob.digests));
}

static int write_data(struct kt_project_plan *project, const char *folder,
                      struct kt_progress *progress, struct kt_error *err)
{
    const struct kt_capture *capture = project->inspector->capture;
    if (kt_write_in(folder, KT_RECORDED_CODE, write_blob,
                    &(struct blob_file){ .inspector = project->inspector,
                                         .blob = kt_capture_cubin(capture),
                                         .progress = progress },
                    err) < 0)
        return -1;
    for (size_t i = 0; i < capture->buffers.count; i++)
        for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++) {
            struct kt_region *region = &project->plan.regions[i];
            if (!needs_file(project, i, phase))
                continue;
            int name = kt_strlist_format(&project->texts, BUFFER_FILE, i, kt_phase_name(phase));
            if (name < 0)
                return kt_no_memory(err);
            *(phase == KT_BEFORE ? &region->before : &region->after) = project->texts.items[name];
            struct blob_file file = { .inspector = project->inspector,
                                      .blob = kt_capture_memory(capture, i, phase),
                                      .progress = progress,
                                      .buffer = i,
                                      .phase = phase,
                                      .checksum = &project->data_checksum };
            if (kt_write_in(folder, project->texts.items[name], write_blob, &file, err) < 0)
                return -1;
        }
    return 0;
}

static int remove_from(const char *folder, const char *name, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(path, err, "%s/%s", folder, name) < 0)
        return -1;
    if (unlink(path) < 0 && errno != ENOENT)
        return kt_fail(err, "cannot remove '%s': %s", path, strerror(errno));
    return 0;
}

/* Tells whether a file name is one that write_data() gives to a buffer. */
static bool names_buffer(const char *name)
{
    const char *dot = name + strspn(name, "0123456789");
    return dot > name && *dot == '.' &&
           (!strcmp(dot + 1, kt_phase_name(KT_BEFORE)) ||
            !strcmp(dot + 1, kt_phase_name(KT_AFTER)));
}

static int remove_buffers(const char *folder, struct kt_error *err)
{
    char path[PATH_MAX];
    int status = kt_path(path, err, "%s/" DATA_FOLDER, folder);
    DIR *data = status == 0 ? opendir(path) : NULL;
    if (!data)
        return status;
    for (struct dirent *entry; status == 0 && (entry = readdir(data));)
        if (names_buffer(entry->d_name))
            status = remove_from(path, entry->d_name, err);
    closedir(data);
    return status;
}

/* Removes the data files of an earlier project, which would look like this one's although edits to
 * them would do nothing. The folder may hold the user's own files, so a file is removed only if the
 * contents of ktrace/ show that a project wrote it. */
static int remove_earlier_data(const char *folder, struct kt_error *err)
{
    static const char *const of_json[] = { KT_INPUTS_FILE, KT_OUTPUTS_FILE, KT_CJSON_IN_PROJECT };
    char library[PATH_MAX];
    if (kt_path(library, err, "%s/" KT_CJSON_IN_PROJECT, folder) < 0)
        return -1;
    bool had_json = kt_is_file(library);
    for (size_t i = 0; had_json && i < KT_COUNT(of_json); i++)
        if (remove_from(folder, of_json[i], err) < 0)
            return -1;
    return kt_is_project_folder(folder) ? remove_buffers(folder, err) : 0;
}

/* An earlier project of the other kind has files that this one would not replace. */
static int remove_earlier_build(const struct kt_project_plan *project, const char *folder,
                                struct kt_error *err)
{
    static const char *const of_triton[] = { "kernel.py", "replay.py", "launch.h", "built.cubin",
                                             "ktrace/triton_project.py" };
    bool had_triton = kt_is_file(kt_path_absolute(folder, "ktrace/triton_project.py").path);
    for (size_t i = 0; had_triton && i < KT_COUNT(of_triton); i++)
        if (remove_from(folder, of_triton[i], err) < 0)
            return -1;
    bool had_cmake = !had_triton && kt_is_project_folder(folder);
    return had_cmake && project->has_triton_source ? remove_from(folder, "CMakeLists.txt", err) : 0;
}

/* Refuses to write a project over its own source, which can happen when the output folder is the
 * application's tree and has a folder called src. */
static int check_originals_are_safe(const struct kt_project_plan *project, const char *folder,
                                    struct kt_error *err)
{
    KT_EACH (file, project->unit.files) {
        char path[PATH_MAX];
        if (kt_path(path, err, "%s/%s", folder, kt_unit_project_path(&project->unit, *file).path) <
            0)
            return -1;
        if (kt_same_file(path, *file))
            return kt_fail(err,
                           "the project would overwrite its own source, '%s'; name another folder",
                           *file);
    }
    return 0;
}

static int list_all_files(const struct kt_project_plan *project, struct kt_strlist *names)
{
    if (kt_project_plan_list_files(project, names) < 0 ||
        kt_paths_add(names, KT_RECORDED_CODE) < 0 ||
        (project->inputs.count && kt_paths_add(names, KT_INPUTS_FILE) < 0))
        return -1;
    for (size_t i = 0; i < project->inspector->capture->buffers.count; i++)
        for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++)
            if (needs_file(project, i, phase) &&
                kt_strlist_format(names, BUFFER_FILE, i, kt_phase_name(phase)) < 0)
                return -1;
    return 0;
}

/* In a folder that holds no project, a file such as Makefile is the user's own, and not an earlier
 * copy of the project's. Even --force does not replace it. */
static int check_own_files_are_safe(const struct kt_project_plan *project, const char *folder,
                                    struct kt_error *err)
{
    struct kt_strlist names = { 0 };
    char path[PATH_MAX], listed[400] = "";
    size_t count = 0;
    struct stat info;
    if (kt_is_project_folder(folder))
        return 0;
    int status = list_all_files(project, &names) < 0 ? kt_no_memory(err) : 0;
    KT_EACH (name, names)
        if (status == 0 && (status = kt_path(path, err, "%s/%s", folder, *name)) == 0 &&
            lstat(path, &info) == 0 && count++ < CLASHES_SHOWN)
            snprintf(listed + strlen(listed), sizeof(listed) - strlen(listed), "%s%s",
                     *listed ? ", " : "", *name);
    kt_strlist_free(&names);
    if (status == 0 && count)
        return kt_fail(err,
                       "'%s' holds no project of ktrace's, and this one would replace its %s%s; "
                       "name another folder",
                       folder, listed, count > CLASHES_SHOWN ? " and more" : "");
    return status;
}

static int choose_code(struct kt_project_plan *project, const struct kt_generation *wanted,
                       struct kt_error *err)
{
    if (wanted->recorded)
        return kt_inspector_load_types(project->inspector, &wanted->hints, err);
    if (kt_project_plan_is_tritons(project))
        return kt_project_plan_choose_triton(project, &wanted->hints, err);
    return kt_project_plan_choose_source(project, &wanted->hints, err);
}

/* Does everything that can fail through a mistake of the user's before any file is written, so that
 * no half-written project is left behind. */
static int decide(struct kt_project_plan *project, const struct kt_generation *wanted,
                  struct kt_tensors *views, struct kt_error *err)
{
    struct kt_inspector *inspector = project->inspector;
    if (kt_plan_make(&project->plan, inspector, err) < 0 ||
        kt_capture_file_verify(inspector->file, err) < 0 || choose_code(project, wanted, err) < 0 ||
        check_originals_are_safe(project, wanted->folder, err) < 0 ||
        kt_tensors_parse(inspector, wanted->views, views, err) < 0)
        return -1;
    for (size_t i = 0; i < inspector->capture->buffers.count; i++) {
        project->plan.regions[i].type = inspector->declared_types[i];
        project->plan.regions[i].label = inspector->labels[i];
    }
    if (wanted->json && kt_project_plan_list_inputs(project, err) < 0)
        return -1;
    return check_own_files_are_safe(project, wanted->folder, err);
}

/* The folder is marked as a project first, so that --force can replace one that was cut short. */
static int write_files(struct kt_project_plan *project, const char *folder, struct kt_error *err)
{
    if (remove_earlier_data(folder, err) < 0 || remove_earlier_build(project, folder, err) < 0 ||
        kt_project_plan_mark_folder(project, folder, err) < 0)
        return -1;
    struct kt_progress progress =
        kt_progress_begin("writing", kt_capture_packed_size(project->inspector->capture));
    int status = write_data(project, folder, &progress, err);
    kt_progress_end(&progress);
    if (status == 0 && project->inputs.count)
        status = kt_project_plan_write_inputs(project, folder, err);
    return status < 0 ? -1 : kt_project_plan_write(project, folder, err);
}

/* A folder that is made here holds nothing else, so it goes if the project is not finished. */
static int write_project(struct kt_project_plan *project, const char *folder, struct kt_error *err)
{
    if (mkdir(folder, 0777) < 0)
        return write_files(project, folder, err);
    kt_announce_temporary(folder, true);
    int status = write_files(project, folder, err);
    if (status < 0)
        kt_remove_tree(folder);
    kt_announce_temporary(folder, false);
    return status;
}

int kt_generate(const struct kt_generation *wanted, struct kt_inspector *inspector,
                struct kt_error *err)
{
    struct kt_tensors views = { 0 };
    struct kt_project_plan project = { .inspector = inspector, .views = &views };
    int status = decide(&project, wanted, &views, err);
    if (status == 0)
        status = write_project(&project, wanted->folder, err);
    free(views.items);
    free(project.inputs.items);
    kt_strlist_free(&project.texts);
    kt_source_cut_free(&project.cut);
    kt_unit_free(&project.unit);
    kt_plan_free(&project.plan);
    return status;
}
