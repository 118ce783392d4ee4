#include <stdio.h>
#include <stdlib.h>

#include "replay/buildsystems/makefile.h"
#include "replay/buildsystems/ninja.h"
#include "tests/unit/unit.h"

#define FOLDER "/absent/app"
#define SOURCE FOLDER "/src/k.cu"
#define RULE "\nall:\n\tnvcc $(F) src/k.cu\n"
#define ALL(flags) "nvcc " flags " src/k.cu;"

struct row {
    const char *text, *commands; /* each command ends with a semicolon */
};

static const struct row makefiles[] = {
    { "F = -DA=$(B) ${B} $B\nB = 1" RULE, ALL("-DA=1 1 1") },
    { "B = 1\nF := $(B)\nF += $(B)\nB = 2" RULE, ALL("1 1") },
    { "B = 1\nF = $(B)\nF += $(B)\nB = 2\nB ?= 3" RULE, ALL("2 2") },
    { "\xef\xbb\xbf"
      "export F = a \\\r\n\t b\\#c # d\r\nall:\r\n\t@nvcc $(F) src/k.cu\r\n",
      ALL("a b#c") },
    { "D = no\nifeq ($(D),yes)\nF = a\nelse ifneq \"$(D)\" 'no'\nF = b\nelse\n\tF = c\nendif" RULE,
      ALL("c") },
    { "ifdef D\nifndef D\nF = a\nelse\nF = b\nendif\nelse\nF += c\nendif" RULE, ALL("c") },
    { "F = a\ndefine G\nF = b\nendef\nother: F = c" RULE, ALL("a") },
    { "D = a b/c\nF = $(addprefix -I,$(D)) $(D:%=-L%) $(D:c=d) $(dir $(D)) $(notdir $(D))" RULE,
      ALL("-Ia -Ib/c -La -Lb/c a b/d ./ b/ a c") },
    { "F = $(sort -b -a -b) $(subst .,-,-Dx.y.z) $(basename a.b/c.d a.b/e) $(word 2,p q r) $(or "
      "$(X),,s)" RULE,
      ALL("-a -b -Dx-y-z a.b/c a.b/e q s") },
    { "F = -I$(FROM_THE_ENVIRONMENT) -DN=1 -Xptxas -v" RULE, ALL("-DN=1 -Xptxas -v") },
    { "F = $(filter-out -G -g%,-G -O -g3) $(if $(X),a,b) $(if 1,c) $(abspath ..) $(lastword d "
      "e)" RULE,
      ALL("-O b c /absent e") },
    { "S != date\nF = -DA=$(shell date) -I $(S) -DB `pkg-config a` -I$$HOME -DC$(HOME)" RULE,
      ALL("-DB -DC") },
    { "F = $(F)" RULE, "nvcc src/k.cu;" },
    { "%.o: src/%.cu a.h\n\tnvcc -DN=$* $<\n%.o: lib/%.cu\n\tnvcc $<" RULE,
      "nvcc src/k.cu;nvcc -DN=k ./src/k.cu;" },
    { "a.o b.o: %.o: %.cu ; nvcc $^\n.cu.o:\n\t$(NVCC) -c $<", "nvcc ./src/k.cu;-c ./src/k.cu;" },
    { "k: src/k.cu\n\techo $<; cd src && ccache /x/nvcc \"-DT=a b\" k.cu\n\tnvcc k.cu",
      "ccache /x/nvcc -DT=a b k.cu;" },
};

static const struct row ninja_files[] = {
    { "f = -DA\nrule c\n  command = nvcc $f ${g}x $in\nbuild k.o: c " SOURCE " | a.h\n  g = $f$ \n",
      "nvcc -DA -DA x " SOURCE ";" },
    { "rule c\r\n  # no\r\n  command = nvcc $\r\n    $f $in\r\nbuild a.o: c a.cu\r\n  f = -DB\r\n"
      "build c$:k.o: c " SOURCE "\r\n",
      "nvcc " SOURCE ";" },
    { "rule c\n  command = nvcc $in\nbuild a.o: c a.cu | " SOURCE "\nbuild k.o: d " SOURCE, "" },
};

static int read_text(const char *text, bool ninja, char *result, size_t size, struct kt_error *err)
{
    struct kt_compile_commands commands = { .source = SOURCE };
    FILE *file = fopen(unit_scratch_file(), "w");
    REQUIRE(file);
    fputs(text, file);
    fclose(file);
    int status = ninja ? kt_ninja_commands(unit_scratch_file(), &commands, err)
                       : kt_makefile_commands(unit_scratch_file(), FOLDER, &commands, err);
    *result = '\0';
    KT_EACH (command, commands.found)
        KT_EACH (word, command->words)
            snprintf(result + strlen(result), size - strlen(result), "%s%s", *word,
                     word + 1 < command->words.items + command->words.count ? " " : ";");
    kt_compile_commands_free(&commands);
    return status;
}

static void expect_rows(const struct row *rows, size_t count, bool ninja)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        char result[512];
        EXPECT(read_text(row->text, ninja, result, sizeof(result), &(struct kt_error){ 0 }) == 0,
               row->text);
        EXPECT(strcmp(result, row->commands) == 0, row->text);
    }
}

static void test_a_makefile_gives_the_commands_that_make_would_run(void)
{
    expect_rows(makefiles, KT_COUNT(makefiles), false);
}

static void test_a_ninja_file_gives_the_commands_that_ninja_would_run(void)
{
    expect_rows(ninja_files, KT_COUNT(ninja_files), true);
}

static void test_text_that_doubles_without_end_is_refused(void)
{
    for (int ninja = 0; ninja < 2; ninja++) {
        char text[2048] = "F = 0123456789\n", result[16];
        struct kt_error err;
        for (int i = 0; i < 60; i++)
            snprintf(text + strlen(text), sizeof(text) - strlen(text), "F %s ${F}${F}\n",
                     ninja ? "=" : ":=");
        CU_ASSERT_EQUAL(read_text(text, ninja, result, sizeof(result), &err), -1);
        CU_ASSERT_PTR_NOT_NULL(strstr(err.message, "expands to more than 256"));
    }
}

static void test_mutated_files_give_only_known_words(void)
{
    static const char marks[] = "$(){}%:=,;#\\\n\t \"'`|";
    for (int round = 0; round < 3000; round++) {
        bool ninja = round % 4 == 0;
        char text[512], result[4096];
        snprintf(text, sizeof(text), "%s",
                 ninja ? ninja_files[unit_below(KT_COUNT(ninja_files))].text
                       : makefiles[unit_below(KT_COUNT(makefiles))].text);
        for (uint64_t changes = 1 + unit_below(4); changes--;)
            text[unit_below(strlen(text))] = marks[unit_below(strlen(marks))];
        if (read_text(text, ninja, result, sizeof(result), &(struct kt_error){ 0 }) == 0)
            EXPECT(!strpbrk(result, "$" KT_UNKNOWN_TEXT), text);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_makefile_gives_the_commands_that_make_would_run),
    TEST(test_a_ninja_file_gives_the_commands_that_ninja_would_run),
    TEST(test_text_that_doubles_without_end_is_refused),
    TEST(test_mutated_files_give_only_known_words),
    CU_TEST_INFO_NULL,
};
