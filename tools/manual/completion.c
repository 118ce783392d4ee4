/* `ktrace completion`: prints a shell's completion script, or the manual page. */
#include "tools/manual/manual.h"

static const struct {
    const char *name;
    void (*print)(struct kt_command_list commands);
} forms[] = {
    { "bash", kt_print_bash_completion },
    { "zsh", kt_print_zsh_completion },
    { "fish", kt_print_fish_completion },
    { "man", kt_print_man_page },
};

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    for (size_t i = 0; i < KT_COUNT(forms); i++)
        if (strcmp(invocation->operands[0], forms[i].name) == 0) {
            forms[i].print(invocation->commands);
            return KT_EXIT_OK;
        }
    return kt_fail(err, "there is no completion for '%s'; name bash, zsh or fish, or man",
                   invocation->operands[0]);
}

const struct kt_command kt_completion_command = {
    .name = "completion",
    .usage = "bash|zsh|fish|man",
    .summary = "print a shell's completion script, or the manual page",
    .operand = "shell's name",
    .run = run,
};
