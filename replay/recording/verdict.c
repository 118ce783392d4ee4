#include "replay/recording/verdict.h"

#include <inttypes.h>
#include <stdlib.h>

#include "replay/recording/examine.h"
#include "replay/recording/graph_timing.h"

#define DIFFERS "the replay did not end as the application did"
#define LAUNCHES_SEARCHED 2000 /* for one that tells the type of a differing element */

struct judge {
    struct kt_player *player;
    const struct kt_replay *replay;
    const struct kt_judge_options *options;
    struct kt_swaps swaps;
    struct kt_examination examination; /* empty unless the launches were examined */
    bool *left_out;                    /* for each chunk of each buffer in turn */
    bool compared_changes;             /* some of what the application wrote was compared */
    struct kt_report *report;
    struct kt_error *err;
};

static int play(struct judge *j)
{
    struct kt_player *p = j->player;
    if (kt_player_rewind(p, j->err) < 0)
        return -1;
    j->report->runs++;
    for (size_t i = 0; i < p->capture->operations.count && !p->error; i++)
        if (kt_player_enter(p, i, j->err) < 0 || kt_swaps_run(&j->swaps, p, i, j->err) < 0)
            return -1;
    return 0;
}

static void count_downloads(struct judge *j)
{
    const struct kt_capture *capture = j->player->capture;
    const bool *dependent = j->examination.dependent_operations;
    struct kt_recording_report *r = &j->report->recording;
    r->compared_downloads = r->differing_downloads = r->first_differing_download = 0;
    for (size_t i = 0; i < capture->operations.count; i++) {
        const struct kt_operation_row *row = &capture->operations.items[i];
        if (row->kind != KT_OPERATION_DOWNLOAD || row->blob < 0)
            continue;
        if (dependent && dependent[i]) {
            r->left_out_bytes += capture->blobs.items[row->blob].size;
            continue;
        }
        r->compared_downloads++;
        if (j->player->download_differs[i] && !r->differing_downloads++)
            r->first_differing_download = (uint32_t)i + 1;
    }
    j->compared_changes |= r->compared_downloads > 0;
}

/* With `excuses`, it leaves out what depends on a varying launch, and what the host can write. */
static uint64_t choose_chunks(struct judge *j, bool excuses)
{
    const struct kt_player *p = j->player;
    const bool *dependent = j->examination.dependent_chunks;
    uint64_t compared = 0;
    kt_player_mark_unknown(p, j->left_out);
    for (size_t b = 0; b < p->capture->buffers.count; b++) {
        struct kt_blob before = kt_capture_memory(p->capture, b, KT_BEFORE);
        struct kt_blob after = kt_capture_memory(p->capture, b, KT_AFTER);
        bool is_shared = kt_memory_is_shared(p->capture->buffers.items[b].memory);
        for (size_t i = 0, chunk = p->first_chunks[b]; i < kt_chunk_count(before.size);
             i++, chunk++) {
            uint64_t length = kt_chunk_length(before.size, i);
            if (j->left_out[chunk]) {
                j->report->recording.freed_bytes += j->replay->no_output ? 0 : length;
                continue;
            }
            j->left_out[chunk] = excuses && (is_shared || (dependent && dependent[chunk]));
            *(j->left_out[chunk] ? &j->report->recording.left_out_bytes : &compared) += length;
            j->compared_changes |=
                !j->left_out[chunk] && !kt_digest_equal(before.digests[i], after.digests[i]);
        }
    }
    return compared;
}

/* Each difference gets its type from the last launch that has a tensor there. */
static size_t find_types(struct judge *j, struct kt_view views[KT_DIFFERENCES_KEPT])
{
    const struct kt_player *p = j->player;
    size_t count = 0;
    for (size_t n = 0; n < kt_comparison_shown(&j->report->memory); n++) {
        const struct kt_difference *d = &j->report->memory.differences[n];
        const char *variable = j->replay->regions[d->region].variable;
        enum kt_type type = KT_U8;
        bool found = false;
        snprintf(j->report->region_names[n], sizeof(j->report->region_names[n]), "%s",
                 variable ? variable : "");
        for (size_t i = p->capture->operations.count, tries = 0;
             !found && i-- > p->index->lives[d->region].first && tries < LAUNCHES_SEARCHED;)
            if (p->capture->operations.items[i].kind == KT_OPERATION_LAUNCH && ++tries)
                found = kt_examine_place(p, i, d->region, d->offset, &type,
                                         &(struct kt_tensor_place){ 0 });
        if (found)
            views[count++] =
                (struct kt_view){ d->region, kt_round_down(d->offset, kt_type_size(type)), 1,
                                  type };
    }
    return count;
}

