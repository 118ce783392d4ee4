#include "tracer/context/adapters.h"

#include <dlfcn.h>

#include "common/util/install.h"
#include "common/util/log.h"
#include "tracer/context/blocks.h"
#include "tracer/context/launch_tensors.h"
#include "tracer/context/lifetimes.h"
#include "tracer/context/operators.h"
#include "tracer/context/origins.h"
#include "tracer/context/python_layout.h"
#include "tracer/context/steps.h"
#include "tracer/context/triton_sources.h"
#include "tracer/core/spawn.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"

#define FILE_INPUT 257 /* Py_file_input */

static const char loader[] =
    "import importlib.util, os, sys\n"
    "if name not in sys.modules:\n"
    "    spec = importlib.util.spec_from_file_location(name, os.fsdecode(path))\n"
    "    sys.modules[name] = importlib.util.module_from_spec(spec)\n"
    "    spec.loader.exec_module(sys.modules[name])\n"
    "sys.modules[name].start(api, enter_module, exit_module)\n";

/* All of these are in Python's stable interface. */
static struct {
    int (*Py_AddPendingCall)(int (*)(void *), void *);
    void *(*PyImport_ImportModuleLevel)(const char *, void *, void *, void *, int);
    void *(*Py_BuildValue)(const char *, ...);
    void *(*Py_CompileString)(const char *, const char *, int);
    void *(*PyEval_EvalCode)(void *, void *, void *);
    int (*PyErr_ExceptionMatches)(void *);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(void *);
    void *(*PyCFunction_NewEx)(void *, void *, void *);
    unsigned long (*PyLong_AsUnsignedLong)(void *);
    void *(*PyBool_FromLong)(long);
    void **PyExc_Exception;
} python;

static char package[PATH_MAX];
static atomic_bool wants_retry;

static void note(const char *text)
{
    if (kt_tracer.active)
        kt_note("%s", text);
}

static void log_text(const char *text)
{
    kt_log("%s", text);
}

static void try_again(void)
{
    wants_retry = true;
}

static uint32_t number_module(const char *path)
{
    return kt_tracer.active ? kt_origins_number_module(path) : 0;
}

static void set_source(const char *file, uint32_t line, const struct kt_adapter_source *source)
{
    if (kt_tracer.active)
        kt_python_stacks_set_source(file, line, source);
}

static struct kt_adapter_api api = {
    .note = note,
    .log = log_text,
    .spawn = kt_spawn_unseen,
    .try_again = try_again,
    .follow_passes = kt_origins_follow_passes,
    .number_module = number_module,
    .enter_module = kt_operators_enter_module,
    .exit_module = kt_operators_exit_module,
    .call_model = kt_steps_call_model,
    .enter_backward = kt_operators_enter_backward,
    .exit_backward = kt_operators_exit_backward,
    .enter_operator = kt_operators_enter,
    .exit_operator = kt_operators_exit,
    .run_node = kt_operators_run_node,
    .set_storage_queries = kt_launch_tensors_set_queries,
    .set_source = set_source,
    .set_block_lister = kt_blocks_set_lister,
    .add_block = kt_blocks_add,
    .change_block = kt_lifetimes_add_block,
    .add_triton_source = kt_triton_sources_add,
};

/* Every call of a module makes these two, so Python has them as functions of its own too, which are
 * several times quicker to call than ctypes is. */
static void *enter_module(void *self, void *number)
{
    (void)self;
    return python.PyBool_FromLong(
        kt_operators_enter_module((uint32_t)python.PyLong_AsUnsignedLong(number)));
}

static void *exit_module(void *self, void *unused)
{
    (void)self, (void)unused;
    kt_operators_exit_module();
    return python.PyBool_FromLong(0);
}

static struct kt_python_method methods[] = {
    { "enter_module", enter_module, KT_METHOD_WITH_ONE_ARGUMENT, NULL },
    { "exit_module", exit_module, KT_METHOD_WITHOUT_ARGUMENTS, NULL },
};

