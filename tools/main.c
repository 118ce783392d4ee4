/* The ktrace command: the table of subcommands, the parsing of their flags, and their help. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/schema.h"
#include "common/util/log.h"
#include "common/util/progress.h"
#include "tools/cmd/command.h"
#include "tools/process/cleanup.h"

#define FIRST_FLAG 256 /* getopt's code for flag 0 */

extern const struct kt_command kt_run_command, kt_ui_command, kt_ls_command, kt_summary_command,
    kt_show_command, kt_replay_command, kt_generate_command, kt_test_command, kt_export_command,
    kt_pack_command, kt_why_command, kt_arm_command, kt_diff_command, kt_doctor_command,
    kt_env_command, kt_completion_command, kt_history_command, kt_tune_command;

/* The help lists them in this order. */
static const struct kt_command *const commands[] = {
    &kt_run_command,     &kt_ui_command,         &kt_ls_command,       &kt_summary_command,
    &kt_show_command,    &kt_replay_command,     &kt_generate_command, &kt_test_command,
    &kt_tune_command,    &kt_export_command,     &kt_pack_command,     &kt_why_command,
    &kt_history_command, &kt_arm_command,        &kt_diff_command,     &kt_doctor_command,
    &kt_env_command,     &kt_completion_command,
};

static int print_overview(FILE *out)
{
    size_t width = 0;
    fputs("ktrace cuts one kernel launch out of a running CUDA program.\n\n"
          "usage: ktrace COMMAND [OPTION...]\n\n",
          out);
    for (size_t i = 0; i < KT_COUNT(commands); i++)
        width = kt_max(width, strlen(commands[i]->name));
    for (size_t i = 0; i < KT_COUNT(commands); i++)
        fprintf(out, "  %-*s  %s\n", (int)width, commands[i]->name, commands[i]->summary);
    fputs("\nA CAPTURE is a file, a run with one capture, RUN:ID or RUN:PROCESS:ID.\n"
          "After run --record, the run is a recording, and RUN:ID is a launch inside it.\n"
          "Start with:  ktrace run -k KERNEL -n 3 -- ./app\n"
          "More:        ktrace COMMAND --help\n",
          out);
    return out == stdout ? KT_EXIT_OK : KT_EXIT_BAD_INPUT;
}

static int print_help(const struct kt_command *command, const struct kt_flag *flags)
{
    printf("ktrace %s: %s\n\nusage: ktrace %s %s\n%s", command->name, command->summary,
           command->name, command->usage, flags->name ? "\n" : "");
    for (const struct kt_flag *flag = flags; flag->name; flag++) {
        char letter[] = { '-', flag->letter, ',', '\0' }, form[64];
        snprintf(form, sizeof(form), "--%s%s%s", flag->name, kt_flag_is_optional(flag) ? "" : " ",
                 flag->value ? flag->value : "");
        printf("  %3s %-20s %s\n", flag->letter ? letter : "", form, flag->help);
    }
    if (command->takes_program)
        puts("\nEach option is also a variable: --no-timing is KTRACE_NO_TIMING=1.");
    return KT_EXIT_OK;
}

/* A command's flags in the forms that getopt_long() takes. */
struct grammar {
    struct option options[KT_FLAG_LIMIT + 2];
    char letters[2 * KT_FLAG_LIMIT + 4];
};

static int argument_kind(const struct kt_flag *flag)
{
    if (!flag->value)
        return no_argument;
    return kt_flag_is_optional(flag) ? optional_argument : required_argument;
}

static void build_grammar(struct grammar *g, const struct kt_flag *flags, bool stop_at_operand)
{
    char *letters = stpcpy(g->letters, stop_at_operand ? "+:h" : ":h");
    g->options[0] = (struct option){ "help", no_argument, NULL, 'h' };
    for (int i = 0; flags[i].name; i++) {
        g->options[i + 1] =
            (struct option){ flags[i].name, argument_kind(&flags[i]), NULL, FIRST_FLAG + i };
        if (flags[i].letter)
            *letters++ = flags[i].letter;
        if (flags[i].letter && flags[i].value)
            *letters++ = ':';
    }
}

/* getopt_long() accepts abbreviations. They are refused, because one that works today would stop
 * working when a later option shares its start. */
static bool is_spelled_out(const struct kt_flag *flag, char **argv)
{
    const char *typed = optarg == argv[optind - 1] ? argv[optind - 2] : argv[optind - 1];
    return strcspn(typed + 2, "=") == strlen(flag->name);
}

/* Cuts the command line at "--". Returns how many words are ktrace's own; those then end with NULL.
 */
