#include "tools/output/recording_output.h"

#include <inttypes.h>

#include "common/format/transfer.h"
#include "common/read/recording.h"
#include "tools/output/describe.h"
#include "tools/output/shell.h"
#include "tools/output/where_output.h"

#define OPERATIONS_SHOWN 40
#define VARYING_SHOWN 8
#define LABEL_LIMIT 200

static void print_kernel(const struct kt_operation *operation)
{
    struct kt_name name;
    if (kt_name_parse(&name, operation->kernel) == 0)
        kt_print_sanitized(name.label, LABEL_LIMIT);
    kt_name_free(&name);
}

/* A text that cannot be read leaves the place unknown. */
static void read_where(struct kt_stored_where *stored, const struct kt_capture *recording,
                       size_t index)
{
    struct kt_operation operation = kt_capture_operation(recording, index);
    if (kt_where_of_operation(stored, &operation, &(struct kt_error){ 0 }) < 0)
        stored->where = (struct kt_where){ 0 };
}

static uint64_t bytes_of(const struct kt_operation_row *row)
{
    if (row->kind == KT_OPERATION_ALLOC || row->kind == KT_OPERATION_FREE)
        return row->transfer.width;
    return kt_operation_is_event(row->kind) ? 0 : kt_transfer_size(&row->transfer);
}

static void print_kind(const struct kt_operation_row *row)
{
    fputs(kt_operation_names.items[row->kind], stdout);
    if (bytes_of(row))
        printf(" of %s", kt_size_text(bytes_of(row)).text);
}

void kt_operation_print(const struct kt_capture *recording, size_t index)
{
    struct kt_operation operation = kt_capture_operation(recording, index);
    struct kt_stored_where stored;
    if (operation.kind == KT_OPERATION_LAUNCH) {
        printf("launch %" PRIu64 " (", operation.id);
        print_kernel(&operation);
        putchar(')');
    } else {
        fputs("the ", stdout);
        print_kind(operation.row);
        printf(" after launch %" PRIu64, operation.id);
    }
    read_where(&stored, recording, index);
    struct kt_where_text phrase = kt_where_phrase(&stored.where);
    printf("%s%s", phrase.text[0] ? ", " : "", phrase.text);
    kt_stored_where_clear(&stored);
}

void kt_operation_where_json(struct kt_json *json, const struct kt_capture *recording, size_t index)
{
    struct kt_stored_where stored;
    read_where(&stored, recording, index);
    kt_where_json(json, &stored.where);
    kt_stored_where_clear(&stored);
}

static void add_launch(struct kt_json *json, const struct kt_capture *recording, size_t index)
{
    struct kt_operation operation = kt_capture_operation(recording, index);
    struct kt_name name;
    kt_json_number(json, "id", (int64_t)operation.id);
    kt_json_number(json, "nth", (int64_t)operation.nth);
    if (kt_name_parse(&name, operation.kernel) == 0)
        kt_describe_kernel(json, &name);
    kt_name_free(&name);
}

void kt_operation_launch_json(struct kt_json *json, const char *key,
                              const struct kt_capture *recording, size_t index)
{
    if (index >= recording->operations.count ||
        recording->operations.items[index].kind != KT_OPERATION_LAUNCH) {
        kt_json_string(json, key, NULL);
        return;
    }
    kt_json_object(json, key);
    add_launch(json, recording, index);
    kt_operation_where_json(json, recording, index);
    kt_json_end(json);
}

static void print_row(const struct kt_capture *recording, size_t index)
{
    struct kt_operation operation = kt_capture_operation(recording, index);
    struct kt_stored_where stored;
    if (operation.kind == KT_OPERATION_LAUNCH) {
        printf("  %7" PRIu64 " %6u  ", operation.id, operation.row->stream);
        print_kernel(&operation);
    } else {
        printf("  %7s %6u  ", "", operation.row->stream);
        print_kind(operation.row);
    }
    if (operation.error)
        printf(", which the driver refused with error %d", operation.error);
    read_where(&stored, recording, index);
    struct kt_where_text brief = kt_where_brief(&stored.where);
    printf("%s%s\n", brief.text[0] ? "   " : "", brief.text);
    kt_stored_where_clear(&stored);
}

static void print_totals(const struct kt_inspector *inspector)
{
    const struct kt_capture *capture = inspector->capture;
    uint64_t counts[KT_OPERATION_HOST_FUNCTION + 1] = { 0 }, memory = 0;
    KT_EACH (row, capture->operations)
        counts[row->kind]++;
    KT_EACH (buffer, capture->buffers)
        memory += buffer->size;
    printf("  %zu %s:", capture->operations.count,
           kt_plural(capture->operations.count, "operation", "operations"));
    for (size_t kind = 0; kind < KT_COUNT(counts); kind++)
        if (counts[kind])
            printf("%s %s %" PRIu64, kind ? "," : "", kt_operation_names.items[kind], counts[kind]);
    printf("\n  %zu %s of %s; ", capture->buffers.count,
           kt_plural(capture->buffers.count, "buffer", "buffers"), kt_size_text(memory).text);
    if (inspector->no_output[0])
        kt_print_sanitized(inspector->no_output, SIZE_MAX);
    else
        printf("it changed %zu", inspector->changed_buffers);
    putchar('\n');
}

