#include "replay/project/restart.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/util/files.h"

/* Holds the number of a descriptor, whose file is the struct. */
#define RESTART_VARIABLE "KTRACE_REPLAY_RESTART"

void kt_restart_read(struct kt_restart *restart)
{
    const char *text = getenv(RESTART_VARIABLE);
    int fd = text ? (int)strtol(text, NULL, 10) : -1;
    if (kt_read_at(fd, restart, sizeof(*restart), 0) == 0)
        close(fd);
    else
        *restart = (struct kt_restart){ 0 };
}

void kt_restart(const struct kt_restart *restart, char **argv)
{
    char number[16];
    int fd = memfd_create("ktrace-restart", 0);
    if (fd < 0)
        return;
    snprintf(number, sizeof(number), "%d", fd);
    fflush(stdout);
    if (kt_write_at(fd, restart, sizeof(*restart), 0) == 0 &&
        setenv(RESTART_VARIABLE, number, 1) == 0)
        execv("/proc/self/exe", argv);
    close(fd);
}
