/* Shell completion and the manual page, written from the tables of commands and options so that
 * they cannot fall behind the program. Each writer prints to standard output. */
#ifndef KT_MANUAL_H
#define KT_MANUAL_H

#include "tools/cmd/command.h"

void kt_print_bash_completion(void);
void kt_print_zsh_completion(void);
void kt_print_fish_completion(void);
void kt_print_man_page(void);

/* Whether a flag's value names a file or a folder. */
bool kt_flag_takes_path(const struct kt_flag *flag);
/* Whether the next word is the flag's value. */
bool kt_flag_needs_value(const struct kt_flag *flag);
/* Whether the operand is one of the words of a usage such as "bash|zsh". */
bool kt_command_takes_choice(const struct kt_command *command);
/* Prints those words, with spaces between. */
void kt_print_choices(const struct kt_command *command);

#endif
