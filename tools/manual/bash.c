/* Writes the completion script for bash. The script does not need the bash-completion package. */
#include <stdio.h>

#include "tools/manual/manual.h"

static const char opening[] = "_ktrace() {\n"
                              "    local word=$2 before=${COMP_WORDS[COMP_CWORD - 1]} i\n"
                              "    local words='' flags='' values='' paths='' operand=''\n"
                              "    COMPREPLY=()\n"
                              "    case $COMP_CWORD:${COMP_WORDS[1]} in\n";

static const char closing[] =
    "    esac\n"
    "    # bash makes three words of --name=value.\n"
    "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    if [[ $operand == program || $operand == path-then-program ]]; then\n"
    "        for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "            [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
    "            flags='' values='' operand=program\n"
    "            ((i + 1 == COMP_CWORD)) || operand=path\n"
    "            break\n"
    "        done\n"
    "    fi\n"
    "    if [[ \"$values \" == *\" $before \"* ]]; then\n"
    "        [[ \"$paths \" != *\" $before \"* ]] || compopt -o default\n"
    "    elif [[ $word == -* && $flags ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$flags\" -- \"$word\")\n"
    "    elif [[ $words ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
    "    elif [[ $operand == program && $word != */* ]]; then\n"
    "        compopt -o default\n"
    "        mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
    "    elif [[ $operand ]]; then\n"
    "        compopt -o default\n"
    "    fi\n"
    "}\n"
    "complete -F _ktrace ktrace\n";

static void print_spellings(const char *variable, const struct kt_flag *flags,
                            bool (*wanted)(const struct kt_flag *))
{
    printf("        %s='", variable);
    for (const struct kt_flag *flag = flags; flag->name; flag++) {
        if (wanted(flag))
            printf(" --%s", flag->name);
        if (wanted(flag) && flag->letter)
            printf(" -%c", flag->letter);
    }
    puts("'");
}

static void print_command(const struct kt_command *command)
{
    struct kt_flag flags[KT_FLAG_LIMIT];
    kt_command_flags(command, flags);
    printf("    *:%s)\n        flags='--help", command->name);
    for (const struct kt_flag *flag = flags; flag->name; flag++)
        printf(" --%s", flag->name);
    puts("'");
    print_spellings("values", flags, kt_flag_needs_value);
    print_spellings("paths", flags, kt_flag_takes_path);
    if (kt_command_takes_choice(command)) {
        fputs("        words='", stdout);
        kt_print_choices(command);
        puts("'");
    } else if (command->takes_application) {
        puts("        operand=path-then-program");
    } else if (command->operand || command->takes_program) {
        printf("        operand=%s\n", command->takes_program ? "program" : "path");
    }
    puts("        ;;");
}

void kt_print_bash_completion(struct kt_command_list commands)
{
    printf("%s    1:* | 2:help)\n        flags='--help --version'\n        words='help", opening);
    for (size_t i = 0; i < commands.count; i++)
        printf(" %s", commands.items[i]->name);
    puts("'\n        ;;");
    for (size_t i = 0; i < commands.count; i++)
        print_command(commands.items[i]);
    fputs(closing, stdout);
}
