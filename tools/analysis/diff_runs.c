/* Compares the fingerprints of two runs, process by process and launch by launch. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/store/fingerprint_file.h"
#include "tools/analysis/diff.h"
#include "tools/output/describe.h"
#include "tools/output/shell.h"

enum parting { TOGETHER, FAULT, OUTPUT, INPUT, SEQUENCE };

static const char *const partings[] = { NULL, "fault", "output", "input", "sequence" };
static const char *const explanations[] = {
    [FAULT] = "it faulted in one run only",
    [OUTPUT] = "it wrote something else from the same inputs",
    [INPUT] = "it wrote something else, but its scalars or allocations differed already",
    [SEQUENCE] = "the runs launch different kernels from here on",
};

struct side {
    struct kt_run_view run;
    const struct kt_process_view *process;
    struct kt_fingerprint_file *file;
    bool any;    /* whether any of its processes has fingerprints */
    uint64_t id; /* where they part; 0 if this one has ended */
};

struct comparison {
    struct side sides[2];
    enum parting parting;
    uint64_t compared, unchecked;
};

static int open_side(struct side *s, size_t process, struct kt_error *err)
{
    s->process = &s->run.items[process];
    if (kt_fingerprint_file_open(s->process->folder, &s->file, err) < 0)
        return -1;
    s->any |= s->file != NULL; /* one with no launch to watch has no file */
    if (!s->file && s->process->running)
        return kt_fail(err, "'%s' is still running", s->process->folder);
    return 0;
}

static int compare_rows(struct comparison *c, struct kt_error *err)
{
    struct side *s = c->sides;
    uint64_t counts[] = { kt_fingerprint_file_count(s[0].file),
                          kt_fingerprint_file_count(s[1].file) };
    for (uint64_t i = 0; !c->parting && i < kt_max(counts[0], counts[1]); i++) {
        struct kt_fingerprint rows[2] = { 0 }, *a = &rows[0], *b = &rows[1];
        for (size_t side = 0; side < 2; side++) {
            if (i < counts[side] && kt_fingerprint_file_read(s[side].file, i, &rows[side], err) < 0)
                return -1;
            s[side].id = rows[side].id;
        }
        if (!s[0].id || !s[1].id || a->kernel != b->kernel)
            c->parting = SEQUENCE;
        else if ((a->known == KT_READING_FAULTED) != (b->known == KT_READING_FAULTED))
            c->parting = FAULT;
        else if (a->known != KT_READING_TAKEN || b->known != KT_READING_TAKEN)
            c->unchecked++;
        else if (a->outputs != b->outputs)
            c->parting = a->inputs == b->inputs ? OUTPUT : INPUT;
        else
            c->compared++;
    }
    return 0;
}

static int compare_process(struct comparison *c, size_t process, struct kt_error *err)
{
    int status = open_side(&c->sides[0], process, err), opened = 1;
    if (status == 0)
        status = open_side(&c->sides[opened++], process, err);
    if (status == 0)
        status = compare_rows(c, err);
    for (int i = 0; i < opened; i++)
        kt_fingerprint_file_close(c->sides[i].file);
    return status;
}

/* A difference spreads from rank to rank, so the earliest is the one to report. */
static int compare_processes(struct comparison *c, struct kt_error *err)
{
    uint64_t earliest = UINT64_MAX;
    size_t chosen = 0;
    for (size_t i = 0; i < c->sides[0].run.count; i++) {
        c->parting = TOGETHER;
        if (compare_process(c, i, err) < 0)
            return -1;
        uint64_t order = kt_max(c->sides[0].id, c->sides[1].id) * KT_COUNT(partings) + c->parting;
        if (c->parting && order < earliest) {
            earliest = order;
            chosen = i;
        }
    }
    if (earliest == UINT64_MAX)
        return 0;
    c->parting = TOGETHER;
    c->compared = c->unchecked = 0;
    return compare_process(c, chosen, err);
}

static void print_launch(const struct side *s, struct kt_trace *trace,
                         const struct kt_launch_row *launch)
{
    const struct kt_name *name = kt_trace_kernel_name(trace, launch->kernel);
    kt_print_sanitized(s->process->folder, SIZE_MAX);
    printf(": launch %" PRIu64 ", ", launch->id);
    kt_print_sanitized(name->full, 200);
    printf(", its launch %" PRIu64 "\n  to capture it: ktrace run -k ", launch->nth);
    /* The hash of an anonymous namespace would be another in another build. */
    kt_print_sanitized(
        kt_shell_word(strlen(name->mangled) < 2000 && !strstr(name->mangled, "_GLOBAL__N_")
                          ? name->mangled
                          : name->bare)
            .text,
        SIZE_MAX);
    printf(" -n %" PRIu64 " -- ", launch->nth);
    kt_print_sanitized(kt_trace_index(trace)->process.command, SIZE_MAX);
    putchar('\n');
}

