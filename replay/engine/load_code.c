/* Loads the code that a session runs, and binds the case's variables to it. */
#include <stdlib.h>

#include "common/cuda/symbols.h"
#include "replay/engine/session.h"
#include "replay/engine/session_state.h"

static int load_module(struct kt_session *s, const void *image, CUmodule *module,
                       struct kt_error *err)
{
    struct kt_mounted_case *m = &s->mounted;
    if (KT_CU(err, cuModuleLoadData, module, image) < 0)
        return kt_error_wrap(
            err,
            "cannot load a cubin from an sm_%u GPU on this sm_%u one (--with FILE.cu rebuilds it)",
            m->replay->compute_capability, s->capability);
    m->module_is_fresh = true;
    return 0;
}

/* Loading afresh gives the variables their initial values again. */
static int load_fresh(struct kt_session *s, CUmodule *module, struct kt_error *err)
{
    CUmodule earlier = s->fresh_module;
    s->fresh_module = NULL;
    if ((earlier && KT_CU(err, cuModuleUnload, earlier) < 0) ||
        load_module(s, s->mounted.code.image, module, err) < 0)
        return -1;
    s->fresh_module = *module;
    return 0;
}

/* A recorded cubin can stay loaded, because the capture holds the values of all its variables. */
static int load_kept(struct kt_session *s, CUmodule *module, struct kt_error *err)
{
    const void *cubin = s->mounted.replay->cubin;
    KT_EACH (kept, s->kept_modules)
        if (kept->cubin == cubin) {
            *module = kept->module;
            return 0;
        }
    if (load_module(s, cubin, module, err) < 0)
        return -1;
    struct kt_kept_module *kept = KT_PUSH(s->kept_modules);
    if (!kept)
        return kt_no_memory(err);
    *kept = (struct kt_kept_module){ .cubin = cubin, .module = *module };
    return 0;
}

static int find_module(struct kt_session *s, CUmodule *module, struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->mounted;
    if (m->linked)
        return KT_CU(err, cuFuncGetModule, module, m->linked);
    /* The addresses of functions can be read only from variables that nothing has overwritten. */
    if (kt_mounted_runs_other_code(m) || m->replay->code_pointer_count)
        return load_fresh(s, module, err);
    return load_kept(s, module, err);
}

static int find_function(const struct kt_code *code, CUmodule module, const char *kernel,
                         CUfunction *function, struct kt_error *err)
{
    int status = KT_CU(err, cuModuleGetFunction, function, module, kernel);
    for (const char *name = NULL;
         status < 0 && (name = kt_symbol_respelled(code->names, code->names_size, kernel, name));)
        status = KT_CU(err, cuModuleGetFunction, function, module, name);
    return status < 0 ? kt_error_wrap(err, "the code has no kernel %.300s", kernel) : 0;
}

/* The only way to count a kernel's parameters is to ask for one too many. Debuggers report that as
 * an error of the program's, so it is done only with `may_have_more`. */
static int check_parameters(CUfunction function, const struct kt_replay_operation *operation,
                            bool may_have_more, struct kt_error *err)
{
    size_t count = operation->argument_count;
    for (size_t i = 0; i < count || (i == count && may_have_more); i++) {
        size_t offset, size, recorded = i < count ? operation->arguments[i].size : 0;
        if (kt_cu.cuFuncGetParamInfo(function, i, &offset, &size) != CUDA_SUCCESS)
            size = 0;
        if (size != recorded)
            return kt_fail(
                err,
                "the kernel's signature has changed: argument %zu has %zu bytes, and it takes %zu",
                i, recorded, size);
    }
    return 0;
}

