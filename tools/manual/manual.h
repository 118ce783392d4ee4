/* Writes shell completion scripts and the manual page to standard output. They are made from the
 * tables of commands and options, so they always match the program. */
#ifndef KT_MANUAL_H
#define KT_MANUAL_H

#include "tools/cmd/command.h"

void kt_print_bash_completion(struct kt_command_list commands);
void kt_print_zsh_completion(struct kt_command_list commands);
void kt_print_fish_completion(struct kt_command_list commands);
void kt_print_man_page(struct kt_command_list commands);

/* Whether a flag's value names a file or a folder. */
bool kt_flag_takes_path(const struct kt_flag *flag);
/* Whether a flag takes the next word of the command line as its value. */
bool kt_flag_needs_value(const struct kt_flag *flag);
/* Whether a command's operand is one of a fixed set of words, as in the usage "bash|zsh". */
bool kt_command_takes_choice(const struct kt_command *command);
/* Prints that set of words, separated by spaces. */
void kt_print_choices(const struct kt_command *command);

#endif
