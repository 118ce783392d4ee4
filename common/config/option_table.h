/* The table of a recording's options. It drives the flags of `ktrace run`, its help, the manual
 * page, shell completion and the KTRACE_* variables. A new option is a member of struct kt_options
 * and a row here, with a parser from option_values.h. */
#ifndef KT_OPTION_TABLE_H
#define KT_OPTION_TABLE_H

#include "common/config/option_values.h"

#define KT_OPTION_LIMIT 63 /* rows that the table may have */

struct kt_option {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help, in [=] if it may be left out; NULL for a switch */
    const char *help;
    size_t offset; /* of its member in struct kt_options */
    kt_option_parser *parse;
    bool selects; /* ignoring it would make ktrace capture other launches than the user meant */
};

extern const struct kt_option kt_option_table[];
extern const size_t kt_option_count;
const struct kt_option *kt_option_named(const char *name); /* NULL if there is none */

/* Leaves the option as it was on failure. The message does not name the option. */
int kt_options_set(struct kt_options *options, const struct kt_option *option, const char *text,
                   struct kt_error *err);

#endif
