#include "tools/output/history_output.h"

#include <inttypes.h>

#include "common/util/utf8.h"
#include "tools/output/access_output.h"
#include "tools/output/describe.h"
#include "tools/output/recording_output.h"

struct element_text {
    char text[sizeof(struct kt_dimensions_text) + 128];
};

static struct element_text name_in(const struct kt_tensor_row *tensor, uint64_t address)
{
    struct element_text out;
    uint64_t index[KT_RANK_LIMIT] = { 0 };
    kt_tensor_index_of(tensor, address, index);
    snprintf(out.text, sizeof(out.text), "%s%s", tensor->name,
             kt_dimensions_text(index, kt_max(tensor->rank, 1)).text);
    kt_sanitize(out.text);
    return out;
}

/* Names an element as the operation knows it, or else by its place in a buffer. That is given by
 * its address, because a cut launch numbers its buffers anew. */
static struct element_text name_of(const struct kt_history_view *v, size_t operation,
                                   struct kt_element element, bool is_input)
{
    const struct kt_capture *capture = v->inspector->capture;
    struct element_text out = { "" };
    struct kt_recorded_launch launch = { 0 };
    const struct kt_tensor_row *tensor = NULL;
    if (operation == v->query.operation && element.address == v->query.element.address)
        return name_in(&v->tensor, element.address);
    if (capture->operations.items[operation].kind == KT_OPERATION_LAUNCH &&
        kt_recorded_launch_open(&launch, v->inspector->file, v->index, operation,
                                &(struct kt_error){ 0 }) == 0)
        tensor = kt_recorded_launch_tensor_at(&launch, element.address, is_input);
    ptrdiff_t buffer = kt_recording_buffer_at(v->index, operation, element.address);
    if (tensor)
        out = name_in(tensor, element.address);
    else if (buffer >= 0)
        snprintf(out.text, sizeof(out.text), "byte %" PRIu64 " of the buffer at 0x%" PRIx64,
                 element.address - capture->buffers.items[buffer].address,
                 capture->buffers.items[buffer].address);
    kt_recorded_launch_close(&launch);
    return out;
}

static void print_write(const struct kt_history_view *v, const struct kt_write *write)
{
    const struct kt_capture *capture = v->inspector->capture;
    enum kt_type type = write->element.type;
    fputs("  ", stdout);
    kt_operation_print(capture, write->operation);
    printf("\n      %s: %s -> %s", name_of(v, write->operation, write->element, false).text,
           kt_value_text(type, write->before).text, kt_value_text(type, write->after).text);
    if (write->source.address) {
        bool is_launch = capture->operations.items[write->operation].kind == KT_OPERATION_LAUNCH;
        printf(!is_launch                ? ", copied from %s"
               : write->is_source_proven ? ", from the NaN in %s"
                                         : ", from several NaNs together, perhaps with that in %s",
               name_of(v, write->operation, write->source, true).text);
    }
    putchar('\n');
    if (write->has_thread)
        kt_thread_print("      ", &write->thread);
}

static void print_nan_made(const struct kt_history_view *v)
{
    const struct kt_history_summary *summary = &v->history.summary;
    const struct kt_write *oldest = &v->history.writes.items[v->history.writes.count - 1];
    uint64_t id = v->inspector->capture->operations.items[oldest->operation].id;
    if (summary->untyped_inputs)
        printf("the trail ends at launch %" PRIu64
               ": it needs no NaN in an input of known type, but %" PRIu64
               " of its pointers %s no known type\n",
               id, summary->untyped_inputs, kt_plural(summary->untyped_inputs, "has", "have"));
    else if (summary->inputs_had_nans)
        printf("the NaN entered at launch %" PRIu64 ": it writes one even with numbers in place of "
               "the NaNs that its arguments point to\n",
               id);
    else
        printf("the NaN entered at launch %" PRIu64 ": none of the floats that its arguments point "
               "to held one before\n",
               id);
}

