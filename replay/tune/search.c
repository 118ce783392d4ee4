#include "replay/tune/search.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/digest.h"
#include "common/util/embedded.h"
#include "replay/code/compile_triton.h"

/* The build generates this from optimiser.py. */
extern const struct kt_embedded kt_tune_files[];

const char *const kt_search_method_names[] = { "all", "optuna", "random" };

static bool list_words(const struct kt_space *space, const char *python, uint64_t seed,
                       struct kt_strlist *words)
{
    bool is_whole =
        kt_strlist_add(words, python, SIZE_MAX) >= 0 &&
        kt_strlist_add(words, "-Wignore", SIZE_MAX) >= 0 &&
        kt_strlist_add(words, "-c", SIZE_MAX) >= 0 &&
        kt_strlist_add(words, (const char *)kt_tune_files->bytes, kt_tune_files->size) >= 0 &&
        kt_strlist_format(words, "%" PRIu32, (uint32_t)seed) >= 0;
    KT_EACH (t, *space)
        is_whole = is_whole && kt_strlist_format(words, "%s%zu", t->is_numeric ? "" : "-",
                                                 t->values.count) >= 0;
    return is_whole && KT_PUSH(*words); /* which is NULL */
}

static int spawn(struct kt_search *s, const struct kt_strlist *words, struct kt_error *err)
{
    posix_spawn_file_actions_t actions;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return kt_fail_unavailable(err, "cannot start the optimiser: %s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int cause = posix_spawn(&s->optimiser, words->items[0], &actions, NULL, words->items, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!(s->answers = fdopen(s->socket = ends[0], "r")))
        return kt_no_memory(err);
    return cause ? kt_fail_unavailable(err, "cannot run '%s': %s", words->items[0], strerror(cause))
                 : 0;
}

static int read_answer(const struct kt_search *s, char line[32], struct kt_error *err)
{
    return fgets(line, 32, s->answers) ? 0 : kt_fail_unavailable(err, "the optimiser has ended");
}

int kt_search_open(struct kt_search *s, const struct kt_space *space, bool tries_all, uint64_t seed,
                   struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    char python[PATH_MAX], line[32];
    *s = (struct kt_search){ .method = tries_all ? KT_SEARCH_ALL : KT_SEARCH_RANDOM,
                             .size = kt_space_size(space),
                             .dice = seed << 32 };
    if (tries_all || kt_find_python(python, &(struct kt_error){ 0 }) < 0)
        return 0;
    int status =
        list_words(space, python, seed, &words) ? spawn(s, &words, err) : kt_no_memory(err);
    kt_strlist_free(&words);
    if (status < 0 || read_answer(s, line, err) < 0)
        return -1;
    if (strcmp(line, "ready\n") == 0)
        s->method = KT_SEARCH_OPTUNA;
    return 0;
}

/* An optimiser that has ended is noticed at its next answer. */
static void say(const struct kt_search *s, const char *line)
{
    send(s->socket, line, strlen(line), MSG_NOSIGNAL);
}

int kt_search_ask(struct kt_search *s, uint64_t *configuration, struct kt_error *err)
{
    char line[32];
    if (s->asked == s->size)
        return 0;
    *configuration = s->asked++;
    if (s->method == KT_SEARCH_OPTUNA) {
        say(s, "ask\n");
        if (read_answer(s, line, err) < 0)
            return -1;
        *configuration = strtoull(line, NULL, 10) % s->size;
    }
    while (s->method == KT_SEARCH_RANDOM && s->seen.count < s->asked) {
        s->dice++;
        *configuration = kt_hash(&s->dice, sizeof(s->dice)) % s->size;
        if (!kt_map_put(&s->seen, *configuration, 0))
            return kt_no_memory(err);
    }
    return 1;
}

void kt_search_tell(struct kt_search *s, uint64_t configuration, double cost)
{
    char line[64];
    snprintf(line, sizeof(line), "tell %" PRIu64 " %.9g\n", configuration, cost);
    if (s->method == KT_SEARCH_OPTUNA)
        say(s, line);
}

/* A compiler's process may still hold the socket, so closing it would not be enough. */
void kt_search_close(struct kt_search *s)
{
    if (s->answers) {
        shutdown(s->socket, SHUT_WR);
        fclose(s->answers);
    }
    if (s->optimiser)
        waitpid(s->optimiser, NULL, 0);
    kt_map_clear(&s->seen);
    *s = (struct kt_search){ 0 };
}
