/* A replay's verdict, in words. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/util/utf8.h"
#include "replay/engine/replay.h"

static const struct {
    const char *name;
    enum kt_exit exit_code;
} verdicts[] = {
    [KT_VERDICT_SAME] = { "same", KT_EXIT_OK },
    [KT_VERDICT_CLOSE] = { "close", KT_EXIT_OK },
    [KT_VERDICT_DIFFERS] = { "differs", KT_EXIT_DIFFERENT },
    [KT_VERDICT_FAULT] = { "fault", KT_EXIT_DIFFERENT },
    [KT_VERDICT_UNCHECKED] = { "unchecked", KT_EXIT_UNAVAILABLE },
};

const char *kt_verdict_name(enum kt_verdict verdict)
{
    return verdicts[verdict].name;
}

enum kt_exit kt_verdict_exit_code(enum kt_verdict verdict)
{
    return verdicts[verdict].exit_code;
}

static void print_difference(FILE *out, const struct kt_region *region,
                             const struct kt_difference *d)
{
    char name[128] = "";
    if (region->label || region->variable)
        snprintf(name, sizeof(name), " (%.120s)", region->label ? region->label : region->variable);
    struct kt_value_text expected = kt_value_text(d->type, d->expected);
    struct kt_value_text got = kt_value_text(d->type, d->got);
    fprintf(out,
            "  buffer %zu%s: %" PRIu64 " %s, first at offset %" PRIu64 " (%s element %" PRIu64
            "): the application wrote %s, the replay %s%s\n",
            d->region, kt_sanitize(name), d->bytes,
            kt_plural(d->bytes, "byte differs", "bytes differ"), d->offset, kt_type_name(d->type),
            d->offset / kt_type_size(d->type), expected.text, got.text,
            strcmp(expected.text, got.text) ? "" : " with other bits");
}

static void print_experiments(FILE *out, const struct kt_replay *replay,
                              const struct kt_report *report)
{
    const struct kt_difference *d = &report->largest;
    const struct kt_timing *time = &report->time, *recorded = &report->recorded_time;
    if (d->bytes)
        fprintf(out,
                "  the largest error is %.3g, in buffer %zu at %s element %" PRIu64
                ": the application wrote %s, the replay %s\n",
                report->largest_error, d->region, kt_type_name(d->type),
                d->offset / kt_type_size(d->type), kt_value_text(d->type, d->expected).text,
                kt_value_text(d->type, d->got).text);
    if (replay->tolerant && report->differing_regions &&
        !kt_type_is_float(report->differences[0].type))
        fputs("  a tolerance holds only for floats; --as tells which memory is of what type\n",
              out);
    if (replay->repeat)
        fprintf(out, "  %" PRIu64 " %s gave %" PRIu64 " distinct %s\n", report->runs,
                kt_plural(report->runs, "run", "runs"), report->distinct_outputs,
                kt_plural(report->distinct_outputs, "output", "outputs"));
    if (time->samples)
        fprintf(out,
                "  time: %.2f us (the median of %u, with %s L2; half lie between %.2f and %.2f)\n",
                time->median, time->samples, replay->warm ? "a warm" : "a flushed", time->lower,
                time->upper);
    if (recorded->samples)
        fprintf(out, "  that is %.2fx the recorded launch's %.2f us (half between %.2f and %.2f)\n",
                time->median / recorded->median, recorded->median, recorded->lower,
                recorded->upper);
}

void kt_report_print(const struct kt_replay *replay, const struct kt_report *report)
{
    char reason[sizeof(report->reason)];
    kt_sanitize(memcpy(reason, report->reason, sizeof(reason)));
    if (report->verdict == KT_VERDICT_SAME && !reason[0])
        printf("same: all %s of memory match bit for bit; the launch changed %" PRIu64 " %s\n",
               kt_size_text(report->compared_bytes).text, replay->changed_bytes,
               kt_plural(replay->changed_bytes, "byte", "bytes"));
    else
        printf("%s: %s\n", kt_verdict_name(report->verdict), reason);
    kt_report_print_details(stdout, replay, report);
}

void kt_report_print_details(FILE *out, const struct kt_replay *replay,
                             const struct kt_report *report)
{
    size_t shown = kt_report_differences(report);
    for (size_t i = 0; i < shown; i++)
        print_difference(out, &replay->regions[report->differences[i].region],
                         &report->differences[i]);
    if (shown < report->differing_regions)
        fprintf(out, "  and %zu more buffers\n", report->differing_regions - shown);
    print_experiments(out, replay, report);
    if (replay->dropped_bytes && (report->differing_bytes || report->error) &&
        kt_replay_is_altered(replay))
        fprintf(out, "  %s that the recorded code did not need was dropped, and holds poison\n",
                kt_size_text(replay->dropped_bytes).text);
    if (report->moved_regions)
        fprintf(out, "  %zu %s moved, and %" PRIu64 " %s patched\n", report->moved_regions,
                kt_plural(report->moved_regions, "buffer was", "buffers were"), report->patches,
                kt_plural(report->patches, "pointer", "pointers"));
}

size_t kt_report_differences(const struct kt_report *report)
{
    return report->differing_regions <= KT_DIFFERENCES_KEPT ? report->differing_regions
                                                            : KT_DIFFERENCES_KEPT - 1;
}
