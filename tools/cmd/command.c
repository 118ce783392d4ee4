#include "tools/cmd/command.h"

#include "common/config/option_table.h"

_Static_assert(KT_OPTION_LIMIT < KT_FLAG_LIMIT,
               "`run` needs a flag for each option, and one to end the list");

void kt_command_flags(const struct kt_command *command, struct kt_flag flags[KT_FLAG_LIMIT])
{
    memcpy(flags, command->flags, sizeof(command->flags));
    flags[KT_FLAG_LIMIT - 1] = (struct kt_flag){ 0 };
    for (size_t i = 0; command->takes_program && i < kt_option_count; i++) {
        const struct kt_option *option = &kt_option_table[i];
        flags[i] = (struct kt_flag){ .name = option->name,
                                     .letter = option->letter,
                                     .value = option->value,
                                     .help = option->help };
    }
}

bool kt_flag_is_optional(const struct kt_flag *flag)
{
    return flag->value && flag->value[0] == '[';
}

bool kt_flag_repeats(const struct kt_flag *flag)
{
    return strcmp(flag->name, "as") == 0 || strcmp(flag->name, "param") == 0;
}
