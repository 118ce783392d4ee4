/* Turns the suspects that stand into findings, and the undecided ones into notes. */
#ifndef KT_WORDING_H
#define KT_WORDING_H

#include "replay/check/checker.h"

int kt_wording_write(struct kt_checker *checker, struct kt_error *err);
/* Lists as unchecked an access to an owner that the launch may be meant to reach, once for each
 * kernel. */
void kt_wording_note_stray(struct kt_checker *checker, const struct kt_suspect *stray);

#endif
