#include "replay/worker/recorded_target.h"

#include <inttypes.h>

#include "common/util/log.h"
#include "replay/code/cache.h"

int kt_recording_supervisor_open(struct kt_recording_supervisor *out, const char *path,
                                 enum kt_output output, bool follows_accesses, struct kt_error *err)
{
    *out = (struct kt_recording_supervisor){ 0 };
    if (kt_target_groups(path, &out->groups, err) < 0)
        return -1;
    struct kt_supervisor_setup setup = { .group = out->groups.items,
                                         .cases = &(size_t){ 0 },
                                         .case_count = 1,
                                         .follows_accesses = follows_accesses,
                                         .worker.output = output };
    return kt_supervisor_open(&setup, &out->supervisor, err);
}

void kt_recording_supervisor_close(struct kt_recording_supervisor *s)
{
    kt_supervisor_close(s->supervisor);
    kt_groups_free(&s->groups);
    *s = (struct kt_recording_supervisor){ 0 };
}

/* The key is the same for a manifest and for its packed copy. */
static int key_of(const char *path, struct kt_digest *key, struct kt_error *err)
{
    struct kt_capture_file *file;
    if (kt_capture_file_open(path, &file, err) < 0)
        return -1;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    *key = kt_hash_wide(KT_VERSION, sizeof(KT_VERSION));
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++) {
        struct kt_any_array rows = kt_section_rows(capture, s);
        struct kt_digest pair[] = { *key, kt_hash_wide(rows.items, rows.count * s->layout->size) };
        *key = kt_hash_wide(pair, sizeof(pair));
    }
    kt_capture_file_close(file);
    return 0;
}

static int cut_out(const struct kt_recorded_target *found, char path[PATH_MAX],
                   struct kt_error *err)
{
    struct kt_recording_supervisor s;
    struct kt_digest key;
    bool exists;
    if (key_of(found->path, &key, err) < 0 ||
        kt_cache_find_cut(key, found->id, path, &exists, err) < 0)
        return -1;
    if (exists)
        return 0;
    int status = kt_recording_supervisor_open(&s, found->path, KT_OUTPUT_TO_LOG, false, err);
    if (status == 0)
        status = kt_supervisor_cut(s.supervisor, 0, found->operation, path, err);
    kt_recording_supervisor_close(&s);
    if (status == 0)
        kt_log("cut launch %" PRIu64 " out of the recording; its memory is from a replay",
               found->id);
    return status;
}

int kt_target_cut_out(const char *target, struct kt_target_text *resolved, struct kt_error *err)
{
    struct kt_recorded_target found;
    snprintf(resolved->text, sizeof(resolved->text), "%s", target);
    if (kt_target_find_recorded(target, &found, err) < 0)
        return -1;
    if (found.is_captured || !found.has_recording)
        return 0;
    if (found.operation == KT_NEVER)
        return kt_fail(
            err, "'%s' names no launch that was recorded; 'ktrace show' tells which were", target);
    if (cut_out(&found, resolved->text, err) < 0)
        return kt_error_wrap(err, "cannot cut launch %" PRIu64 " out of the recording", found.id);
    return 0;
}

int kt_target_groups_cutting(const char *target, struct kt_groups *groups, struct kt_error *err)
{
    struct kt_target_text resolved;
    if (kt_target_cut_out(target, &resolved, err) < 0)
        return -1;
    return kt_target_groups(resolved.text, groups, err);
}
