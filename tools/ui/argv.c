#include "tools/ui/argv.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/log.h"
#include "tools/output/shell.h"

int kt_argv_add(struct kt_strlist *words, struct kt_error *err, ...)
{
    va_list list;
    int status = 0;
    va_start(list, err);
    for (const char *word; status == 0 && (word = va_arg(list, const char *));)
        status = kt_strlist_add(words, word, SIZE_MAX) < 0 ? kt_no_memory(err) : 0;
    va_end(list);
    return status;
}

int kt_argv_add_all(struct kt_strlist *words, char *const *more, struct kt_error *err)
{
    for (; *more; more++)
        if (kt_argv_add(words, err, *more, NULL) < 0)
            return -1;
    return 0;
}

char *kt_argv_line(const struct kt_strlist *words)
{
    char *line = NULL;
    size_t size;
    FILE *out = open_memstream(&line, &size);
    if (!out)
        return NULL;
    KT_EACH (word, *words)
        fprintf(out, "%s%s", word == words->items ? "" : " ", kt_shell_word(*word).text);
    fclose(out);
    return line;
}

void kt_argv_exec(const struct kt_strlist *words)
{
    char self[PATH_MAX], **argv = calloc(words->count + 1, sizeof(*argv));
    const char *program = words->items[0];
    /* The program's real path is used while it still exists, so that `ps` shows its name. */
    if (strcmp(program, "ktrace") == 0)
        program = realpath("/proc/self/exe", self) ? self : "/proc/self/exe";
    if (argv)
        execvp(program, memcpy(argv, words->items, words->count * sizeof(*argv)));
    kt_log("cannot run '%s': %s", words->items[0], strerror(errno));
    _exit(KT_EXIT_UNAVAILABLE);
}
