#include "tools/output/check_output.h"

#include <inttypes.h>

#include "tools/output/access_output.h"
#include "tools/output/describe.h"
#include "tools/output/where_output.h"

static const struct {
    enum kt_check check;
    const char *name, *bugs;
} checks[] = {
    { KT_CHECK_RACES, "races", "race" },
    { KT_CHECK_BOUNDS, "bounds", "overrun or use after free" },
    { KT_CHECK_INIT, "init", "read of unwritten memory that matters" },
};

static void print_line(const char *indent, const char *lead, const char *text)
{
    printf("%s%s", indent, lead);
    kt_print_sanitized(text, SIZE_MAX);
    putchar('\n');
}

static void read_where(struct kt_stored_where *stored, const struct kt_check_side *side)
{
    kt_where_parse(stored, side->where, strlen(side->where), &(struct kt_error){ 0 });
}

static struct kt_culprit thread_of(const struct kt_check_side *side)
{
    struct kt_culprit thread = { .line = side->source_line };
    memcpy(thread.block, side->block, sizeof(thread.block));
    memcpy(thread.thread, side->thread, sizeof(thread.thread));
    snprintf(thread.file, sizeof(thread.file), "%s", side->source_file);
    return thread;
}

static void print_side(const struct kt_check_side *side, const char *indent)
{
    static const char *const verbs[] = { "", "reads ", "writes ", "updates atomically " };
    struct kt_stored_where stored;
    char inner[32];
    snprintf(inner, sizeof(inner), "%s    ", indent);
    if (side->operation == KT_OPERATION_LAUNCH) {
        printf("%s  launch %" PRIu64 " (", indent, side->launch);
        kt_print_sanitized(side->label, SIZE_MAX);
        putchar(')');
    } else {
        printf("%s  the %s ", indent,
               side->operation == KT_OPERATION_ALLOC ? "allocation"
                                                     : kt_operation_names.items[side->operation]);
        printf(side->launch ? "after launch %" PRIu64 : "before the first launch", side->launch);
    }
    if (side->graph_node)
        printf(", node %u of a graph", side->graph_node);
    if (side->stream)
        printf(", on stream %u", side->stream);
    if (side->access) {
        printf(", %s", verbs[side->access]);
        kt_print_sanitized(side->tensor, SIZE_MAX);
    }
    putchar('\n');
    read_where(&stored, side);
    kt_where_print(inner, &stored.where);
    kt_stored_where_clear(&stored);
    struct kt_culprit thread = thread_of(side);
    if (side->has_thread)
        kt_thread_print(inner, &thread);
}

static void print_finding(const struct kt_check_result *result, const struct kt_check_finding *f,
                          const char *indent)
{
    printf("\n%s%s (%s", indent, kt_bug_names.items[f->kind],
           kt_certainty_names.items[f->certainty]);
    if (f->count > 1)
        printf(", %" PRIu64 " times", f->count);
    print_line("", "): ", f->text);
    for (uint32_t i = 0; i < f->side_count; i++)
        print_side(&result->sides.items[f->first_side + i], indent);
    if (f->evidence[0])
        print_line(indent, "  ", f->evidence);
    if (f->remedy[0])
        print_line(indent, "  to mend it: ", f->remedy);
    print_line(indent, "  to suppress it, in " KT_SUPPRESSIONS_FILE ": ",
               kt_suppression_of(result, f).text);
}

void kt_check_print(const struct kt_checked *checked, const char *indent, uint64_t limit)
{
    const struct kt_check_result *result = &checked->result;
    size_t count = result->findings.count, shown = kt_min(count, limit);
    printf("%schecked %" PRIu64 " %s: %zu %s", indent, result->summary.launches,
           kt_plural(result->summary.launches, "launch", "launches"), count,
           kt_plural(count, "finding", "findings"));
    if (checked->suppressed)
        printf(", and %zu that %s suppressed", checked->suppressed,
               kt_plural(checked->suppressed, "is", "are"));
    putchar('\n');
    if (result->summary.incomplete[0])
        print_line(indent, "the check is incomplete: ", result->summary.incomplete);
    KT_EACH (text, result->unchecked)
        print_line(indent, "unchecked: ", *text);
    for (size_t i = 0; i < shown; i++)
        print_finding(result, &result->findings.items[i], indent);
    if (shown < count)
        printf("\n%sand %zu more; --all lists them\n", indent, count - shown);
}

