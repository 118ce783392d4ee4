#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standin/standin.h"

#define SCALE "_Z5scalePffi"
#define DIVIDE "_Z6dividePKfPffi"

/* Only where x[7] has grown past 50, and so from the third step on; and then only until 100. */
static bool is_third_step(void **arguments)
{
    float seventh = (*(float **)arguments[0])[7];
    return seventh > 50 && seventh < 100;
}

static bool wrong(const CUlaunchConfig *config, void **arguments)
{
    standin_find_kernel(SCALE)->run(config, arguments);
    (*(float **)arguments[0])[7] += is_third_step(arguments) ? 0.001F : 0;
    return true;
}

static bool empty(const CUlaunchConfig *config, void **arguments)
{
    return true;
}

static bool faulty(const CUlaunchConfig *config, void **arguments)
{
    return standin_find_kernel(SCALE)->run(config, arguments) && !is_third_step(arguments);
}

static bool deadly(const CUlaunchConfig *config, void **arguments)
{
    return faulty(config, arguments) || raise(SIGKILL);
}

static bool crashing(const CUlaunchConfig *config, void **arguments)
{
    return false;
}

static bool crashing_later(const CUlaunchConfig *config, void **arguments)
{
    static int launches;
    return standin_find_kernel(SCALE)->run(config, arguments) && ++launches < 4;
}

/* Faults, and takes its own file away from the next worker. */
static bool vanishing(const CUlaunchConfig *config, void **arguments)
{
    return faulty(config, arguments) || remove("flees.cubin") != 0;
}

static bool noisy(const CUlaunchConfig *config, void **arguments)
{
    static int launches;
    standin_find_kernel(SCALE)->run(config, arguments);
    (*(float **)arguments[0])[7] += 0.0001F * (float)(1 + launches++ % 3);
    return true;
}

/* Gives up by itself, like every spinning kernel of the tests. */
static bool hanging(const CUlaunchConfig *config, void **arguments)
{
    return standin_yield(30000) || standin_find_kernel(SCALE)->run(config, arguments);
}

/* Varies as `noisy` does, and is also a little off in an element that is always right there. */
static bool noisy_and_off(const CUlaunchConfig *config, void **arguments)
{
    noisy(config, arguments);
    (*(float **)arguments[0])[999] += 0.0325F;
    return true;
}

/* The rest are edits of divide(), whose output may hold the answer already. */
static bool lazy(const CUlaunchConfig *config, void **arguments)
{
    CUlaunchConfig fewer = *config;
    fewer.blockDimX--;
    return standin_find_kernel(DIVIDE)->run(&fewer, arguments);
}

static bool by_heart(const CUlaunchConfig *config, void **arguments)
{
    for (unsigned i = 0; i < config->blockDimX; i++)
        (*(float **)arguments[1])[i] = (float)i / 2;
    return true;
}

static bool blending(const CUlaunchConfig *config, void **arguments)
{
    float *out = *(float **)arguments[1], old = out[3];
    standin_find_kernel(DIVIDE)->run(config, arguments);
    out[3] += 0 * old;
    return true;
}

/* It takes every input to be positive. */
static bool unsigned_divide(const CUlaunchConfig *config, void **arguments)
{
    float *out = *(float **)arguments[1];
    standin_find_kernel(DIVIDE)->run(config, arguments);
    for (unsigned i = 0; i < config->blockDimX; i++)
        out[i] = out[i] < 0 ? -out[i] : out[i];
    return true;
}

/* It stores one element too many, with the value that is there in the recorded memory. */
static bool off_by_one(const CUlaunchConfig *config, void **arguments)
{
    (*(float **)arguments[1])[config->blockDimX] = (float)config->blockDimX;
    return standin_find_kernel(DIVIDE)->run(config, arguments);
}

/* The element after the last lies in no allocation. */
static bool overrunning(const CUlaunchConfig *config, void **arguments)
{
    (*(float **)arguments[0])[*(int *)arguments[2]] = 0;
    return standin_find_kernel(SCALE)->run(config, arguments);
}

static _Atomic bool has_been_slow;

float standin_take_slowness(void)
{
    bool was_slow = has_been_slow;
    has_been_slow = false;
    return was_slow ? 5 : 1;
}

static bool slow(const CUlaunchConfig *config, void **arguments)
{
    usleep(5000);
    has_been_slow = true;
    return standin_find_kernel(DIVIDE)->run(config, arguments);
}

static bool hanging_divide(const CUlaunchConfig *config, void **arguments)
{
    return standin_yield(30000) || standin_find_kernel(DIVIDE)->run(config, arguments);
}

static struct edit {
    const char *mark;
    const char *of;                                              /* the kernel; NULL for scale() */
    bool (*run)(const CUlaunchConfig *config, void **arguments); /* NULL: it is gone */
    size_t count_size; /* of the last parameter, if that has changed */
    CUmodule module;   /* the last that had it */
    struct standin_kernel kernel;
} edits[] = { { .mark = "EDIT wrong", .run = wrong },
              { .mark = "EDIT empty", .run = empty },
              { .mark = "EDIT fault", .run = faulty },
              { .mark = "EDIT death", .run = deadly },
              { .mark = "EDIT crash", .run = crashing },
              { .mark = "EDIT later", .run = crashing_later },
              { .mark = "EDIT flees", .run = vanishing },
              { .mark = "EDIT noisy", .run = noisy },
              { .mark = "EDIT hangs", .run = hanging },
              { .mark = "EDIT wider", .run = empty, .count_size = 8 },
              { .mark = "EDIT rough", .run = noisy_and_off },
              { .mark = "EDIT idles", .of = DIVIDE, .run = empty },
              { .mark = "EDIT skips", .of = DIVIDE, .run = lazy },
              { .mark = "EDIT knows", .of = DIVIDE, .run = by_heart },
              { .mark = "EDIT blend", .of = DIVIDE, .run = blending },
              { .mark = "EDIT signs", .of = DIVIDE, .run = unsigned_divide },
              { .mark = "EDIT drags", .of = DIVIDE, .run = slow },
              { .mark = "EDIT trips", .of = DIVIDE, .run = crashing },
              { .mark = "EDIT stall", .of = DIVIDE, .run = hanging_divide },
              { .mark = "EDIT extra", .of = DIVIDE, .run = off_by_one },
              { .mark = "EDIT leaks", .run = overrunning },
              { .mark = "EDIT gone" } };

void standin_note_edit(CUmodule module, const void *image, size_t size)
{
    const char *unmarked = getenv("STANDIN_EDIT"); /* the mark that other cubins count as having */
    for (size_t i = 0; i < sizeof(edits) / sizeof(*edits); i++)
        if (memmem(image, size, edits[i].mark, strlen(edits[i].mark)) ||
            (unmarked && strcmp(unmarked, edits[i].mark) == 0 && !memmem(image, size, "EDIT ", 5)))
            edits[i].module = module;
}

const struct standin_kernel *standin_edited(CUmodule module, const struct standin_kernel *kernel)
{
    for (struct edit *e = edits; kernel && e < edits + sizeof(edits) / sizeof(*edits); e++)
        if (e->module == module && strcmp(kernel->name, e->of ? e->of : SCALE) == 0) {
            e->kernel = *kernel;
            e->kernel.run = e->run;
            if (e->count_size)
                e->kernel.sizes[2] = e->count_size;
            return e->run ? &e->kernel : NULL;
        }
    return kernel;
}
