#include "tools/ui/history.h"

#include <inttypes.h>

#include "common/read/declaration.h"
#include "common/util/view_spec.h"
#include "tools/ui/session.h"

#define NAME_SIZE sizeof(((struct kt_tensor_row *)0)->name)

/* Gives the ARG of ARG[INDEX]. A tensor's name is the only text of a request that enters a command,
 * and as an identifier it cannot pass for an option or for more of that syntax. */
static int name_pointer(const struct kt_request *request, char name[NAME_SIZE],
                        struct kt_error *err)
{
    const char *tensor = kt_request_text(request, "tensor");
    uint64_t argument, at;
    if (*tensor) {
        if (!kt_is_identifier(tensor) || snprintf(name, NAME_SIZE, "%s", tensor) >= (int)NAME_SIZE)
            return kt_fail(err, "'%.64s' is not a name that a tensor can have", tensor);
        return 0;
    }
    if (kt_request_number(request, "argument", UINT32_MAX, &argument, err) < 0 ||
        kt_request_number(request, "at", UINT32_MAX, &at, err) < 0)
        return -1;
    snprintf(name, NAME_SIZE, at ? "%" PRIu64 "+%" PRIu64 : "%" PRIu64, argument, at);
    return 0;
}

static int add_element(const struct kt_request *request, struct kt_strlist *words,
                       struct kt_error *err)
{
    const char *type_name = kt_request_text(request, "type");
    char pointer[NAME_SIZE], word[NAME_SIZE + 32];
    uint64_t index;
    enum kt_type type;
    if (name_pointer(request, pointer, err) < 0 ||
        kt_request_number(request, "index", INT64_MAX, &index, err) < 0)
        return -1;
    snprintf(word, sizeof(word), "%s[%" PRIu64 "]", pointer, index);
    if (kt_argv_add(words, err, word, NULL) < 0)
        return -1;
    if (!*type_name)
        return 0;
    if (kt_type_parse(type_name, strlen(type_name), &type, err) < 0)
        return -1;
    snprintf(word, sizeof(word), "%s=%s", pointer, kt_type_name(type));
    return kt_argv_add(words, err, "--as", word, NULL);
}

static int history_words(const struct kt_request *request, struct kt_strlist *words,
                         struct kt_error *err)
{
    struct kt_ui_launch launch;
    if (kt_ui_session_launch(request, &launch, err) < 0)
        return -1;
    if (!launch.is_recorded)
        return kt_fail(err, "only a launch in a recording has a history; make one with 'ktrace run "
                            "--record'");
    if (kt_argv_add(words, err, "ktrace", "history", launch.target, NULL) < 0 ||
        add_element(request, words, err) < 0 ||
        (kt_request_flag(request, "nan") && kt_argv_add(words, err, "--nan", NULL) < 0))
        return -1;
    return kt_argv_add(words, err, "--json", NULL);
}

int kt_route_history(struct kt_request *request, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    int status = history_words(request, &words, err);
    if (status == 0)
        status =
            kt_answer_task(request, kt_tasks_run(&request->session->tasks, &words, false, err));
    kt_strlist_free(&words);
    return status;
}
