#include "replay/tune/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/files.h"

/* The identity, the outcome, the time, "early" or "whole", the reason and "end". */
#define FIELDS 6

static bool remember(struct kt_tune_journal *j, uint64_t identity, const struct kt_measurement *m)
{
    struct kt_map_entry *entry = kt_array_append(&j->measurements, sizeof(*m), m, 1)
                                     ? kt_map_put(&j->by_identity, identity, 0)
                                     : NULL;
    if (entry)
        entry->number = j->measurements.count - 1;
    return entry != NULL;
}

static bool read_line(struct kt_tune_journal *j, char *line)
{
    struct kt_measurement m = { 0 };
    char *fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        if (!(fields[i] = strsep(&line, "\t")))
            return true;
    while (m.outcome < KT_TUNE_OUTCOMES && strcmp(kt_tune_outcome_name(m.outcome), fields[1]) != 0)
        m.outcome++;
    m.microseconds = strtod(fields[2], NULL);
    m.has_stopped_early = strcmp(fields[3], "early") == 0;
    snprintf(m.reason, sizeof(m.reason), "%s", fields[4]);
    if (m.outcome == KT_TUNE_OUTCOMES || !kt_starts_with(fields[5], "end") ||
        !isfinite(m.microseconds) || kt_measurement_is_right(&m) != (m.microseconds > 0))
        return true;
    return remember(j, strtoull(fields[0], NULL, 16), &m);
}

int kt_tune_journal_open(struct kt_tune_journal *j, const char *folder, struct kt_error *err)
{
    char path[PATH_MAX], line[1024] = "\n";
    if (kt_make_folder(folder, err) < 0 ||
        kt_path(path, err, "%s/" KT_TUNE_JOURNAL_FILE, folder) < 0)
        return -1;
    if (!(j->file = fopen(path, "a+e")))
        return kt_fail_unavailable(err, "cannot write '%s': %s", path, strerror(errno));
    if (lockf(fileno(j->file), F_TLOCK, 0) < 0 && (errno == EACCES || errno == EAGAIN))
        return kt_fail(err, "another search is using '%s'; name another folder with -o", folder);
    while (fgets(line, sizeof(line), j->file)) {
        char copy[sizeof(line)];
        if (!read_line(j, memcpy(copy, line, sizeof(copy))))
            return kt_no_memory(err);
    }
    j->inherited = j->measurements.count;
    if (!strchr(line, '\n'))
        fputc('\n', j->file);
    return 0;
}

bool kt_tune_journal_find(const struct kt_tune_journal *j, struct kt_tune_result *result)
{
    const struct kt_map_entry *entry = kt_map_find(&j->by_identity, result->identity, 0);
    if (entry) {
        result->measurement = j->measurements.items[entry->number];
        result->is_resumed = entry->number < j->inherited;
    }
    return entry != NULL;
}

int kt_tune_journal_add(struct kt_tune_journal *j, const struct kt_tune_result *result,
                        struct kt_error *err)
{
    const struct kt_measurement *m = &result->measurement;
    if (!remember(j, result->identity, m))
        return kt_no_memory(err);
    fprintf(j->file, "%016" PRIx64 "\t%s\t%.17g\t%s\t%.*s\tend\n", result->identity,
            kt_tune_outcome_name(m->outcome), m->microseconds,
            m->has_stopped_early ? "early" : "whole", (int)strcspn(m->reason, "\t\n"), m->reason);
    return fflush(j->file)
               ? kt_fail_unavailable(err, "cannot write the journal: %s", strerror(errno))
               : 0;
}

void kt_tune_journal_close(struct kt_tune_journal *j)
{
    if (j->file)
        fclose(j->file);
    free(j->measurements.items);
    kt_map_clear(&j->by_identity);
}
