#include "tools/output/access_output.h"

#include <inttypes.h>

#include "tools/output/describe.h"

void kt_thread_print(const char *indent, const struct kt_culprit *t)
{
    printf("%sby thread (%u, %u, %u) of block (%u, %u, %u)", indent, t->thread[0], t->thread[1],
           t->thread[2], t->block[0], t->block[1], t->block[2]);
    if (t->line) {
        fputs(", at ", stdout);
        kt_print_sanitized(t->file, SIZE_MAX);
        printf(":%u", t->line);
    }
    putchar('\n');
}

void kt_thread_json(struct kt_json *json, const struct kt_culprit *t)
{
    kt_json_triple(json, "block", t ? t->block : NULL);
    kt_json_triple(json, "thread", t ? t->thread : NULL);
    kt_json_path(json, "source_file", t && t->line ? t->file : NULL);
    kt_json_number_or_null(json, "source_line", t && t->line, t ? t->line : 0);
}

static void print_use(const char *lead, const char *verb, uint64_t bytes,
                      const struct kt_usage_row *row)
{
    printf("%s%s%s", lead, row->is_bounded ? "may be " : "", verb);
    if (bytes < row->size)
        printf(" (%" PRIu64 " of %" PRIu64 " bytes)", bytes, row->size);
}

static void print_row(const struct kt_usage_row *row)
{
    if (row->read)
        print_use("", "read", row->read, row);
    if (row->written)
        print_use(row->read ? " and " : "", "written", row->written, row);
    puts(row->read || row->written ? "" : "not accessed");
}

void kt_usage_print(const struct kt_capture *capture, const struct kt_usage_row *rows)
{
    size_t width = 0;
    puts("\naccesses");
    KT_EACH (tensor, capture->tensors)
        width = kt_max(width, strlen(tensor->name));
    KT_EACH (tensor, capture->tensors) {
        printf("  %-*s  ", (int)width, tensor->name);
        print_row(rows++);
    }
    for (size_t i = 0; i < capture->buffers.count; i++)
        if (rows[i].read || rows[i].written) {
            printf("  buffer %zu  ", i);
            print_row(&rows[i]);
        }
}

static void put_rows(struct kt_json *json, const char *key, const struct kt_usage_row *rows,
                     size_t count)
{
    kt_json_array(json, key);
    for (const struct kt_usage_row *row = rows; row < rows + count; row++) {
        kt_json_object(json, NULL);
        kt_json_number(json, "size", (int64_t)row->size);
        kt_json_number(json, "read", (int64_t)row->read);
        kt_json_number(json, "written", (int64_t)row->written);
        kt_json_bool(json, "bounded", row->is_bounded);
        kt_json_end(json);
    }
    kt_json_end(json);
}

void kt_usage_json(struct kt_json *json, const struct kt_capture *capture,
                   const struct kt_usage_row *rows)
{
    kt_json_object(json, "accesses");
    put_rows(json, "tensors", rows, capture->tensors.count);
    put_rows(json, "buffers", rows + capture->tensors.count, capture->buffers.count);
    kt_json_end(json);
}
