#include "tools/ui/projects.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/ui/session.h"

#define ARCHIVE_SUFFIX ".tar.gz"

static int generate_words(const struct kt_request *request, const char *capture, const char *folder,
                          struct kt_strlist *words, struct kt_error *err)
{
    const char *source = request->session->source;
    if (kt_argv_add(words, err, "ktrace", "generate", capture, "-o", folder, NULL) < 0 ||
        (kt_request_flag(request, "json") && kt_argv_add(words, err, "--data", "json", NULL) < 0))
        return -1;
    if (kt_request_flag(request, "recorded"))
        return kt_argv_add(words, err, "--recorded", NULL);
    return source ? kt_argv_add(words, err, "--source", source, NULL) : 0;
}

int kt_route_generate(struct kt_request *request, struct kt_error *err)
{
    struct kt_ui_session *session = request->session;
    struct kt_strlist words = { 0 };
    struct kt_ui_launch launch;
    char folder[PATH_MAX];
    if (kt_ui_session_launch(request, &launch, err) < 0 ||
        kt_ui_session_make_folder(session, "project", folder, err) < 0)
        return -1;
    int project = kt_strlist_add(&session->projects, folder, PATH_MAX);
    int status = project < 0 ? kt_no_memory(err)
                             : generate_words(request, launch.target, folder, &words, err);
    if (status == 0)
        status = kt_answer_task(request, kt_tasks_run(&session->tasks, &words, true, err));
    kt_json_number(&request->json, "project", project);
    kt_strlist_free(&words);
    return status;
}

static int find_project(const struct kt_request *request, char **folder, struct kt_error *err)
{
    uint64_t index;
    if (kt_request_index(request, "project", request->session->projects.count, &index, err) < 0)
        return -1;
    *folder = request->session->projects.items[index];
    return 0;
}

int kt_route_files(struct kt_request *request, struct kt_error *err)
{
    struct kt_json *json = &request->json;
    char *folder;
    if (find_project(request, &folder, err) < 0)
        return -1;
    FTS *walk = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return kt_fail(err, "cannot read '%s': %s", folder, strerror(errno));
    kt_json_string(json, "folder", folder);
    kt_json_array(json, "files");
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F || !entry->fts_level)
            continue;
        kt_json_object(json, NULL);
        kt_json_string(json, "name", entry->fts_path + strlen(folder) + 1);
        kt_json_number(json, "size", entry->fts_statp->st_size);
        kt_json_end(json);
    }
    kt_json_end(json);
    fts_close(walk);
    return 0;
}

static int answer_file(struct kt_request *request, const char *path, const char *type,
                       struct kt_error *err)
{
    int fd = kt_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (fd < 0)
        return kt_fail(err, "'%s' is not a file that can be read", path);
    request->file = fd;
    request->file_type = type;
    return 0;
}

int kt_route_file(struct kt_request *request, struct kt_error *err)
{
    const char *name = kt_request_text(request, "name");
    char *folder, path[PATH_MAX];
    if (find_project(request, &folder, err) < 0 || kt_path(path, err, "%s/%s", folder, name) < 0)
        return -1;
    if (!kt_path_is_within(path, folder))
        return kt_fail(err, "the project has no file '%s'", name);
    return answer_file(request, path, "text/plain; charset=utf-8", err);
}

int kt_route_archive(struct kt_request *request, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    char *folder, archive[PATH_MAX];
    if (find_project(request, &folder, err) < 0 ||
        /* tar reads a colon before the first slash as a remote host, so such a path gets "./". */
        kt_path(archive, err, "%s%s" ARCHIVE_SUFFIX,
                folder[strcspn(folder, ":/")] == ':' ? "./" : "", folder) < 0)
        return -1;
    /* The archive holds the captured memory, so only its owner may read it. */
    mode_t mask = umask(077);
    int status = kt_argv_add(&words, err, "tar", "--sparse", "-czf", archive, "-C",
                             request->session->out, basename(folder), NULL);
    if (status == 0)
        status = kt_answer_task(request, kt_tasks_run(&request->session->tasks, &words, true, err));
    umask(mask);
    kt_strlist_free(&words);
    return status;
}

int kt_route_download(struct kt_request *request, struct kt_error *err)
{
    char *folder, archive[PATH_MAX];
    if (find_project(request, &folder, err) < 0 ||
        kt_path(archive, err, "%s" ARCHIVE_SUFFIX, folder) < 0)
        return -1;
    return answer_file(request, archive, "application/gzip", err);
}
