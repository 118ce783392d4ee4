#include "common/config/environment.h"

#include <stdio.h>
#include <stdlib.h>

struct kt_variable_name kt_option_variable(const struct kt_option *option)
{
    struct kt_variable_name name;
    snprintf(name.text, sizeof(name.text), "KTRACE_%s", option->name);
    /* toupper() follows the application's locale, in which 'i' may not become 'I'. */
    for (char *c = name.text; *c; c++)
        if (*c == '-')
            *c = '_';
        else if (*c >= 'a' && *c <= 'z')
            *c = (char)(*c - 'a' + 'A');
    return name;
}

bool kt_options_from_environment(struct kt_options *options, void (*warn)(const char *message))
{
    bool good = true, selection_good = true;
    kt_options_init(options);
    for (size_t i = 0; i < kt_option_count; i++) {
        const struct kt_option *option = &kt_option_table[i];
        struct kt_variable_name name = kt_option_variable(option);
        const char *text = getenv(name.text);
        struct kt_error err, warning;
        if (!text || !*kt_skip_spaces(text) || kt_options_set(options, option, text, &err) == 0)
            continue;
        kt_error_set(&warning, err.exit_code, "%s: %s; %s", name.text, err.message,
                     option->selects ? "nothing will be captured" : "ignoring it");
        if (warn)
            warn(warning.message);
        good = false;
        selection_good &= !option->selects;
    }
    if (!selection_good)
        kt_options_select_nothing(options);
    return good;
}
