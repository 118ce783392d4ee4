#pragma once
#include <sim/vec.h>

void unneeded_advance(Vec *places, const Vec *speeds, int count);
