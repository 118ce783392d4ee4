/* Writes the completion script for fish. */
#include <stdio.h>

#include "tools/manual/manual.h"

/* The script has its own test for the subcommand, because __fish_seen_subcommand_from would mistake
 * a run named "test" for that command. */
static const char opening[] = "function __ktrace_in\n"
                              "    set -l words (commandline -opc)\n"
                              "    test \"$words[2]\" = \"$argv[1]\"\n"
                              "end\n"
                              "complete -c ktrace -f\n"
                              "complete -c ktrace -n __ktrace_in -l version\n"
                              "complete -c ktrace -l help\n";

static void end_with_description(const char *text)
{
    fputs(" -d '", stdout);
    for (; *text; text++)
        printf("%s%c", *text == '\'' || *text == '\\' ? "\\" : "", *text);
    puts("'");
}

static void begin_rule(const struct kt_command *command)
{
    printf("complete -c ktrace -n '__ktrace_in %s'", command->name);
}

static void print_command(const struct kt_command *command)
{
    struct kt_flag flags[KT_FLAG_LIMIT];
    kt_command_flags(command, flags);
    printf("complete -c ktrace -n '__ktrace_in; or __ktrace_in help' -a %s", command->name);
    end_with_description(command->summary);
    for (const struct kt_flag *flag = flags; flag->name; flag++) {
        begin_rule(command);
        printf(" -l %s", flag->name);
        if (flag->letter)
            printf(" -s %c", flag->letter);
        if (kt_flag_needs_value(flag))
            fputs(kt_flag_takes_path(flag) ? " -r -F" : " -x", stdout);
        end_with_description(flag->help);
    }
    if (kt_command_takes_choice(command)) {
        begin_rule(command);
        fputs(" -a '", stdout);
        kt_print_choices(command);
        puts("'");
    } else if (command->operand || command->takes_program) {
        begin_rule(command);
        puts(" -F");
    }
}

void kt_print_fish_completion(struct kt_command_list commands)
{
    fputs(opening, stdout);
    for (size_t i = 0; i < commands.count; i++)
        print_command(commands.items[i]);
}
