#include "replay/generate/files.h"

#include <stdlib.h>

#include "common/util/embedded.h"
#include "replay/generate/slots.h"

#define TEMPLATES "replay/templates/"

/* The templates, and the sources that a project shares with ktrace, by their paths in its tree. */
extern const struct kt_embedded kt_project_files[], kt_cjson_files[], kt_triton_files[];

/* By name, because a project that is generated again may hold sources from an earlier ktrace. */
static void fill_support(FILE *out, const struct kt_project_plan *plan)
{
    (void)plan;
    for (const struct kt_embedded *file = kt_project_files; file->name; file++)
        if (kt_ends_with(file->name, ".c"))
            fprintf(out, " ktrace/%s", basename(file->name));
}

static const struct slot {
    const char *name;
    kt_slot *fill;
} slots[] = {
    { "@SIGNATURE@", kt_fill_signature },
    { "@ORIGIN@", kt_fill_origin },
    { "@UNIT@", kt_fill_unit },
    { "@WHY_BY_NAME@", kt_fill_why_by_name },
    { "@INCLUDED@", kt_fill_included },
    { "@ARGUMENTS@", kt_fill_arguments },
    { "@NAMES@", kt_fill_names },
    { "@LAUNCH@", kt_fill_launch },
    { "@TRITON_TEXT@", kt_fill_triton_text },
    { "@TRITON_SETTINGS@", kt_fill_triton_settings },
    { "@BUFFERS@", kt_fill_buffers },
    { "@TABLES@", kt_fill_tables },
    { "@SETTINGS@", kt_fill_settings },
    { "@SUPPORT@", fill_support },
    { "@CAPABILITY@", kt_fill_capability },
    { "@ARCH@", kt_fill_arch },
    { "@LINES@", kt_fill_lines },
    { "@FATBIN@", kt_fill_fatbin },
    { "@DEBUG_COMMAND@", kt_fill_debug_command },
    { "@MAKE_FLAGS@", kt_fill_make_flags },
    { "@MAKE_FILES@", kt_fill_make_files },
    { "@MAKE_NEEDS@", kt_fill_make_needs },
    { "@CMAKE_FLAGS@", kt_fill_cmake_flags },
    { "@CMAKE_FILES@", kt_fill_cmake_files },
    { "@CMAKE_DEBUG_NEEDS@", kt_fill_cmake_debug_needs },
};

struct content {
    const struct kt_project_plan *project;
    const char *text;
};

/* Consumes the conditions at the start of a template's line, and returns whether the line is
 * wanted. A line marked @?name@ is written only if that condition holds, and one marked @!name@
 * only if it does not. */
static bool take_conditions(const struct kt_project_plan *project, const char **line)
{
    const struct {
        const char *name;
        bool holds;
    } conditions[] = {
        { "recorded@", project->mode == KT_PROJECT_RECORDED },
        { "module@", project->mode == KT_PROJECT_MODULE },
        { "linked@", project->mode == KT_PROJECT_LINKED },
        { "triton@", project->has_triton_source },
        { "tensors@", project->plan.replay.tensor_count > 0 },
        { "whole@", !project->cut.count },
        { "separate@", project->unit.flags.separate },
    };
    bool wanted = true;
    for (; kt_starts_with(*line, "@?") || kt_starts_with(*line, "@!");
         *line = strchr(*line + 1, '@') + 1)
        for (size_t i = 0; i < KT_COUNT(conditions); i++)
            if (kt_starts_with(*line + 2, conditions[i].name))
                wanted &= conditions[i].holds == ((*line)[1] == '?');
    return wanted;
}

static int write_template(FILE *out, const void *what, struct kt_error *err)
{
    const struct content *content = what;
    for (const char *at = content->text, *end; *at; at = end) {
        end = strchr(at, '\n') + 1;
        for (at = take_conditions(content->project, &at) ? at : end; at < end;) {
            const struct slot *slot = slots;
            /* Only an @ before a capital letter starts a slot, because make uses @ too. */
            if (at[0] != '@' || at[1] < 'A' || at[1] > 'Z') {
                fputc(*at++, out);
                continue;
            }
            while (slot < slots + KT_COUNT(slots) && !kt_starts_with(at, slot->name))
                slot++;
            if (slot == slots + KT_COUNT(slots))
                return kt_fail_unavailable(err, "the template has an unknown slot at '%.20s'", at);
            slot->fill(out, content->project);
            at += strlen(slot->name);
        }
    }
    return 0;
}

/* ktrace's own sources go into one folder, and their #include lines are rewritten to base names.
 * The project then needs no -I, which could hide one of the user's headers. */
static int write_flattened(FILE *out, const void *what, struct kt_error *err)
{
    (void)err;
    for (const char *at = ((const struct content *)what)->text, *end; *at; at = end) {
        end = at + strcspn(at, "\n");
        const char *slash = memrchr(at, '/', (size_t)(end - at));
        if (slash && (kt_starts_with(at, "#include \"") || kt_starts_with(at, "#include <cjson/")))
            fprintf(out, "#include \"%.*s\"\n", (int)(end - slash - 2), slash + 1);
        else
            fprintf(out, "%.*s\n", (int)(end - at), at);
        end += *end != '\0';
    }
    return 0;
}

