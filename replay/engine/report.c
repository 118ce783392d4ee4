#include "replay/engine/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "common/util/utf8.h"

static const struct {
    const char *name;
    enum kt_exit exit_code;
} verdicts[] = {
    [KT_VERDICT_SAME] = { "same", KT_EXIT_OK },
    [KT_VERDICT_CLOSE] = { "close", KT_EXIT_OK },
    [KT_VERDICT_DIFFERS] = { "differs", KT_EXIT_DIFFERENT },
    [KT_VERDICT_FAULT] = { "fault", KT_EXIT_DIFFERENT },
    [KT_VERDICT_HANG] = { "hang", KT_EXIT_DIFFERENT },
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

size_t kt_comparison_shown(const struct kt_comparison *comparison)
{
    /* Past the limit, each further region takes over the last slot. */
    return comparison->differing_regions <= KT_DIFFERENCES_KEPT ? comparison->differing_regions
                                                                : KT_DIFFERENCES_KEPT - 1;
}

void kt_report_conclude(struct kt_report *report, enum kt_verdict verdict, enum kt_cause cause,
                        const char *format, ...)
{
    char reason[sizeof(report->reason)]; /* an argument may be the earlier reason */
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof(reason), format, args);
    va_end(args);
    snprintf(report->reason, sizeof(report->reason), "%s", reason);
    report->verdict = verdict;
    report->cause = cause;
}

static const char *author_of(const struct kt_report *report)
{
    return report->challenge.has_oracle ? "the recorded code" : "the application";
}

static void write_difference(FILE *out, const struct kt_report *report, size_t index)
{
    const char *region_name = report->region_names[index];
    const struct kt_difference *d = &report->memory.differences[index];
    const struct kt_tensor_place *place = &report->places[index];
    char name[128] = "";
    if (region_name[0])
        snprintf(name, sizeof(name), " (%.120s)", region_name);
    struct kt_value_text expected = kt_value_text(d->type, d->expected);
    struct kt_value_text got = kt_value_text(d->type, d->got);
    fprintf(out, "  buffer %zu%s: %" PRIu64 " %s, first ", d->region, kt_sanitize(name), d->bytes,
            kt_plural(d->bytes, "byte differs", "bytes differ"));
    if (place->relation)
        fprintf(out, "%s (%s at offset %" PRIu64 ")", kt_tensor_place_text(place).text,
                kt_type_name(d->type), d->offset);
    else
        fprintf(out, "at offset %" PRIu64 " (%s element %" PRIu64 ")", d->offset,
                kt_type_name(d->type), d->offset / kt_type_size(d->type));
    fprintf(out, ": %s wrote %s, the replay %s%s\n", author_of(report), expected.text, got.text,
            strcmp(expected.text, got.text) ? "" : " with other bits");
}

static void write_largest(FILE *out, const struct kt_report *report)
{
    const struct kt_difference *largest = &report->memory.largest;
    fprintf(out, "  the largest error%s is %.3g, ",
            report->largest_is_recorded ? " of the recorded code" : "",
            report->memory.largest_error);
    if (report->largest_place.relation == KT_RELATION_ELEMENT)
        fputs(kt_tensor_place_text(&report->largest_place).text, out);
    else
        fprintf(out, "in buffer %zu at %s element %" PRIu64, largest->region,
                kt_type_name(largest->type), largest->offset / kt_type_size(largest->type));
    fprintf(out, ": %s wrote %s, the replay %s\n", author_of(report),
            kt_value_text(largest->type, largest->expected).text,
            kt_value_text(largest->type, largest->got).text);
}

static void write_tensors(FILE *out, const struct kt_comparison *memory)
{
    uint64_t listed = 0, outside = memory->differing_bytes - memory->bytes_in_tensors;
    const char *lead = "  the bytes that differ: ";
    for (const struct kt_differing_tensor *t = memory->tensors;
         t < memory->tensors + KT_TENSORS_KEPT && t->bytes; t++) {
        fprintf(out, "%s%" PRIu64 " in %s", lead, t->bytes, t->name);
        listed += t->bytes;
        lead = ", ";
    }
    if (listed < memory->bytes_in_tensors)
        fprintf(out, ", %" PRIu64 " in further tensors", memory->bytes_in_tensors - listed);
    if (outside)
        fprintf(out, "%s%" PRIu64 " outside all of its tensors", lead, outside);
    fputc('\n', out);
}

