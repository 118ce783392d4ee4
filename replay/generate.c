#include "replay/generate.h"

#include <stdlib.h>
#include <string.h>

#include "common/embedded.h"
#include "common/files.h"

#define TEMPLATES "replay/templates/"

/* The templates, and the sources that a project shares with ktrace, by their paths in its tree. */
extern const struct kt_embedded kt_project_files[];

struct project {
    const char *folder;
    struct kt_study *study;
    struct kt_plan plan;
    struct kt_texts file_names;
    struct kt_progress progress;
};

/* One of the project's files. */
struct content {
    struct project *project;
    const struct kt_embedded *embedded;
    const struct kt_blob *blob;
};

static int write_file(const char *name, kt_file_writer *write, struct content content,
                      struct kt_error *err)
{
    char path[PATH_MAX], folder[PATH_MAX];
    if (kt_path(path, err, "%s/%s", content.project->folder, name) < 0 ||
        kt_path(folder, err, "%.*s", (int)(strrchr(path, '/') - path), path) < 0 ||
        kt_make_folder(folder, err) < 0)
        return -1;
    return kt_write_file(path, write, &content, err);
}

static int write_embedded(FILE *out, const void *what, struct kt_error *err)
{
    const struct project *project = ((const struct content *)what)->project;
    const struct kt_embedded *file = ((const struct content *)what)->embedded;
    if (strcmp(file->name, TEMPLATES "replay.cu.in") == 0)
        return kt_generate_source(out, (const char *)file->bytes, project->study,
                                  &project->plan.replay, err);
    fwrite(file->bytes, 1, file->size, out);
    return 0;
}

/* Chunks of zeros become holes, so an arena that is mostly untouched takes little disk. */
static int write_blob(FILE *out, const void *what, struct kt_error *err)
{
    struct project *project = ((const struct content *)what)->project;
    const struct kt_blob *blob = ((const struct content *)what)->blob;
    void *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    for (uint64_t i = 0, count = kt_chunk_count(blob->size);
         status == 0 && i < count && !ferror(out); i++) {
        uint64_t length = kt_chunk_length(blob->size, i);
        if (kt_digest_is_zero(blob->digests[i]) && i + 1 < count &&
            fseeko(out, (off_t)length, SEEK_CUR) == 0)
            continue;
        status =
            kt_capture_file_read(project->study->file, blob, i * KT_CHUNK_SIZE, chunk, length, err);
        if (status == 0)
            fwrite(chunk, 1, length, out);
        kt_progress_add(&project->progress, length);
    }
    free(chunk);
    return status;
}

static int write_memory(struct project *project, size_t buffer, enum kt_moment moment,
                        const char **name, struct kt_error *err)
{
    struct kt_blob blob = kt_capture_memory(project->study->capture, buffer, moment);
    char text[64];
    if (moment == KT_BEFORE
            ? kt_all_zero(blob.digests, kt_chunk_count(blob.size) * sizeof(*blob.digests))
            : !kt_capture_changed(project->study->capture, buffer))
        return 0;
    snprintf(text, sizeof(text), "data/%zu.%s", buffer, kt_moment_name(moment));
    int index = kt_texts_add(&project->file_names, text, sizeof(text));
    if (index < 0)
        return kt_no_memory(err);
    *name = project->file_names.items[index];
    return write_file(text, write_blob, (struct content){ project, NULL, &blob }, err);
}

static int write_project(struct project *project, struct kt_error *err)
{
    const struct kt_capture *capture = project->study->capture;
    struct kt_blob cubin = kt_capture_cubin(capture);
    if (write_file("kernel.cubin", write_blob, (struct content){ project, NULL, &cubin }, err) < 0)
        return -1;
    for (size_t i = 0; i < capture->buffers.count; i++)
        if (write_memory(project, i, KT_BEFORE, &project->plan.regions[i].before, err) < 0 ||
            write_memory(project, i, KT_AFTER, &project->plan.regions[i].after, err) < 0)
            return -1;
    for (const struct kt_embedded *file = kt_project_files; file->name; file++) {
        char name[PATH_MAX];
        if (strncmp(file->name, TEMPLATES, strlen(TEMPLATES)) != 0)
            snprintf(name, sizeof(name), "ktrace/%s", file->name);
        else
            snprintf(name, sizeof(name), "%s", file->name + strlen(TEMPLATES));
        char *suffix = strrchr(name, '.');
        if (suffix && strcmp(suffix, ".in") == 0)
            *suffix = '\0';
        if (write_file(name, write_embedded, (struct content){ project, file, NULL }, err) < 0)
            return -1;
    }
    return 0;
}

int kt_generate(const char *folder, struct kt_study *study, struct kt_error *err)
{
    struct project project = { .folder = folder, .study = study };
    /* Checked first, so that a damaged capture leaves no half of a project behind. */
    int status =
        kt_plan_make(&project.plan, study, err) < 0 ? -1 : kt_capture_file_verify(study->file, err);
    project.progress = kt_progress_begin("writing", kt_capture_packed_size(study->capture));
    if (status == 0)
        status = write_project(&project, err);
    kt_progress_end(&project.progress);
    kt_texts_free(&project.file_names);
    kt_plan_free(&project.plan);
    return status;
}
