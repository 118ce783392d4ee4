#include "tests/unit/unit.h"
#include "tracer/core/findings.h"
#include "tracer/core/link.h"
#include "tracer/core/warnings.h"

#define WARNINGS 200

static size_t notes, findings;
static struct kt_finding_row last_finding;
static char last_note[sizeof(last_finding.text)];

/* These two take the place of the link to the recorder. */
bool kt_link_put(enum kt_record_type type, const void *payload, size_t size)
{
    if (type == KT_RECORD_FINDING) {
        REQUIRE(size == sizeof(last_finding));
        memcpy(&last_finding, payload, size);
        findings++;
    } else {
        REQUIRE(type == KT_RECORD_NOTE && size < sizeof(last_note));
        memcpy(last_note, payload, size);
        last_note[size] = '\0';
        notes++;
    }
    return true;
}

bool kt_link_send(enum kt_record_type type, const void *payload, size_t size)
{
    return kt_link_put(type, payload, size);
}

static void test_a_finding_is_stored_after_warnings_have_reached_their_limit(void)
{
    for (int i = 0; i < WARNINGS; i++)
        kt_warn("warning %d", i);
    REQUIRE(notes > 0 && notes < WARNINGS);
    kt_findings_report((struct kt_finding_row){ .launch = 7, .kind = KT_FINDING_NAN },
                       "launch %d wrote a NaN", 7);
    CU_ASSERT(findings == 1 && last_finding.launch == 7 && last_finding.kind == KT_FINDING_NAN);
    CU_ASSERT_STRING_EQUAL(last_finding.text, "launch 7 wrote a NaN");
    CU_ASSERT_STRING_EQUAL(last_note, last_finding.text);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_a_finding_is_stored_after_warnings_have_reached_their_limit),
    CU_TEST_INFO_NULL,
};
