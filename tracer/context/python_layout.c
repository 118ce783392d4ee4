#include "tracer/context/python_layout.h"

#include <dlfcn.h>
#include <stdlib.h>

#define OLDEST 9
#define FIRST_SELF_DESCRIBING 13
#define NEWEST (OLDEST + (int)KT_COUNT(rows) - 1)

/* These come from each version's headers, in the order of enum kt_python_field. From 3.13 on the
 * interpreter publishes its offsets, in the _Py_DebugOffsets at the start of _PyRuntime, and a row
 * says where each is found in there. */
static const uint16_t rows[][KT_PYTHON_FIELD_COUNT] = {
    { 24, 24, 32, 104, 0, 104, 112, 120, 40, 0 },         /* 3.9 */
    { 24, 24, 32, 96, 0, 104, 112, 120, 40, 0 },          /* 3.10 */
    { 56, 48, 32, 56, 69, 112, 120, 136, 72, 184 },       /* 3.11 */
    { 56, 8, 0, 56, 70, 112, 120, 136, 68, 192 },         /* 3.12 */
    { 184, 232, 240, 248, 264, 280, 288, 304, 312, 344 }, /* 3.13 */
    { 208, 256, 264, 272, 288, 320, 328, 344, 352, 384 }, /* 3.14 */
    { 208, 320, 328, 336, 352, 384, 392, 408, 416, 448 }, /* 3.15 */
};

/* A version is "3.12.1 (main, ...". Layouts still change between the previews of a release. */
static bool parse_release(const char *version, int *minor)
{
    char *end;
    if (!kt_starts_with(version, "3."))
        return false;
    *minor = (int)strtol(version + strlen("3."), &end, 10);
    end += strspn(end, ".0123456789");
    return *end == ' ' || *end == '+';
}

/* The type of an object is its second word, apart from builds without the GIL and debugging builds
 * that trace references. */
static bool has_plain_objects(const void *code_type)
{
    return code_type && ((void *const *)code_type)[1] == dlsym(RTLD_DEFAULT, "PyType_Type");
}

int kt_python_layout_find(struct kt_python_layout *layout, struct kt_error *err)
{
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (!get_version)
        return 0;
    const char *version = get_version(), *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    int length = (int)strcspn(version, " ");
    if (!parse_release(version, &layout->minor) || layout->minor < OLDEST || layout->minor > NEWEST)
        return kt_fail(err, "ktrace reads the releases of CPython 3.%d to 3.%d, and this is %.*s",
                       OLDEST, NEWEST, length, version);
    bool describes_itself = layout->minor >= FIRST_SELF_DESCRIBING;
    layout->code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    layout->this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    layout->holds_gil = dlsym(RTLD_DEFAULT, "PyGILState_Check");
    layout->is_finalizing =
        dlsym(RTLD_DEFAULT, describes_itself ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    if (!has_plain_objects(layout->code_type) || !layout->this_thread || !layout->is_finalizing ||
        (describes_itself && (!runtime || memcmp(runtime, "xdebugpy", strlen("xdebugpy")) != 0)))
        return kt_fail(err, "this Python %.*s is free-threaded, or another special build", length,
                       version);
    for (size_t i = 0; i < KT_PYTHON_FIELD_COUNT; i++) {
        layout->offsets[i] = rows[layout->minor - OLDEST][i];
        if (describes_itself)
            memcpy(&layout->offsets[i], runtime + layout->offsets[i], sizeof(layout->offsets[i]));
    }
    return 1;
}