static int find_functions(struct kt_mounted_case *m, CUmodule module, struct kt_error *err)
{
    for (size_t i = 0; i < m->replay->operation_count; i++) {
        const struct kt_replay_operation *operation = &m->replay->operations[i];
        bool replaced = i == m->code.operation;
        const char *kernel = replaced ? m->code.kernel : operation->kernel;
        if (replaced && m->linked)
            m->functions[i] = m->linked;
        else if (find_function(&m->code, module, kernel, &m->functions[i], err) < 0)
            return -1;
        bool is_other = kt_mounted_runs_other_code(m) || strcmp(kernel, operation->kernel) != 0;
        if ((m->has_other_parameters =
                 check_parameters(m->functions[i], operation, is_other, err) < 0))
            return -1;
    }
    return 0;
}

int kt_session_find_kernel(const struct kt_session *s, const struct kt_code *code, void *module,
                           void **function, struct kt_error *err)
{
    CUfunction found;
    if (find_function(code, module, code->kernel, &found, err) < 0 ||
        check_parameters(found, &s->mounted.replay->operations[code->operation], true, err) < 0)
        return -1;
    *function = found;
    return 0;
}

/* The addresses of functions can be read only from variables that nothing has overwritten, so a
 * recording's modules are loaded and bound just once. */
static int load_recorded_modules(struct kt_session *s, struct kt_error *err)
{
    struct kt_mounted_case *m = &s->mounted;
    const struct kt_replay *replay = m->replay;
    if (m->modules)
        return 0;
    if (!(m->modules = calloc(replay->module_count, sizeof(CUmodule))))
        return kt_no_memory(err);
    for (size_t i = 0; i < replay->module_count; i++)
        if (replay->modules[i] && load_module(s, replay->modules[i], &m->modules[i], err) < 0)
            return -1;
    m->module_is_fresh = false;
    for (size_t i = 0; i < replay->operation_count; i++) {
        const struct kt_replay_operation *operation = &replay->operations[i];
        if (operation->kernel && (find_function(&m->code, m->modules[operation->module],
                                                operation->kernel, &m->functions[i], err) < 0 ||
                                  check_parameters(m->functions[i], operation, false, err) < 0))
            return -1;
    }
    return kt_placement_bind(&m->placement, replay, &m->code, m->modules, s->stream, err);
}

int kt_session_load_code(struct kt_session *s, const struct kt_code *code, struct kt_error *err)
{
    struct kt_mounted_case *m = &s->mounted;
    CUmodule module;
    void *linked = NULL;
    if ((s->heap_is_used && kt_session_renew(s, err) < 0) ||
        (code->find_function && code->find_function(code->context, &linked, err) < 0))
        return -1;
    m->code = *code;
    m->linked = linked;
    m->module_is_fresh = m->has_other_parameters = false;
    if (m->replay->modules)
        return load_recorded_modules(s, err);
    /* An image is loaded afresh, so its initial values are saved anew each time. */
    if (kt_mounted_runs_other_code(m) && (!linked || m->initial.function != linked)) {
        m->initial.function = linked;
        m->initial.saved = false;
    }
    if (find_module(s, &module, err) < 0 || find_functions(m, module, err) < 0 ||
        kt_placement_bind(&m->placement, m->replay, code, &module, s->stream, err) < 0)
        return -1;
    if (s->textures.levels)
        return 0;
    return kt_textures_create(&s->textures, m->replay, &m->placement, err);
}

bool kt_session_has_other_parameters(const struct kt_session *s)
{
    return s->mounted.has_other_parameters;
}

bool kt_session_uses_shared_memory(const struct kt_session *s)
{
    const struct kt_mounted_case *m = &s->mounted;
    for (size_t i = 0; i < m->replay->operation_count; i++) {
        int bytes = 0;
        kt_cu.cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, m->functions[i]);
        if (bytes || m->replay->operations[i].shape.shared_bytes)
            return true;
    }
    return false;
}

const char *kt_session_lost_variable(const struct kt_session *s)
{
    const struct kt_mounted_case *m = &s->mounted;
    for (size_t i = 0; i < m->replay->region_count; i++)
        if (!m->placement.addresses[i] &&
            !(m->replay->regions[i].flags & (KT_REGION_AS_LOADED | KT_REGION_UNUSED)))
            return m->replay->regions[i].variable;
    return NULL;
}
