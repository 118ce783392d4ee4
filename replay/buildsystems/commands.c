#include "replay/buildsystems/commands.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>
#include <stdlib.h>

#define COMMAND_LIMIT 16

/* A Makefile often finds nvcc through a shell, or leaves its name to the environment. The command
 * then starts with unknown text or with a flag. */
static bool compiles(const struct kt_compile_command *command, const char *source)
{
    const struct kt_strlist *words = &command->words;
    bool by_nvcc = words->count && strchr("-" KT_UNKNOWN_TEXT, words->items[0][0]);
    KT_EACH (word, *words) {
        if (by_nvcc && strcmp(basename(*word), basename(source)) == 0 &&
            kt_same_file(kt_path_absolute(command->folder.path, *word).path, source))
            return true;
        by_nvcc |= strstr(basename(*word), "nvcc") != NULL;
    }
    return false;
}

/* A flag whose value is unknown goes with it, or it would take the next word for its value. */
static int add_known_words(const struct kt_strlist *words, struct kt_strlist *known)
{
    static const char *const unknown = "$" KT_UNKNOWN_TEXT;
    static const char *const with_value[] = { "-I", "-D",    "-U",       "-isystem",   "-include",
                                              "-o", "-arch", "-gencode", "-Xcompiler", "-Xptxas" };
    for (size_t i = 0; i < words->count; i++) {
        bool dropped = strpbrk(words->items[i], unknown);
        /* -I$(ROOT) is left bare if the environment defines ROOT, and must not take the next flag.
         */
        const char *next = i + 1 < words->count ? words->items[i + 1] : "-";
        for (size_t k = 0; k < KT_COUNT(with_value); k++)
            dropped |= !strcmp(words->items[i], with_value[k]) &&
                       (strpbrk(next, unknown) ||
                        (with_value[k][1] != 'X' && (*next == '-' || kt_ends_with(next, ".cu"))));
        if (!dropped && kt_strlist_add(known, words->items[i], SIZE_MAX) < 0)
            return -1;
    }
    return 0;
}

static int end_command(struct kt_compile_commands *commands, struct kt_compile_command *command)
{
    int status = 0;
    if (command->words.count == 2 && strcmp(command->words.items[0], "cd") == 0) {
        command->folder = kt_path_absolute(command->folder.path, command->words.items[1]);
    } else if (commands->found.count < COMMAND_LIMIT && compiles(command, commands->source)) {
        struct kt_compile_command *added = KT_PUSH(commands->found);
        if (added)
            added->folder = command->folder;
        status = added ? add_known_words(&command->words, &added->words) : -1;
    }
    kt_strlist_free(&command->words);
    command->words = (struct kt_strlist){ 0 };
    return status;
}

static void hide_backquoted(char *line)
{
    for (char *start, *end; (start = strchr(line, '`')) && (end = strchr(start + 1, '`'));
         line = end)
        memset(start, KT_UNKNOWN_TEXT[0], (size_t)(end - start) + 1);
}

int kt_compile_commands_add(struct kt_compile_commands *commands, const char *folder,
                            const char *line)
{
    if (!strstr(line, basename(commands->source)))
        return 0;
    struct kt_compile_command command = { .folder = kt_path_absolute(NULL, folder) };
    char *copy = strdup(line);
    if (!copy)
        return -1;
    hide_backquoted(copy);
    char **argv = buildargv(copy);
    int status = 0;
    for (char **word = argv; status == 0 && *word; word++) {
        bool joins = !strcmp(*word, "&&") || !strcmp(*word, "||") || !strcmp(*word, "|");
        bool ends = kt_ends_with(*word, ";");
        size_t length = joins ? 0 : strlen(*word) - (ends ? 1 : 0);
        if (length && kt_strlist_add(&command.words, *word, length) < 0)
            status = -1;
        if (joins || ends)
            status |= end_command(commands, &command);
    }
    status |= end_command(commands, &command);
    freeargv(argv);
    free(copy);
    return status;
}

void kt_compile_commands_free(struct kt_compile_commands *commands)
{
    KT_EACH (command, commands->found)
        kt_strlist_free(&command->words);
    free(commands->found.items);
    *commands = (struct kt_compile_commands){ .source = commands->source };
}