static int compare(struct judge *j, bool excuses, bool *differs)
{
    struct kt_report *report = j->report;
    struct kt_view views[KT_DIFFERENCES_KEPT];
    struct kt_compare_options options = { .left_out = j->left_out,
                                          .views = views,
                                          .first_only = !excuses };
    memset(j->left_out, 0, j->player->first_chunks[j->replay->region_count]);
    report->recording.left_out_bytes = report->recording.freed_bytes = 0;
    j->compared_changes = false;
    count_downloads(j);
    uint64_t compared = choose_chunks(j, excuses);
    if (!j->replay->no_output &&
        (kt_session_compare(j->player->session, &options, &report->memory, j->err) < 0 ||
         (excuses && (options.view_count = find_types(j, views)) &&
          kt_session_compare(j->player->session, &options, &report->memory, j->err) < 0)))
        return -1;
    report->memory.compared_bytes = compared;
    *differs = report->memory.differing_bytes || report->recording.differing_downloads;
    return 0;
}

static void conclude_failure(struct judge *j, bool is_other_code)
{
    const struct kt_player *p = j->player;
    const struct kt_operation_row *row = &p->capture->operations.items[p->failed];
    struct kt_report *report = j->report;
    const char *name = kt_driver_error_name((CUresult)p->error);
    const char *excuse =
        j->replay->inconclusive_reason ? j->replay->inconclusive_reason : j->replay->fault_excuse;
    char what[64];
    snprintf(what, sizeof(what), "%slaunch %" PRIu64,
             row->kind == KT_OPERATION_LAUNCH ? "" : "a copy or memset after ", row->id);
    report->error = p->error;
    report->recording.failed = (uint32_t)p->failed + 1;
    report->memory = (struct kt_comparison){ 0 };
    if (is_other_code && j->examination.lost_variable)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "%s fails, but the code has no variable '%.150s', which the application "
                           "had set",
                           what, j->examination.lost_variable);
    else if (p->error == CUDA_ERROR_NOT_READY && is_other_code)
        kt_report_conclude(report, KT_VERDICT_HANG, KT_CAUSE_HANG,
                           "%s had not ended when the wait ran out, and with the recorded code it "
                           "ends within it",
                           what);
    else if (p->error == CUDA_ERROR_NOT_READY)
        kt_report_conclude(
            report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
            "%s had not ended when the wait ran out; it may wait for the host or for "
            "a later launch, and a replay runs them in turn",
            what);
    else if (is_other_code)
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                           "%s fails with %s, which the recorded code does not", what, name);
    else if (j->swaps.launches && j->replay->error)
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                           "with the new code, %s fails with %s. The application faulted too; a "
                           "replay of the recorded code tells where",
                           what, name);
    else if (p->error == j->replay->error)
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_NONE,
                           "%s fails with %s, which the application had too", what, name);
    else if (j->replay->no_output)
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT, "%s fails with %s", what,
                           name);
    else if (excuse)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "only the replay fails, at %s with %s, but %s", what, name, excuse);
    else
        kt_report_conclude(
            report, j->swaps.launches ? KT_VERDICT_UNCHECKED : KT_VERDICT_FAULT,
            j->swaps.launches ? KT_CAUSE_UNCHECKED : KT_CAUSE_FAULT,
            "the recorded code of %s fails with %s, which the application did not "
            "have; it may use memory that no pointer led to (record with --memory all)",
            what, name);
}

/* Returns why the recording lacks some of the work that was selected, or NULL. */
static const char *why_partial(const struct kt_capture *capture)
{
    KT_EACH (gap, capture->gaps)
        if (kt_starts_with(gap->text, KT_GAP_TEXT_PARTIAL))
            return gap->text;
    return NULL;
}

static void conclude_match(struct judge *j)
{
    struct kt_report *report = j->report;
    const char *partial = why_partial(j->player->capture);
    if (j->replay->no_output)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "it ran as far as it goes, but %s", j->replay->no_output);
    else if (j->examination.unjudged_launches)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_VARIES,
                           "%" PRIu64
                           " of the launches that ran the new code give varying results with the "
                           "recorded code too; test one of them by itself, with a tolerance",
                           j->examination.unjudged_launches);
    else if (!j->compared_changes && report->recording.left_out_bytes)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED,
                           report->recording.varying_count ? KT_CAUSE_VARIES : KT_CAUSE_UNCHECKED,
                           "all that the application wrote %s",
                           report->recording.varying_count
                               ? "depends on launches that vary by themselves"
                               : "is in memory that the host can write at any time");
    else if (partial)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "what the recording holds matches, but %s", partial);
    else if (!j->compared_changes)
        kt_report_conclude(report, KT_VERDICT_SAME, KT_CAUSE_CHANGED_NOTHING,
                           "the recording changed nothing, so this proves little");
    else
        kt_report_conclude(report, KT_VERDICT_SAME, KT_CAUSE_NONE, "%s", "");
}

