#include "tracer/context/python_exit.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tracer/core/state.h"
#include "tracer/core/warnings.h"

/* All of these are in Python's stable interface. */
static struct {
    int (*Py_AddPendingCall)(int (*)(void *), void *);
    void *(*PyImport_ImportModuleLevel)(const char *, void *, void *, void *, int);
    void *(*PyCFunction_NewEx)(void *, void *, void *);
    void *(*PyObject_CallMethod)(void *, const char *, const char *, ...);
    void *(*PyLong_FromLong)(long);
    void (*Py_DecRef)(void *);
    void (*PyErr_Clear)(void);
} api;

static atomic_uint readers;
static atomic_bool closed, requested;

bool kt_python_exit_start(void)
{
#define LOAD(name) (api.name = dlsym(RTLD_DEFAULT, #name))
    return LOAD(Py_AddPendingCall) && LOAD(PyImport_ImportModuleLevel) && LOAD(PyCFunction_NewEx) &&
           LOAD(PyObject_CallMethod) && LOAD(PyLong_FromLong) && LOAD(Py_DecRef) &&
           LOAD(PyErr_Clear);
}

/* A reader never needs the GIL, so this can keep it. A forked child has no readers, whatever it
 * has inherited in the count. */
static void *await_readers(void *self, void *unused)
{
    (void)self, (void)unused;
    closed = true;
    for (uint64_t start = kt_steady_clock(); readers && getpid() == kt_tracer.pid;)
        kt_poll_pause(start);
    return api.PyLong_FromLong(0);
}

/* Python runs this on its main thread, with the GIL, at the latest before the atexit functions. */
static int register_at_exit(void *unused)
{
    static struct kt_python_method method = { "ktrace_await_readers", await_readers,
                                              KT_METHOD_WITHOUT_ARGUMENTS, NULL };
    (void)unused;
    /* The plainer way to import depends on the builtins of whatever code was interrupted. */
    void *module = api.PyImport_ImportModuleLevel("atexit", NULL, NULL, NULL, 0);
    void *function = module ? api.PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    void *result = function ? api.PyObject_CallMethod(module, "register", "O", function) : NULL;
    if (!result) {
        closed = true;
        api.PyErr_Clear();
    }
    api.Py_DecRef(result);
    api.Py_DecRef(function);
    api.Py_DecRef(module);
    return 0;
}

/* The main thread is the one that ends the interpreter, so its own frames are always safe. */
bool kt_python_exit_hold(const struct kt_python_layout *python, bool is_main_thread)
{
    if (is_main_thread)
        return !python->is_finalizing() && python->this_thread();
    readers++;
    bool may_read = !python->is_finalizing() && !closed && python->this_thread();
    if (may_read && !requested && !atomic_exchange(&requested, true) &&
        api.Py_AddPendingCall(register_at_exit, NULL) < 0) {
        requested = false;
        may_read = false;
    }
    if (!may_read)
        readers--;
    if (!may_read && closed && !python->is_finalizing() && python->this_thread())
        kt_note("Python is ending, so launches from its other threads get no lines from now on");
    return may_read;
}

void kt_python_exit_release(bool is_main_thread)
{
    if (!is_main_thread)
        readers--;
}
