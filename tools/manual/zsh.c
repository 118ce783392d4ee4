/* Writes the completion script for zsh. It works as a file in $fpath, and can also be sourced. */
#include <stdio.h>

#include "tools/manual/manual.h"

static const char program[] = " '(-):program:_command_names -e' '*::argument:_default'";

static const char closing[] = "    esac\n"
                              "}\n"
                              "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then\n"
                              "    _ktrace \"$@\"\n"
                              "else\n"
                              "    compdef _ktrace ktrace\n"
                              "fi\n";

/* Escapes text twice: for single quotes, and for a specification of _arguments or _describe. */
static void print_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", stdout);
        else if (strchr("[]:\\", *text))
            putchar('\\');
        putchar(*text);
    }
}

static void print_flag(const struct kt_flag *flag, bool by_letter)
{
    bool optional = kt_flag_is_optional(flag);
    printf(" \\\n            '%s", kt_flag_repeats(flag) ? "*" : "");
    if (by_letter)
        printf("-%c%s[", flag->letter, flag->value ? "+" : "");
    else
        printf("--%s%s[", flag->name, optional ? "=-" : flag->value ? "=" : "");
    print_text(flag->help);
    putchar(']');
    if (flag->value) {
        fputs(optional ? "::" : ":", stdout);
        print_text(flag->value);
        fputs(kt_flag_takes_path(flag) ? ":_files" : ": ", stdout);
    }
    putchar('\'');
}

static void print_command(const struct kt_command *command)
{
    struct kt_flag flags[KT_FLAG_LIMIT];
    kt_command_flags(command, flags);
    printf("    %s)\n", command->name);
    if (command->takes_application)
        printf("        local dashes=$words[(i)--]\n"
               "        if ((dashes < CURRENT)); then\n"
               "            shift $((dashes - 1)) words\n"
               "            ((CURRENT -= dashes - 1))\n"
               "            _arguments%s\n"
               "            return\n"
               "        fi\n",
               program);
    fputs("        _arguments -S '--help[list the options]'", stdout);
    for (const struct kt_flag *flag = flags; flag->name; flag++) {
        print_flag(flag, false);
        if (flag->letter)
            print_flag(flag, true);
    }
    if (command->takes_program) {
        fputs(program, stdout);
    } else if (kt_command_takes_choice(command)) {
        fputs(" ':word:(", stdout);
        kt_print_choices(command);
        fputs(")'", stdout);
    } else if (command->operand) {
        printf(" '%s:path:_files'", command->takes_many ? "*" : "");
    }
    puts("\n        ;;");
}

void kt_print_zsh_completion(struct kt_command_list commands)
{
    puts("#compdef ktrace\n_ktrace() {\n    local -a subcommands=(");
    for (size_t i = 0; i < commands.count; i++) {
        printf("        '%s:", commands.items[i]->name);
        print_text(commands.items[i]->summary);
        puts("'");
    }
    puts("    )\n"
         "    if [[ $CURRENT == 2 && $PREFIX == -* ]]; then\n"
         "        compadd -- --help --version\n"
         "        return\n"
         "    elif [[ $CURRENT == 2 || $CURRENT$words[2] == 3help ]]; then\n"
         "        _describe command subcommands\n"
         "        return\n"
         "    fi\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    case $words[1] in");
    for (size_t i = 0; i < commands.count; i++)
        print_command(commands.items[i]);
    fputs(closing, stdout);
}
