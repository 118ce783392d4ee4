/* Writes the manual page in roff. The page has no date, so that builds are reproducible. */
#include <stdio.h>

#include "common/config/environment.h"
#include "common/config/options.h"
#include "tools/manual/manual.h"

static const char opening[] =
    ".TH KTRACE 1 \"\" \"ktrace " KT_VERSION "\" \"User Commands\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "ktrace \\- cut one kernel launch out of a running CUDA program\n"
    ".SH SYNOPSIS\n"
    ".B ktrace\n"
    ".IR COMMAND \" [\" OPTION ...]\n"
    ".br\n"
    ".B ktrace \\-\\-help\n"
    "|\n"
    ".B \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "ktrace traces a CUDA program with no rebuild, and captures the launches that you select.\n"
    "A capture replays bit for bit, and can become a small CUDA project or a regression test.\n"
    ".PP\n"
    "A RUN is the folder that ktrace writes for one run of a program.\n"
    "A CAPTURE is a file, a run with one capture, RUN:ID or RUN:PROCESS:ID.\n"
    "Replaying a capture runs its GPU code, so treat a stranger's as you would their program.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n"
    ".B CUDA_INJECTION64_PATH\n"
    "Set to the path of libktrace.so, it traces a program as\n"
    ".B ktrace run\n"
    "does, with the variables that are named beside that command's options.\n"
    "A switch is turned on with 1.\n"
    "The bare name will do after\n"
    ".BR \"eval \\(dq$(ktrace env)\\(dq\" .\n"
    ".TP\n"
    ".B NVTX_INJECTION64_PATH\n"
    "Set to the same, it adds NVTX ranges and marks to such a trace.\n"
    ".TP\n"
    ".B CUDA_HOME\n"
    "A toolkit in which to look for CUPTI and nvcc.\n"
    ".TP\n"
    ".B NVCC\n"
    "The compiler for generated projects and .cu files.\n"
    ".TP\n"
    ".B KTRACE_LIBCLANG\n"
    "The libclang with which to read a kernel's source.\n"
    ".TP\n"
    ".B KTRACE_SANITIZER\n"
    "The libsanitizer-public.so with which to follow what kernels read and write.\n"
    ".TP\n"
    ".B PYTHON\n"
    "The Python that compiles Triton's kernels.\n"
    ".TP\n"
    ".BR CXX \", \" XDG_CACHE_HOME\n"
    "The compiler for the adapter to PyTorch, and the folder that holds ktrace's cache.\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nFine.\n"
    ".TP\n.B 1\nA difference, a fault or a failed test.\n"
    ".TP\n.B 2\nBad usage or a bad file.\n"
    ".TP\n.B 3\nCannot run or cannot judge here.\n"
    ".PP\n"
    ".B ktrace run\n"
    "passes on the application's status.\n"
    ".SH EXAMPLES\n"
    "Capture the third launch of blur, replay it, and make a project of it:\n"
    ".PP\n"
    ".RS\n"
    ".nf\n"
    "ktrace run \\-o one \\-k blur \\-n 3 \\-\\- ./app\n"
    "ktrace replay one\n"
    "ktrace generate one \\-o project\n"
    ".fi\n"
    ".RE\n"
    ".SH SEE ALSO\n"
    "The full manual is in\n"
    ".IR share/doc/ktrace ,\n"
    "where ktrace is installed.\n";

/* Escapes hyphens and quotes, which roff would otherwise typeset as characters that a shell does
 * not accept. */
static void print_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else
            printf("%s%c", *text == '-' ? "\\" : "", *text);
    }
}

/* The zero-width character \& keeps roff from reading a leading full stop as a request. */
static void print_line(const char *text)
{
    fputs("\\&", stdout);
    print_text(text);
    putchar('\n');
}

static void print_flag(const struct kt_flag *flag, const struct kt_option *option)
{
    fputs(".TP\n\\fB", stdout);
    if (flag->letter)
        printf("\\-%c\\fR, \\fB", flag->letter);
    print_text("--");
    print_text(flag->name);
    fputs(kt_flag_needs_value(flag) ? " \\fI" : "\\fI", stdout);
    print_text(flag->value ? flag->value : "");
    fputs("\\fR", stdout);
    if (option)
        printf("  (%s)", kt_option_variable(option).text);
    putchar('\n');
    print_line(flag->help);
}

static void print_command(const struct kt_command *command)
{
    struct kt_flag flags[KT_FLAG_LIMIT];
    kt_command_flags(command, flags);
    printf(".SS ktrace %s ", command->name);
    print_line(kt_starts_with(command->usage, " ") ? "" : command->usage);
    print_line(command->summary);
    for (const struct kt_flag *flag = flags; flag->name; flag++)
        print_flag(flag, strcmp(command->name, "run") == 0 ? kt_option_named(flag->name) : NULL);
}

void kt_print_man_page(struct kt_command_list commands)
{
    fputs(opening, stdout);
    for (size_t i = 0; i < commands.count; i++)
        print_command(commands.items[i]);
    fputs(closing, stdout);
}