static void write_challenge(FILE *out, const struct kt_challenge_report *challenge)
{
    if (challenge->poisoned_bytes)
        fprintf(out, "  it also ran with poison in the %s that the recorded code only writes\n",
                kt_size_text(challenge->poisoned_bytes).text);
    if (challenge->no_poison[0])
        fprintf(out,
                "  its outputs were not poisoned, so they may have held the answer already: %s\n",
                challenge->no_poison);
    if (challenge->perturbed_bytes)
        fprintf(out, "  it also ran with %s of its float inputs perturbed\n",
                kt_size_text(challenge->perturbed_bytes).text);
    else if (challenge->was_asked_to_perturb)
        fputs("  nothing was perturbed, because it reads no memory that is known to hold floats; "
              "--as tells types\n",
              out);
}

static void write_memory(FILE *out, const struct kt_report *report)
{
    const struct kt_comparison *memory = &report->memory;
    size_t shown = kt_comparison_shown(memory);
    for (size_t i = 0; i < shown; i++)
        write_difference(out, report, i);
    if (shown < memory->differing_regions)
        fprintf(out, "  and %zu more buffers\n", memory->differing_regions - shown);
    if (shown && report->knows_tensors)
        write_tensors(out, memory);
    if (memory->largest.bytes)
        write_largest(out, report);
    if (report->tolerant && shown && !kt_type_is_float(memory->differences[0].type))
        fprintf(out, "  a tolerance holds only for floats%s\n",
                report->places[0].relation == KT_RELATION_ELEMENT
                    ? ""
                    : "; --as tells which memory is of what type");
}

static void write_times(FILE *out, const struct kt_report *report)
{
    const struct kt_timing *time = &report->time, *recorded = &report->recorded_time;
    bool is_recording = report->recording.operations > 0;
    const char *cache = report->warm ? "with a warm L2" : "with a flushed L2";
    if (time->samples)
        fprintf(out, "  time: %.2f us (the median of %u, %s; half lie between %.2f and %.2f)\n",
                time->median, time->samples, is_recording ? "as one graph" : cache, time->lower,
                time->upper);
    if (recorded->samples)
        fprintf(out, "  that is %.2fx the recorded %s's %.2f us (half between %.2f and %.2f)\n",
                time->median / recorded->median, is_recording ? "code" : "launch", recorded->median,
                recorded->lower, recorded->upper);
}

void kt_report_write_details(FILE *out, const struct kt_report *report)
{
    write_memory(out, report);
    write_challenge(out, &report->challenge);
    if (report->repeated)
        fprintf(out, "  %" PRIu64 " %s gave %" PRIu64 " distinct %s\n", report->runs,
                kt_plural(report->runs, "run", "runs"), report->distinct_outputs,
                kt_plural(report->distinct_outputs, "output", "outputs"));
    write_times(out, report);
    if (report->poisoned_bytes && (report->memory.differing_bytes || report->error))
        fprintf(out, "  %s that the recorded code did not need was dropped, and holds poison\n",
                kt_size_text(report->poisoned_bytes).text);
    if (report->moved_regions)
        fprintf(out, "  %zu %s moved, and %" PRIu64 " %s patched\n", report->moved_regions,
                kt_plural(report->moved_regions, "buffer was", "buffers were"), report->patches,
                kt_plural(report->patches, "pointer", "pointers"));
}

void kt_report_write(FILE *out, const struct kt_report *report, uint64_t changed_bytes)
{
    char reason[sizeof(report->reason)];
    kt_sanitize(memcpy(reason, report->reason, sizeof(reason)));
    if (report->verdict == KT_VERDICT_SAME && !reason[0])
        fprintf(out,
                "same: all %s of memory match bit for bit; the launch changed %" PRIu64 " %s\n",
                kt_size_text(report->memory.compared_bytes).text, changed_bytes,
                kt_plural(changed_bytes, "byte", "bytes"));
    else
        fprintf(out, "%s: %s\n", kt_verdict_name(report->verdict), reason);
    kt_report_write_details(out, report);
}