static void conclude_first_difference(struct judge *j, bool end_differs)
{
    struct kt_report *report = j->report;
    uint64_t id = j->player->capture->operations.items[report->recording.first_difference - 1].id;
    const char *effect = "the end result is not recorded";
    if (end_differs)
        effect = "the end result differs";
    else if (!j->replay->no_output)
        effect = report->recording.left_out_bytes ? "what can be compared of the end result matches"
                                                  : "the end result matches all the same";
    if (j->examination.lost_variable)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "launch %" PRIu64 " writes something else, but the code has no variable "
                           "'%.150s', which the application had set",
                           id, j->examination.lost_variable);
    else
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS,
                           "launch %" PRIu64 " is the first at which the new code writes something "
                           "else; %s",
                           id, effect);
}

/* For a difference that no other code is known to have caused. */
static void conclude_difference(struct judge *j)
{
    struct kt_report *report = j->report;
    if (report->recording.varying_count)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_VARIES,
                           "some launches vary by themselves, and memory differs that is not known "
                           "to depend on them");
    else if (j->replay->inconclusive_reason)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, but %s", j->replay->inconclusive_reason);
    else if (report->moved_regions)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, but buffers were moved, and data can look like a "
                           "pointer");
    else if (j->swaps.launches && j->examination.dependent_chunks)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, but at each launch the new code wrote what the "
                           "recorded code writes");
    else
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS, DIFFERS "%s",
                           j->examination.dependent_chunks
                               ? ", and none of its launches was seen to vary; look for a race "
                                 "between streams, which a replay runs in turn"
                               : "");
}

/* Undoing a launch does not give its memory back to the device's heap. */
static bool can_examine(const struct judge *j)
{
    return !j->options->once && !j->replay->uses_heap;
}

static int examine(struct judge *j)
{
    j->report->runs += 2;
    return kt_examine(&j->examination, j->player, &j->swaps, &j->report->recording, j->err);
}

static int judge(struct judge *j)
{
    const struct kt_player *p = j->player;
    bool differs = false;
    /* If the application faulted, so does the recorded code, and new code is meant to mend that. */
    bool examines_first = j->swaps.launches && can_examine(j) && !j->replay->error;
    if (examines_first && examine(j) < 0)
        return -1;
    if (p->error) {
        conclude_failure(j, j->examination.other_code_failed);
        return 0;
    }
    if (play(j) < 0 || (!p->error && compare(j, false, &differs) < 0))
        return -1;
    j->report->patches = p->session->mounted.patches;
    if (differs && !examines_first && !j->swaps.launches && can_examine(j) && examine(j) < 0)
        return -1;
    if (p->error) {
        conclude_failure(j, examines_first);
        return 0;
    }
    if (differs && compare(j, true, &differs) < 0)
        return -1;
    if (j->report->recording.first_difference)
        conclude_first_difference(j, differs);
    else if (differs)
        conclude_difference(j);
    else
        conclude_match(j);
    return 0;
}

static int measure(struct judge *j)
{
    if (j->replay->uses_heap)
        return kt_fail_unavailable(j->err,
                                   "a recording that calls malloc() on the device cannot be timed");
    if (j->swaps.launches && !j->replay->error &&
        kt_time_as_graph(j->player, &(struct kt_swaps){ 0 }, &j->report->recorded_time, j->err) < 0)
        return -1;
    return kt_time_as_graph(j->player, &j->swaps, &j->report->time, j->err);
}

static int check_options(const struct kt_judge_options *options, struct kt_error *err)
{
    if (options->compare.tolerant || options->compare.view_count || options->has_shape ||
        options->repeat || options->limits_slowdown || options->perturbs)
        return kt_fail_unavailable(err, "a recording is compared bit for bit, with its own launch "
                                        "shapes; name one launch as RUN:ID for the other options");
    return 0;
}

int kt_judge_recording(struct kt_player *player, const struct kt_judge_options *options,
                       const struct kt_recording_code *recorded, struct kt_code_file *build,
                       struct kt_report *report, struct kt_error *err)
{
    struct judge j = { .player = player,
                       .replay = kt_session_replay(player->session),
                       .options = options,
                       .left_out = calloc(player->first_chunks[player->capture->buffers.count] + 1,
                                          sizeof(bool)),
                       .report = report,
                       .err = err };
    *report = (struct kt_report){
        .verdict = KT_VERDICT_UNCHECKED,
        .cause = KT_CAUSE_UNCHECKED,
        .moved_regions = player->session->mounted.placement.moved_allocations,
        .recording.operations = player->capture->operations.count,
    };
    int status = j.left_out ? check_options(options, err) : kt_no_memory(err);
    if (status == 0 && build)
        status = kt_swaps_load(&j.swaps, player, recorded, build, &report->cause, err);
    report->recording.swapped_launches = j.swaps.launches;
    report->recording.swapped_kernels = j.swaps.kernels;
    if (status == 0)
        status = judge(&j);
    if (status == 0 && options->time && !player->error)
        status = measure(&j);
    kt_swaps_free(&j.swaps, player);
    kt_examination_free(&j.examination);
    free(j.left_out);
    return status;
}
