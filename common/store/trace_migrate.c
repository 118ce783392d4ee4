/* The wording here is that of stored files. It must not follow changes to the tracer's messages:
 *
 *   launch ID (KERNEL) wrote the first NaN: ...[; that type is a guess, so this is only a suspect]
 *   launch ID (KERNEL) failed with ERROR; capturing its inputs
 *   launch ID (KERNEL) was still running after --wait; capturing its inputs
 */
#include "common/store/trace_migrate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ON_FAULT_ENDING "; capturing its inputs"

/* The first row that matches is taken, so a phrase comes before any prefix of itself. */
static const struct phrase {
    const char *text, *ending;
    enum kt_finding_kind kind;
} phrases[] = {
    { ") wrote the first NaN or infinity", "", KT_FINDING_NAN_OR_INF },
    { ") wrote the first NaN", "", KT_FINDING_NAN },
    { ") wrote the first infinity", "", KT_FINDING_INF },
    { ") failed with ", ON_FAULT_ENDING, KT_FINDING_FAULT },
    { ") was still running after --wait", ON_FAULT_ENDING, KT_FINDING_HANG },
};

bool kt_migrate_note_to_finding(const char *note, struct kt_finding_row *finding)
{
    char *rest;
    if (!kt_starts_with(note, "launch "))
        return false;
    uint64_t launch = strtoull(note + strlen("launch "), &rest, 10);
    if (!launch || !kt_starts_with(rest, " ("))
        return false;
    /* Such a launch only met the driver's shutdown. */
    if (strstr(rest, ") failed with CUDA_ERROR_DEINITIALIZED"))
        return false;
    for (const struct phrase *phrase = phrases; phrase < phrases + KT_COUNT(phrases); phrase++) {
        if (!strstr(rest, phrase->text) || !kt_ends_with(rest, phrase->ending))
            continue;
        /* The kernel's name may hold any word, so only the text after it is searched. */
        bool guessed = strstr(strrchr(rest, ')'), "suspect");
        *finding = (struct kt_finding_row){
            .launch = launch,
            .kind = phrase->kind,
            .certainty = guessed ? KT_CERTAINTY_SUSPECTED : KT_CERTAINTY_PROVEN,
        };
        snprintf(finding->text, sizeof(finding->text), "%s", note);
        return true;
    }
    return false;
}
