#include "common/config/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/digest.h"
#include "common/util/numbers.h"

#define WORD_LIMIT 512

static const char *getenv_or_empty(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* The innermost launcher comes first, because torchrun may run under mpirun, and either of them
 * under Slurm. */
static const struct launcher {
    const char *rank, *size;
} launchers[] = { { "RANK", "WORLD_SIZE" },
                  { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
                  { "PMIX_RANK", "SLURM_STEP_NUM_TASKS" },
                  { "PMI_RANK", "PMI_SIZE" },
                  { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" } };

static int32_t number_in(const char *variable)
{
    const char *text = getenv_or_empty(variable);
    uint64_t number;
    return kt_take_digits(&text, &number) && !*text && number <= INT32_MAX ? (int32_t)number : -1;
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < KT_COUNT(launchers); i++)
        if (number_in(launchers[i].rank) >= 0)
            return &launchers[i];
    return NULL;
}

int32_t kt_job_rank(void)
{
    const struct launcher *launcher = find_launcher();
    return launcher ? number_in(launcher->rank) : -1;
}

int32_t kt_job_size(void)
{
    const struct launcher *launcher = find_launcher();
    return launcher ? number_in(launcher->size) : -1;
}

/* Reads the first line of a file in /proc, or gives an empty text. */
static void read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, size, file))
        line[0] = '\0';
    if (file)
        fclose(file);
}

/* Returns a field of /proc/PID/stat, by its number in proc(5). */
static uint64_t stat_field(pid_t pid, int number)
{
    char path[64], line[1024];
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    read_line(path, line, sizeof(line));
    const char *field = strrchr(line, ')');
    for (int i = 2; field && i < number; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static pid_t parent_of(pid_t pid)
{
    return (pid_t)stat_field(pid, 4);
}

/* Searches a list in /proc/PID, such as "environ", for an entry with a prefix. Unless `next` is
 * NULL, it also gives the entry after that one. */
static bool find_entry(pid_t pid, const char *list, const char *prefix, char next[WORD_LIMIT])
{
    char path[64], *entry = NULL;
    size_t capacity = 0;
    bool found = false;
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, list);
    FILE *file = fopen(path, "re");
    while (file && !found && getdelim(&entry, &capacity, '\0', file) > 0)
        found = strncmp(entry, prefix, strlen(prefix)) == 0;
    if (found && next && (found = getdelim(&entry, &capacity, '\0', file) > 0))
        snprintf(next, WORD_LIMIT, "%s", entry);
    if (file)
        fclose(file);
    free(entry);
    return found;
}

static bool started_with_variable(pid_t pid, const char *prefix)
{
    return find_entry(pid, "environ", prefix, NULL);
}

/* Hydra, the mpiexec of MPICH, names its job in no variable. But it starts one proxy on each host,
 * and tells all of them its own address. Returns that proxy, or 0. */
static pid_t find_hydra_proxy(pid_t pid, char address[WORD_LIMIT])
{
    if (!*getenv_or_empty("PMI_RANK"))
        return 0;
    do
        pid = parent_of(pid);
    while (pid > 0 && !find_entry(pid, "cmdline", "--control-port", address));
    return pid;
}

/* Returns whether the parent is an interactive shell. It has a terminal (field 7), and runs each
 * command in a new process group (field 5) of its own session (field 6). Each such command is a
 * job of its own. */
static bool starts_jobs(pid_t parent, pid_t child)
{
    return stat_field(parent, 7) != 0 && stat_field(parent, 5) != stat_field(child, 5) &&
           stat_field(parent, 6) == stat_field(child, 6);
}

/* Describes a job by the root of its process tree: the boot, that process's id and its start
 * time (field 22), which together are never reused. */
static void describe_tree(pid_t pid, char *text, size_t size)
{
    char boot[64];
    while (started_with_variable(pid, "TORCHELASTIC_RUN_ID=") && parent_of(pid) > 0)
        pid = parent_of(pid); /* up to torchrun itself */
    while (started_with_variable(parent_of(pid), "CUDA_INJECTION64_PATH=") &&
           !starts_jobs(parent_of(pid), pid))
        pid = parent_of(pid);
    read_line("/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
    snprintf(text, size, "%s %d %" PRIu64, boot, pid, stat_field(pid, 22));
}

/* Describes a job by the id that its launcher gave it. Returns false without such a launcher. */
static bool describe_launcher(char *text, size_t size)
{
    const char *run = getenv_or_empty("TORCHELASTIC_RUN_ID");
    bool several_hosts =
        strcmp(getenv_or_empty("WORLD_SIZE"), getenv_or_empty("LOCAL_WORLD_SIZE")) != 0;
    if (*getenv_or_empty("PMIX_NAMESPACE"))
        snprintf(text, size, "pmix %s", getenv_or_empty("PMIX_NAMESPACE"));
    else if (*getenv_or_empty("PMI_KVSNAME"))
        snprintf(text, size, "pmi %s", getenv_or_empty("PMI_KVSNAME"));
    /* A step of one task does not count, because in an interactive allocation it runs many
     * unrelated commands. */
    else if (*getenv_or_empty("SLURM_STEP_ID") &&
             strtol(getenv_or_empty("SLURM_STEP_NUM_TASKS"), NULL, 10) > 1)
        snprintf(text, size, "slurm %s.%s", getenv_or_empty("SLURM_JOB_ID"),
                 getenv_or_empty("SLURM_STEP_ID"));
    else if (*run && several_hosts)
        snprintf(text, size, "torchrun %s %s:%s", run, getenv_or_empty("MASTER_ADDR"),
                 getenv_or_empty("MASTER_PORT"));
    else
        return false;
    return true;
}

struct kt_job kt_job_of(pid_t pid)
{
    struct kt_job job = { 0 };
    char text[1024];
    if (*getenv_or_empty(KT_JOB_VARIABLE)) {
        snprintf(job.id, sizeof(job.id), "%s", getenv_or_empty(KT_JOB_VARIABLE));
        return job;
    }
    char address[WORD_LIMIT];
    pid_t proxy = find_hydra_proxy(pid, address);
    if (proxy)
        snprintf(text, sizeof(text), "hydra %s", address);
    else if (!describe_launcher(text, sizeof(text)))
        describe_tree(pid, text, sizeof(text));
    snprintf(job.id, sizeof(job.id), "%016" PRIx64, kt_hash(text, strlen(text)));
    /* A later Hydra may get the same port, and torchrun's id is "none" unless the user gives one.
     */
    if (proxy || kt_starts_with(text, "torchrun ")) {
        char host[72] = "";
        gethostname(host, sizeof(host) - 1);
        describe_tree(proxy ? proxy : pid, text, sizeof(text));
        snprintf(job.on_host, sizeof(job.on_host), "%s %016" PRIx64, host,
                 kt_hash(text, strlen(text)));
    }
    return job;
}
