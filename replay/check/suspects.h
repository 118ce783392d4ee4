/* A check's first replay. It follows every operation's accesses, and lists what may be a bug. */
#ifndef KT_SUSPECTS_H
#define KT_SUSPECTS_H

#include "replay/check/checker.h"

int kt_suspects_find(struct kt_checker *checker, struct kt_error *err);

#endif