static int describe_side(const struct side *s, struct kt_json *json, const char *key,
                         struct kt_error *err)
{
    struct kt_trace *trace = NULL;
    const struct kt_launch_row *launch = NULL;
    int status = s->id ? kt_trace_open(s->process->trace, &trace, err) : 0;
    /* Rows are in order of id, and only those of the GPU's own launches come between. */
    for (uint64_t row = 0; trace && status == 0 && row < kt_trace_launch_count(trace) &&
                           (!launch || launch->id != s->id);
         row++)
        status = (launch = kt_trace_launch(trace, row, err)) ? 0 : -1;
    launch = launch && launch->id == s->id ? launch : NULL;
    if (json && launch) {
        json->epoch = kt_trace_index(trace)->process.started;
        kt_json_object(json, key);
        kt_describe_launch(json, s->process, trace, launch);
        kt_json_end(json);
    } else if (json) {
        kt_json_string(json, key, NULL);
    } else if (launch) {
        print_launch(s, trace, launch);
    } else if (status == 0) {
        kt_print_sanitized(s->process->folder, SIZE_MAX);
        printf(s->id ? ": launch %" PRIu64 ", which its trace lacks\n" : ": it has ended\n", s->id);
    }
    kt_trace_close(trace);
    return status;
}

static int report(struct comparison *c, bool as_json, struct kt_error *err)
{
    struct kt_json json = { .out = stdout };
    if (!c->parting)
        c->sides[0].id = c->sides[1].id = 0;
    if (as_json) {
        kt_json_object(&json, NULL);
        kt_json_string(&json, "difference", partings[c->parting]);
        kt_json_number(&json, "compared", (int64_t)c->compared);
        kt_json_number(&json, "unchecked", (int64_t)c->unchecked);
    } else if (c->parting) {
        printf("%s%s after %" PRIu64 " %s: %s\n", c->parting == FAULT ? "a " : "different ",
               partings[c->parting], c->compared,
               kt_plural(c->compared, "launch that agrees", "launches that agree"),
               explanations[c->parting]);
    } else {
        printf("no difference in %" PRIu64 " %s\n", c->compared,
               kt_plural(c->compared, "launch", "launches"));
    }
    /* `launch` is the second run's when the first has ended. */
    size_t first = as_json && !c->sides[0].id;
    for (size_t i = 0; i < 2 && (as_json || c->parting); i++)
        if (describe_side(&c->sides[i ^ first], as_json ? &json : NULL,
                          i ? "other_launch" : "launch", err) < 0)
            return -1;
    /* Launches are numbered whether they are watched or not. */
    uint64_t a = c->sides[0].id, b = c->sides[1].id;
    if (!as_json && c->parting == SEQUENCE && a && b && a != b)
        puts("not every launch was watched; check that both runs had the same selectors");
    if (as_json)
        kt_json_end(&json);
    else if (c->unchecked)
        printf("%" PRIu64 " more could not be checked: their arguments name no allocation, or they "
               "did not finish\n",
               c->unchecked);
    return c->parting ? KT_EXIT_DIFFERENT : c->compared ? KT_EXIT_OK : KT_EXIT_UNAVAILABLE;
}

int kt_diff_runs(char *const targets[2], bool json, struct kt_error *err)
{
    struct comparison *c = calloc(1, sizeof(*c));
    if (!c)
        return kt_no_memory(err);
    struct kt_run_view *a = &c->sides[0].run, *b = &c->sides[1].run;
    int status =
        kt_run_view_open(a, targets[0], err) < 0 ? -1 : kt_run_view_open(b, targets[1], err);
    if (status == 0 && a->count != b->count)
        status =
            kt_fail(err, "the runs have %zu and %zu processes; name one process's folder of each",
                    a->count, b->count);
    if (status == 0)
        status = compare_processes(c, err);
    for (size_t i = 0; status == 0 && i < 2; i++)
        if (!c->sides[i].any)
            status = kt_fail(err,
                             "'%s' has no fingerprints; record both runs with --digest, or "
                             "name two captures as RUN:ID",
                             targets[i]);
    if (status == 0)
        status = report(c, json, err);
    kt_run_view_close(a);
    kt_run_view_close(b);
    free(c);
    return status;
}