static int split_off_application(int argc, char **argv, struct kt_invocation *invocation)
{
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    invocation->application = own + 1 < argc ? argv + own + 1 : NULL;
    argv[own] = NULL;
    return own;
}

static int add_repeated(struct kt_invocation *invocation, const struct kt_flag *flag,
                        struct kt_error *err)
{
    const char **values =
        strcmp(flag->name, "as") == 0 ? invocation->views : invocation->parameters;
    size_t count = 0;
    while (values[count])
        count++;
    if (count == KT_VIEW_LIMIT)
        return kt_fail(err, "--%s is given more than %d times", flag->name, KT_VIEW_LIMIT);
    values[count] = optarg;
    return 0;
}

static int parse_flags(const struct kt_command *command, const struct kt_flag *flags, int argc,
                       char **argv, struct kt_invocation *invocation, bool *wants_help,
                       struct kt_error *err)
{
    struct grammar grammar = { 0 };
    if (command->takes_application)
        argc = split_off_application(argc, argv, invocation);
    build_grammar(&grammar, flags, command->takes_program);
    for (int code;
         (code = getopt_long(argc, argv, grammar.letters, grammar.options, NULL)) != -1;) {
        int index = code - FIRST_FLAG;
        if (code == 'h') {
            *wants_help = true;
            return 0;
        }
        if (code == ':')
            return kt_fail(err, "%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt >= FIRST_FLAG)
            return kt_fail(err, "--%s takes no value", flags[optopt - FIRST_FLAG].name);
        if (code == '?' && optopt == 'h')
            return kt_fail(err, "--help takes no value");
        if (code == '?' && optopt)
            return kt_fail(err, "'%s' has no option -%c", command->name, optopt);
        if (code == '?')
            return kt_fail(err, "'%s' has no option %s", command->name, argv[optind - 1]);
        if (index >= 0 && !is_spelled_out(&flags[index], argv))
            return kt_fail(err, "options are not abbreviated: write --%s", flags[index].name);
        for (int i = 0; flags[i].name; i++)
            index = flags[i].letter == code ? i : index;
        if (kt_flag_repeats(&flags[index]) && add_repeated(invocation, &flags[index], err) < 0)
            return -1;
        if (!kt_flag_repeats(&flags[index]) && invocation->values[index] && flags[index].value)
            return kt_fail(err, "--%s is given twice", flags[index].name);
        invocation->values[index] = flags[index].value && optarg ? optarg : "1";
    }
    invocation->operands = argv + optind;
    int count = argc - optind, wanted = command->operand ? 1 : 0;
    if (count < wanted && !command->takes_application)
        return kt_fail(err, "'%s' needs a %s", command->name, command->operand);
    if (count > wanted && !command->takes_program && !command->takes_many)
        return kt_fail(err, "'%s' does not expect '%s'", command->name, argv[optind + wanted]);
    return 0;
}

/* A full disk or a closed pipe must not pass for success. */
static int check_output(int exit_code)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_code;
    kt_log("cannot write the output: %s", strerror(errno));
    return KT_EXIT_UNAVAILABLE;
}

static int run_command(const struct kt_command *command, int argc, char **argv)
{
    struct kt_flag flags[KT_FLAG_LIMIT];
    struct kt_invocation invocation = { .argv = argv,
                                        .commands = { commands, KT_COUNT(commands) } };
    struct kt_error err;
    bool wants_help = false;
    kt_command_flags(command, flags);
    int status = parse_flags(command, flags, argc - 1, argv + 1, &invocation, &wants_help, &err);
    if (status < 0) {
        kt_log("%s; see 'ktrace %s --help'", err.message, command->name);
        return KT_EXIT_BAD_INPUT;
    }
    status = wants_help ? print_help(command, flags) : command->run(&invocation, &err);
    if (status >= 0)
        return check_output(status);
    kt_log("%s", err.message);
    return (int)err.exit_code;
}

int main(int argc, char **argv)
{
    kt_cleanup_install();
    kt_progress_enable();
    if (argc < 2)
        return print_overview(stderr);
    bool help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (!strcmp(argv[1], "--version")) {
        printf("ktrace %s (format %d)\n", KT_VERSION, KT_FORMAT_VERSION);
        return check_output(KT_EXIT_OK);
    }
    if (help && argc == 2)
        return check_output(print_overview(stdout));
    const char *name = argv[help ? 2 : 1];
    for (size_t i = 0; i < KT_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return help
                       ? run_command(commands[i], 3, (char *[]){ argv[0], argv[2], "--help", NULL })
                       : run_command(commands[i], argc, argv);
    kt_log("there is no command '%s'; see 'ktrace --help'", name);
    return KT_EXIT_BAD_INPUT;
}