static uint64_t last_launch(const struct kt_capture *recording)
{
    for (size_t i = recording->operations.count; i-- > 0;)
        if (recording->operations.items[i].kind == KT_OPERATION_LAUNCH)
            return recording->operations.items[i].id;
    return 0;
}

void kt_recording_print(const struct kt_inspector *inspector, const char *target, bool all)
{
    const struct kt_capture *capture = inspector->capture;
    size_t count = capture->operations.count, shown = all ? count : kt_min(count, OPERATIONS_SHOWN);
    uint64_t last = last_launch(capture);
    printf("a recording of launches %" PRIu64 " to %" PRIu64 " of process %d, on ",
           capture->info.id, last, capture->info.pid);
    kt_print_sanitized(capture->info.device, SIZE_MAX);
    printf(" (sm_%u)\n", capture->info.compute_capability);
    print_totals(inspector);
    printf("\n  %7s %6s  OPERATION\n", "ID", "STREAM");
    for (size_t i = 0; i < shown; i++)
        print_row(capture, i);
    if (shown < count)
        printf("  and %zu more, which --all lists\n", count - shown);
    fputs("\none launch and its memory: ktrace show ", stdout);
    kt_print_sanitized(kt_shell_word(kt_launch_target(target, NULL, last).text).text, SIZE_MAX);
    putchar('\n');
}

static void add_operation(struct kt_json *json, const struct kt_capture *recording, size_t index)
{
    const struct kt_operation_row *row = &recording->operations.items[index];
    kt_json_object(json, NULL);
    kt_json_string(json, "kind", kt_operation_names.items[row->kind]);
    kt_json_number(json, "stream", row->stream);
    kt_json_number(json, "status", row->status);
    if (row->kind == KT_OPERATION_LAUNCH) {
        add_launch(json, recording, index);
    } else {
        kt_json_number(json, "after_launch", (int64_t)row->id);
        kt_json_address(json, "address", row->transfer.address);
        kt_json_address(json, "source", row->transfer.source);
        kt_json_number(json, "bytes", (int64_t)bytes_of(row));
    }
    kt_operation_where_json(json, recording, index);
    kt_json_end(json);
}

void kt_recording_json(struct kt_json *json, const struct kt_inspector *inspector)
{
    const struct kt_capture *capture = inspector->capture;
    kt_json_object(json, NULL);
    kt_json_path(json, "recording", kt_capture_file_path(inspector->file));
    kt_json_number(json, "first_launch", (int64_t)capture->info.id);
    kt_json_number(json, "last_launch", (int64_t)last_launch(capture));
    kt_json_fields(json, &kt_capture_info_layout, &capture->info,
                   " id nth cubin_size grid block shared_bytes graph_node chunk_size ");
    kt_json_rows(json, "gaps", &kt_gap_layout, capture->gaps.items, capture->gaps.count);
    kt_json_array(json, "buffers");
    for (size_t i = 0; i < capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &capture->buffers.items[i];
        kt_json_object(json, NULL);
        kt_json_fields(json, &kt_buffer_layout, buffer,
                       " before after name points_to_variables from from_offset reason ");
        kt_json_string(json, "name", buffer->name < 0 ? NULL : capture->names.items[buffer->name]);
        if (buffer->after == KT_ABSENT)
            kt_json_string(json, "changed", NULL);
        else
            kt_json_bool(json, "changed", kt_capture_changed(capture, i));
        kt_json_end(json);
    }
    kt_json_end(json);
    kt_json_array(json, "operations");
    for (size_t i = 0; i < capture->operations.count && !ferror(json->out); i++)
        add_operation(json, capture, i);
    kt_json_end(json);
    kt_json_end(json);
}

/* The report comes from a worker, which may have read a file that has been replaced since. */
static bool print_named(const char *lead, const struct kt_capture *recording, uint32_t plus_1)
{
    if (!plus_1 || plus_1 > recording->operations.count)
        return false;
    fputs(lead, stdout);
    kt_operation_print(recording, plus_1 - 1);
    putchar('\n');
    return true;
}

