/* Tells what a shell should offer for a flag or an operand, judging by the placeholder that the
 * help shows for it, such as FILE. */
#include <stdio.h>

#include "tools/manual/manual.h"

bool kt_flag_takes_path(const struct kt_flag *flag)
{
    static const char *const names[] = { "FILE", "DIR", "PATH", "RUN", "CODE" };
    for (size_t i = 0; flag->value && i < KT_COUNT(names); i++)
        if (strstr(flag->value, names[i]))
            return true;
    return false;
}

bool kt_flag_needs_value(const struct kt_flag *flag)
{
    return flag->value && !kt_flag_is_optional(flag);
}

bool kt_command_takes_choice(const struct kt_command *command)
{
    const char *usage = command->usage;
    return *usage && !usage[strspn(usage, "abcdefghijklmnopqrstuvwxyz|")];
}

void kt_print_choices(const struct kt_command *command)
{
    for (const char *c = command->usage; *c; c++)
        putchar(*c == '|' ? ' ' : *c);
}
