#include "common/store/trace_migrate.h"
#include "tests/unit/unit.h"

static void test_each_stored_wording_becomes_its_row(void)
{
    static const struct {
        const char *note;
        enum kt_finding_kind kind;
        enum kt_certainty certainty;
    } rows[] = {
        { "launch 7 (k) wrote the first NaN: f32 element 0 at argument 0", KT_FINDING_NAN,
          KT_CERTAINTY_PROVEN },
        { "launch 7 (k) wrote the first NaN or infinity: f32 element 0 at argument 0+8",
          KT_FINDING_NAN_OR_INF, KT_CERTAINTY_PROVEN },
        { "launch 7 (k) wrote the first infinity: f16 element 1 at argument 2; that type is a "
          "guess, so this is only a suspect",
          KT_FINDING_INF, KT_CERTAINTY_SUSPECTED },
        { "launch 7 (rank_suspects) wrote the first NaN: f32 element 0 at argument 0",
          KT_FINDING_NAN, KT_CERTAINTY_PROVEN },
        { "launch 7 (k) failed with CUDA_ERROR_ASSERT; capturing its inputs", KT_FINDING_FAULT,
          KT_CERTAINTY_PROVEN },
        { "launch 7 (k) was still running after --wait; capturing its inputs", KT_FINDING_HANG,
          KT_CERTAINTY_PROVEN },
    };
    for (size_t i = 0; i < KT_COUNT(rows); i++) {
        struct kt_finding_row row = { .other_launch = 1 };
        EXPECT(kt_migrate_note_to_finding(rows[i].note, &row) && row.launch == 7 &&
                   row.other_launch == 0 && row.kind == rows[i].kind &&
                   row.certainty == rows[i].certainty && strcmp(row.text, rows[i].note) == 0,
               rows[i].note);
    }
}

static void test_other_notes_are_no_findings(void)
{
    static const char *const notes[] = {
        "",
        "launch 7",
        "launch 0 (k) wrote the first NaN",
        "launch 7 (k) was not watched: earlier work had already failed with CUDA_ERROR_ASSERT",
        "launch 7 (k), or work before it, failed with CUDA_ERROR_ASSERT, so watching stops",
        "--keep dropped the older part of this trace, up to launch 7",
    };
    for (size_t i = 0; i < KT_COUNT(notes); i++)
        EXPECT(!kt_migrate_note_to_finding(notes[i], &(struct kt_finding_row){ 0 }), notes[i]);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_each_stored_wording_becomes_its_row),
    TEST(test_other_notes_are_no_findings),
    CU_TEST_INFO_NULL,
};