static void print_first_difference(const struct kt_capture *recording,
                                   const struct kt_recording_report *r)
{
    const struct kt_difference *d = &r->difference;
    if (!print_named("  first difference: ", recording, r->first_difference) ||
        r->failed == r->first_difference)
        return;
    if (!d->bytes) {
        printf("    it wrote to buffer %zu between offsets %" PRIu64 " and %" PRIu64
               ", where the recorded code changes nothing\n",
               d->region, d->offset,
               kt_min(d->offset + KT_CHUNK_SIZE, recording->buffers.items[d->region].size));
        return;
    }
    printf("    %" PRIu64 " %s, first ", d->bytes,
           kt_plural(d->bytes, "byte differs", "bytes differ"));
    if (r->place.relation)
        fputs(kt_tensor_place_text(&r->place).text, stdout);
    else
        printf("at offset %" PRIu64 " of buffer %zu", d->offset, d->region);
    printf(": the recorded code wrote %s, the new code %s\n",
           kt_value_text(d->type, d->expected).text, kt_value_text(d->type, d->got).text);
}

static void print_same(const struct kt_report *report)
{
    const struct kt_recording_report *r = &report->recording;
    printf("same: after %" PRIu64 " %s, %s%s of memory and %" PRIu64 " %s match bit for bit\n",
           r->operations, kt_plural(r->operations, "operation", "operations"),
           r->left_out_bytes ? "" : "all ", kt_size_text(report->memory.compared_bytes).text,
           r->compared_downloads, kt_plural(r->compared_downloads, "download", "downloads"));
}

void kt_recording_report_print(const struct kt_capture *recording, const struct kt_report *report)
{
    const struct kt_recording_report *r = &report->recording;
    if (report->verdict == KT_VERDICT_SAME && !report->reason[0]) {
        print_same(report);
    } else {
        printf("%s: ", kt_verdict_name(report->verdict));
        kt_print_sanitized(report->reason, sizeof(report->reason));
        putchar('\n');
        if (r->compared_downloads && !r->differing_downloads && !r->failed)
            printf("  %s\n",
                   r->compared_downloads > 1 ? "the downloads match" : "the download matches");
    }
    print_first_difference(recording, r);
    if (r->failed != r->first_difference)
        print_named("  it fails at ", recording, r->failed);
    if (r->differing_downloads) {
        printf("  %" PRIu64 " of %" PRIu64 " downloads gave the host other bytes",
               r->differing_downloads, r->compared_downloads);
        print_named(", first ", recording, r->first_differing_download);
    }
    kt_report_write_details(stdout, report);
    if (r->left_out_bytes)
        printf("  left out: %s that %s\n", kt_size_text(r->left_out_bytes).text,
               r->varying_count ? "depends on launches that vary by themselves"
                                : "the host can write at any time");
    if (r->freed_bytes)
        printf("  not compared: %s that the program had freed by the end\n",
               kt_size_text(r->freed_bytes).text);
    for (size_t i = 0; i < kt_min(r->varying_count, VARYING_SHOWN); i++)
        print_named("  varies by itself: ", recording, r->varying[i]);
    if (r->varying_count > VARYING_SHOWN)
        printf("  and %" PRIu64 " more that vary\n", r->varying_count - VARYING_SHOWN);
    KT_EACH (gap, recording->gaps)
        if (!strstr(report->reason, gap->text)) {
            fputs("  note on the recording: ", stdout);
            kt_print_sanitized(gap->text, sizeof(gap->text));
            putchar('\n');
        }
}

void kt_recording_report_json(struct kt_json *json, const struct kt_capture *recording,
                              const struct kt_report *report)
{
    const struct kt_recording_report *r = &report->recording;
    kt_json_number(json, "operations", (int64_t)recording->operations.count);
    kt_json_number(json, "left_out_bytes", (int64_t)r->left_out_bytes);
    kt_json_number(json, "freed_bytes", (int64_t)r->freed_bytes);
    kt_json_number(json, "compared_downloads", (int64_t)r->compared_downloads);
    kt_json_number(json, "differing_downloads", (int64_t)r->differing_downloads);
    kt_json_number(json, "swapped_launches", (int64_t)r->swapped_launches);
    kt_operation_launch_json(json, "failed_launch", recording, (size_t)r->failed - 1);
    kt_operation_launch_json(json, "first_difference", recording, (size_t)r->first_difference - 1);
    if (r->first_difference && r->difference.bytes)
        kt_describe_difference(json, "first_difference_at", &r->difference, &r->place);
    kt_json_number(json, "varying_count", (int64_t)r->varying_count);
    kt_json_array(json, "varying");
    for (size_t i = 0; i < kt_min(r->varying_count, KT_VARYING_KEPT); i++)
        kt_operation_launch_json(json, NULL, recording, (size_t)r->varying[i] - 1);
    kt_json_end(json);
    kt_json_rows(json, "gaps", &kt_gap_layout, recording->gaps.items, recording->gaps.count);
}
