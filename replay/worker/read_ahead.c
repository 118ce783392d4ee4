/* Each case has a place of fixed size in the file of results. The file is sparse, so it takes about
 * one block of the disk for each. */
#include "replay/worker/read_ahead.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/files.h"

#define READER_LIMIT 16
#define CASES_WORTH_A_READER 32
#define KEPT_MEMORY (16 * KT_MIB)
#define PLACE_SIZE kt_round_up(sizeof(struct kt_parsed_manifest), 4 * KT_KIB)
#define BYTES_OFFSET offsetof(struct kt_parsed_manifest, bytes)

/* The size is written last, so that a result which a full disk cuts short counts as none. */
static void parse_case(int results, const struct kt_group *group, size_t index)
{
    struct kt_parsed_manifest parsed;
    kt_capture_parse_manifest(group->files.items[index], &parsed);
    if (kt_write_at(results, parsed.bytes, parsed.size, index * PLACE_SIZE + BYTES_OFFSET) == 0)
        kt_write_at(results, &parsed.size, sizeof(parsed.size), index * PLACE_SIZE);
}

FILE *kt_read_ahead(const struct kt_group *group, const size_t *cases, size_t count)
{
    FILE *results = !group->suite && count >= CASES_WORTH_A_READER ? kt_open_scratch_file() : NULL;
    pid_t readers[READER_LIMIT];
    cpu_set_t cores = { 0 };
    sigset_t all, previous;
    if (!results)
        return NULL;
    sched_getaffinity(0, sizeof(cores), &cores);
    size_t shares = kt_min(kt_min(CPU_COUNT(&cores), READER_LIMIT), count / CASES_WORTH_A_READER);
    /* A reader runs none of this program's signal handlers, and ends when the program does. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (size_t share = 0; share < shares; share++) {
        if ((readers[share] = fork()) != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* HDF5 allocates half a megabyte for each file, which must not be fresh pages each time. */
        mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);
        mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
        for (size_t i = share; i < count; i += shares)
            parse_case(fileno(results), group, cases[i]);
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    for (size_t share = 0; share < shares; share++)
        while (readers[share] > 0 && waitpid(readers[share], NULL, 0) < 0 && errno == EINTR)
            continue;
    return results;
}

void kt_read_ahead_get(FILE *results, size_t index, struct kt_parsed_manifest *parsed)
{
    if (!results ||
        kt_read_at(fileno(results), &parsed->size, sizeof(parsed->size), index * PLACE_SIZE) < 0 ||
        kt_read_at(fileno(results), parsed->bytes, parsed->size,
                   index * PLACE_SIZE + BYTES_OFFSET) < 0)
        parsed->size = 0;
}