int kt_write_in(const char *folder, const char *name, kt_file_writer *write, const void *what,
                struct kt_error *err)
{
    char path[PATH_MAX], parent[PATH_MAX];
    if (kt_path(path, err, "%s/%s", folder, name) < 0 ||
        kt_path(parent, err, "%.*s", (int)(strrchr(path, '/') - path), path) < 0 ||
        kt_make_folder(parent, err) < 0)
        return -1;
    return kt_write_file(path, write, what, err);
}

static const struct kt_embedded *const embedded_lists[] = { kt_project_files, kt_cjson_files,
                                                            kt_triton_files };

static bool is_template(const struct kt_embedded *file)
{
    return kt_starts_with(file->name, TEMPLATES) && kt_ends_with(file->name, ".in");
}

/* Only a Triton kernel's project has Python, and it has no CMakeLists.txt. */
static bool suits_language(const struct kt_project_plan *project, const char *name)
{
    if (!kt_ends_with(name, ".py"))
        return !project->has_triton_source || strcmp(name, "CMakeLists.txt") != 0;
    return project->has_triton_source &&
           (!strchr(name, '/') || kt_starts_with(name, "ktrace/triton_"));
}

/* Gives an embedded file's name in the project. Returns false if this project does not need it. */
static bool name_in_project(const struct kt_project_plan *project, const struct kt_embedded *file,
                            char name[PATH_MAX])
{
    const char *base = basename(file->name);
    if (is_template(file))
        snprintf(name, PATH_MAX, "%.*s", (int)(strlen(base) - strlen(".in")), base);
    else
        snprintf(name, PATH_MAX, "ktrace/%s", base);
    return suits_language(project, name) &&
           (!kt_ends_with(file->name, KT_CJSON_LIBRARY) || project->inputs.count);
}

static int write_embedded(const struct kt_project_plan *project, const struct kt_embedded *file,
                          const char *folder, struct kt_error *err)
{
    char name[PATH_MAX];
    if (!name_in_project(project, file, name))
        return 0;
    if (kt_ends_with(name, KT_CJSON_LIBRARY))
        return kt_write_in(folder, name, kt_write_bytes,
                           &(struct kt_bytes){ file->bytes, file->size }, err);
    return kt_write_in(folder, name, is_template(file) ? write_template : write_flattened,
                       &(struct content){ project, (const char *)file->bytes }, err);
}

int kt_project_plan_mark_folder(const struct kt_project_plan *project, const char *folder,
                                struct kt_error *err)
{
    char name[PATH_MAX];
    for (const struct kt_embedded *file = kt_project_files; file->name; file++)
        if (name_in_project(project, file, name) && strcmp(name, KT_PROJECT_MARKER) == 0)
            return write_embedded(project, file, folder, err);
    return 0;
}

int kt_project_plan_list_files(const struct kt_project_plan *project, struct kt_strlist *names)
{
    char name[PATH_MAX];
    for (size_t i = 0; i < KT_COUNT(embedded_lists); i++)
        for (const struct kt_embedded *file = embedded_lists[i]; file->name; file++)
            if (name_in_project(project, file, name) && kt_paths_add(names, name) < 0)
                return -1;
    KT_EACH (file, project->unit.files)
        if (project->mode != KT_PROJECT_RECORDED &&
            kt_paths_add(names, kt_unit_project_path(&project->unit, *file).path) < 0)
            return -1;
    return 0;
}

static int write_source(const struct kt_project_plan *project, size_t index, const char *folder,
                        struct kt_error *err)
{
    const char *path = project->unit.files.items[index],
               *cut = project->cut.count ? project->cut.texts[index] : NULL;
    char *whole = NULL;
    size_t size = cut ? strlen(cut) : 0;
    int status =
        !cut && kt_read_file(project->unit.originals.items[index], KT_SOURCE_LIMIT, &whole, &size,
                             err) < 0
            ? -1
            : kt_write_in(folder, kt_unit_project_path(&project->unit, path).path, kt_write_bytes,
                          &(struct kt_bytes){ cut ? cut : whole, size }, err);
    free(whole);
    return status;
}

int kt_project_plan_write(const struct kt_project_plan *project, const char *folder,
                          struct kt_error *err)
{
    for (size_t i = 0; i < KT_COUNT(embedded_lists); i++)
        for (const struct kt_embedded *file = embedded_lists[i]; file->name; file++)
            if (write_embedded(project, file, folder, err) < 0)
                return -1;
    for (size_t i = 0; project->mode != KT_PROJECT_RECORDED && i < project->unit.files.count; i++)
        if (write_source(project, i, folder, err) < 0)
            return -1;
    /* An include folder must exist even if no file was copied into it, because a path such as
     * "../config.h" may lead through it. */
    KT_EACH (word, project->unit.flags.words) {
        if (project->mode == KT_PROJECT_RECORDED || !kt_starts_with(*word, KT_INCLUDE_FLAG))
            continue;
        struct kt_pathname resolved = kt_unit_project_path(&project->unit, kt_flag_path(*word));
        if (resolved.path[0] != '/' &&
            kt_make_folder(kt_path_absolute(folder, resolved.path).path, err) < 0)
            return -1;
    }
    return 0;
}