void kt_check_print_all_clear(const struct kt_checked *checked)
{
    unsigned left = checked->result.summary.checks;
    const char *lead = "--check found no ";
    for (size_t i = 0; i < KT_COUNT(checks); i++)
        if (left & checks[i].check) {
            printf("%s%s", lead, checks[i].bugs);
            left &= ~checks[i].check;
            lead = left & (left - 1) ? ", no " : ", and no ";
        }
    printf("%s%s. It sees neither the CPU's accesses nor races inside one launch.\n",
           checked->suppressed ? ", but for what is suppressed" : "",
           checked->result.unchecked.count ? ", apart from what is listed as unchecked" : "");
}

static void put_text(struct kt_json *json, const char *key, const char *text)
{
    kt_json_string(json, key, text[0] ? text : NULL);
}

static void put_side(struct kt_json *json, const struct kt_check_side *side)
{
    struct kt_stored_where stored;
    bool is_launch = side->operation == KT_OPERATION_LAUNCH;
    read_where(&stored, side);
    kt_json_object(json, NULL);
    kt_json_string(json, "operation", kt_operation_names.items[side->operation]);
    kt_json_number(json, is_launch ? "id" : "after_launch", (int64_t)side->launch);
    put_text(json, "label", side->label);
    kt_json_string(json, "access", side->access ? kt_use_names.items[side->access] : NULL);
    put_text(json, "element", side->tensor);
    kt_json_number_or_null(json, "stream", side->stream != 0, side->stream);
    kt_json_number_or_null(json, "graph_node", side->graph_node != 0, side->graph_node);
    kt_where_json(json, &stored.where);
    struct kt_culprit thread = thread_of(side);
    kt_thread_json(json, side->has_thread ? &thread : NULL);
    kt_json_end(json);
    kt_stored_where_clear(&stored);
}

void kt_check_finding_json(struct kt_json *json, const struct kt_checked *checked,
                           const struct kt_check_finding *f)
{
    kt_json_string(json, "kind", kt_bug_names.items[f->kind]);
    kt_json_string(json, "certainty", kt_certainty_names.items[f->certainty]);
    kt_json_string(json, "text", f->text);
    kt_json_number(json, "count", (int64_t)f->count);
    kt_json_address(json, "address", f->address);
    put_text(json, "evidence", f->evidence);
    put_text(json, "remedy", f->remedy);
    kt_json_string(json, "suppression", kt_suppression_of(&checked->result, f).text);
    kt_json_array(json, "sides");
    for (uint32_t i = 0; i < f->side_count; i++)
        put_side(json, &checked->result.sides.items[f->first_side + i]);
    kt_json_end(json);
}

void kt_check_launch_json(struct kt_json *json, const char *key, const struct kt_check_side *side)
{
    struct kt_stored_where stored;
    if (!side) {
        kt_json_string(json, key, NULL);
        return;
    }
    read_where(&stored, side);
    kt_json_object(json, key);
    kt_json_number(json, "id", (int64_t)side->launch);
    kt_json_string(json, "label", side->label);
    kt_where_json(json, &stored.where);
    kt_json_end(json);
    kt_stored_where_clear(&stored);
}

void kt_check_json(struct kt_json *json, const struct kt_checked *checked)
{
    const struct kt_check_summary *summary = &checked->result.summary;
    if (!checked->is_wanted) {
        kt_json_string(json, "check", NULL);
        return;
    }
    kt_json_object(json, "check");
    kt_json_array(json, "checks");
    for (size_t i = 0; i < KT_COUNT(checks); i++)
        if (summary->checks & checks[i].check)
            kt_json_string(json, NULL, checks[i].name);
    kt_json_end(json);
    kt_json_number(json, "launches", (int64_t)summary->launches);
    kt_json_number(json, "unchecked_launches", (int64_t)summary->unchecked_launches);
    kt_json_number(json, "suppressed", (int64_t)checked->suppressed);
    put_text(json, "incomplete", summary->incomplete);
    kt_json_strings(json, "unchecked", &checked->result.unchecked);
    kt_json_end(json);
}