/* Python runs this with the GIL. An exception such as KeyboardInterrupt is the application's, and
 * is left for it. */
static int load(void *unused)
{
    (void)unused;
    if (!kt_tracer.active)
        return 0;
    void *builtins = python.PyImport_ImportModuleLevel("builtins", NULL, NULL, NULL, 0);
    void *globals =
        builtins
            ? python.Py_BuildValue("{s:O,s:s,s:y,s:K,s:N,s:N}", "__builtins__", builtins, "name",
                                   "_ktrace_adapters", "path", package, "api",
                                   (unsigned long long)(uintptr_t)&api, "enter_module",
                                   python.PyCFunction_NewEx(&methods[0], NULL, NULL), "exit_module",
                                   python.PyCFunction_NewEx(&methods[1], NULL, NULL))
            : NULL;
    void *code =
        globals ? python.Py_CompileString(loader, "<frozen importlib ktrace>", FILE_INPUT) : NULL;
    void *result = code ? python.PyEval_EvalCode(code, globals, globals) : NULL;
    bool is_interrupted = !result && !python.PyErr_ExceptionMatches(*python.PyExc_Exception);
    if (!result && !is_interrupted) {
        python.PyErr_Clear();
        kt_note("launches get no modules, operators or tensors, because Python could not load '%s'",
                package);
    }
    python.Py_DecRef(result);
    python.Py_DecRef(code);
    python.Py_DecRef(globals);
    python.Py_DecRef(builtins);
    return is_interrupted ? -1 : 0;
}

void kt_adapters_start(bool is_waiting)
{
    const struct kt_options *options = &kt_tracer.options;
    struct kt_error err;
    kt_python_stacks_start();
    if (!kt_tracer.reads_python)
        return;
    api.is_waiting = is_waiting;
    api.wants_tensors = kt_tracer.prepared && kt_options_want_tensors(options);
    kt_tracer.reads_python = kt_tracer.locates_launches = !is_waiting;
    kt_tracer.wants_tensors = api.wants_tensors && !is_waiting;
#define LOAD(name) (python.name = dlsym(RTLD_DEFAULT, #name))
    if (!(LOAD(Py_AddPendingCall) && LOAD(PyImport_ImportModuleLevel) && LOAD(Py_BuildValue) &&
          LOAD(Py_CompileString) && LOAD(PyEval_EvalCode) && LOAD(PyErr_ExceptionMatches) &&
          LOAD(PyErr_Clear) && LOAD(Py_DecRef) && LOAD(PyCFunction_NewEx) &&
          LOAD(PyLong_AsUnsignedLong) && LOAD(PyBool_FromLong) && LOAD(PyExc_Exception)))
        return;
    if (kt_installed_path("lib/ktrace/adapters/__init__.py", package, &err) < 0) {
        kt_note("launches get no modules, operators or tensors: %s", err.message);
        return;
    }
    api.wants_few_operators = kt_options_trace_lightly(options) && !options->at.text[0];
    api.wants_triton_sources = kt_tracer.prepared;
    api.wants_lifetimes = kt_tracer.prepared && options->check;
    api.wants_blocks = kt_tracer.prepared && kt_options_want_blocks(options);
    try_again();
    kt_adapters_retry();
}

void kt_adapters_wake(void)
{
    if (!api.is_waiting)
        return;
    api.is_waiting = false;
    kt_tracer.reads_python = kt_tracer.locates_launches = true;
    kt_tracer.wants_tensors = api.wants_tensors;
    if (package[0])
        try_again();
    kt_adapters_retry();
}

void kt_adapters_retry(void)
{
    if (wants_retry && atomic_exchange(&wants_retry, false) && kt_python_stacks_is_running() &&
        python.Py_AddPendingCall(load, NULL) < 0)
        wants_retry = true;
}