static void print_end(const struct kt_history_view *v)
{
    const struct kt_history *history = &v->history;
    switch (history->summary.end) {
    case KT_HISTORY_NOT_NAN:
        puts("it is no NaN, so there is nothing to follow; leave out --nan for its history");
        break;
    case KT_HISTORY_NAN_FROM_HOST:
        puts("the NaN came from the host");
        break;
    case KT_HISTORY_NAN_MADE:
        print_nan_made(v);
        break;
    case KT_HISTORY_AT_START:
        if (v->query.follows_nan)
            puts("the NaN was there when the recording first touched that memory");
        else
            printf("nothing %schanged it since the recording first touched that memory\n",
                   history->writes.count ? "else " : "");
    }
}

void kt_history_print(const struct kt_history_view *v)
{
    const struct kt_element element = v->query.element;
    printf("%s is %s (%s) %s ", name_in(&v->tensor, element.address).text,
           kt_value_text(element.type, v->history.summary.value).text, kt_type_name(element.type),
           v->history.summary.is_before_fault ? "before the failing" : "after");
    kt_operation_print(v->inspector->capture, v->query.operation);
    fputs(v->history.writes.count ? "\n\n" : "\n", stdout);
    KT_EACH (write, v->history.writes)
        print_write(v, write);
    fputs(v->history.writes.count ? "\n" : "", stdout);
    print_end(v);
    if (v->no_threads.message[0])
        printf("note: threads, and writes that changed nothing, are left out: %s\n",
               v->no_threads.message);
    if (!v->history.summary.matches_application)
        printf("note: these values are a replay's, which %s\n",
               v->inspector->no_output[0]
                   ? "could not be checked, because the recording has no outputs"
                   : "did not end exactly as the application did; 'ktrace replay' tells why");
}

static void add_write(struct kt_json *json, const struct kt_history_view *v,
                      const struct kt_write *write)
{
    const struct kt_capture *capture = v->inspector->capture;
    const struct kt_operation_row *row = &capture->operations.items[write->operation];
    enum kt_type type = write->element.type;
    kt_json_object(json, NULL);
    kt_operation_launch_json(json, "launch", capture, write->operation);
    kt_json_string(json, "kind", kt_operation_names.items[row->kind]);
    kt_json_number(json, "operation", (int64_t)write->operation);
    if (row->kind != KT_OPERATION_LAUNCH)
        kt_json_number(json, "after_launch", (int64_t)row->id);
    kt_operation_where_json(json, capture, write->operation);
    kt_json_string(json, "element", name_of(v, write->operation, write->element, false).text);
    kt_json_address(json, "address", write->element.address);
    kt_json_string(json, "type", kt_type_name(type));
    kt_json_value(json, "before", type, write->before);
    kt_json_value(json, "after", type, write->after);
    kt_json_string(json, "source",
                   write->source.address ? name_of(v, write->operation, write->source, true).text
                                         : NULL);
    kt_json_bool(json, "source_is_proven", write->is_source_proven);
    kt_thread_json(json, write->has_thread ? &write->thread : NULL);
    kt_json_end(json);
}

void kt_history_json(const struct kt_history_view *v)
{
    static const char *const ends[] = { [KT_HISTORY_AT_START] = "start",
                                        [KT_HISTORY_NOT_NAN] = "not-nan",
                                        [KT_HISTORY_NAN_FROM_HOST] = "host",
                                        [KT_HISTORY_NAN_MADE] = "launch" };
    const struct kt_history_summary *summary = &v->history.summary;
    const struct kt_element element = v->query.element;
    bool is_untyped = summary->end == KT_HISTORY_NAN_MADE && summary->untyped_inputs;
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_operation_launch_json(&json, "launch", v->inspector->capture, v->query.operation);
    kt_json_string(&json, "element", name_in(&v->tensor, element.address).text);
    kt_json_address(&json, "address", element.address);
    kt_json_string(&json, "type", kt_type_name(element.type));
    kt_json_value(&json, "value", element.type, summary->value);
    kt_json_bool(&json, "before_fault", summary->is_before_fault);
    kt_json_string(&json, "end", is_untyped ? "untyped" : ends[summary->end]);
    kt_json_bool(&json, "matches_application", summary->matches_application);
    kt_json_bool(&json, "has_outputs", !v->inspector->no_output[0]);
    kt_json_bool(&json, "follows_accesses", v->query.follows_accesses);
    kt_json_array(&json, "writes");
    KT_EACH (write, v->history.writes)
        add_write(&json, v, write);
    kt_json_end(&json);
    kt_json_end(&json);
}
