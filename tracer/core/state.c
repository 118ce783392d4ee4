#include "tracer/core/state.h"

struct kt_tracer kt_tracer;
