#include "tools/cmd/command.h"

#include "common/config/options.h"

const struct kt_command *const kt_commands[] = {
    &kt_run_command,    &kt_ui_command,     &kt_ls_command,       &kt_summary_command,
    &kt_show_command,   &kt_replay_command, &kt_generate_command, &kt_test_command,
    &kt_export_command, &kt_pack_command,   &kt_why_command,      &kt_arm_command,
    &kt_diff_command,   &kt_doctor_command, &kt_env_command,      &kt_completion_command,
};
const size_t kt_command_count = KT_COUNT(kt_commands);

void kt_command_flags(const struct kt_command *command, struct kt_flag flags[KT_FLAG_LIMIT])
{
    memcpy(flags, command->flags, sizeof(command->flags));
    for (size_t i = 0; command->takes_program && i < kt_option_count; i++) {
        const struct kt_option *option = &kt_option_table[i];
        flags[i] = (struct kt_flag){ option->name, option->letter, option->value, option->help };
    }
}

bool kt_flag_is_optional(const struct kt_flag *flag)
{
    return flag->value && flag->value[0] == '[';
}
