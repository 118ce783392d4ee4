#include "tracer/nvtx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "common/digest.h"
#include "common/options.h"

#define DOMAINS 64 /* more than this share stacks */
#define VARIABLE "NVTX_INJECTION64_PATH"

/* As a registered string's handle and as a started range's id: all that matters of either. */
enum { OTHER = 1, WANTED = 2 };

static struct kt_options options;
static atomic_int started;
static _Thread_local struct {
    int depth[DOMAINS], wanted_depth[DOMAINS];
    int inside;
} thread;

bool kt_nvtx_inside(void)
{
    return thread.inside || started > 0;
}

void kt_nvtx_offer(void)
{
    Dl_info self;
    if (dladdr(&options, &self))
        setenv(VARIABLE, self.dli_fname, 0);
}

static bool wanted_narrow(const char *name)
{
    return name && strcmp(name, options.nvtx) == 0;
}

static bool wanted_wide(const wchar_t *name)
{
    char narrow[sizeof(options.nvtx)];
    return name && wcstombs(narrow, name, sizeof(narrow)) < sizeof(narrow) && wanted_narrow(narrow);
}

static bool wanted_event(const nvtxEventAttributes_t *event)
{
    if (event && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
        return (uintptr_t)event->message.registered == WANTED;
    if (event && event->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return wanted_wide(event->message.unicode);
    return event && event->messageType == NVTX_MESSAGE_TYPE_ASCII &&
           wanted_narrow(event->message.ascii);
}

static int push(nvtxDomainHandle_t domain, bool wanted)
{
    size_t d = (uintptr_t)domain % DOMAINS;
    thread.depth[d]++;
    if (wanted && !thread.wanted_depth[d]) {
        thread.wanted_depth[d] = thread.depth[d];
        thread.inside++;
    }
    return thread.depth[d] - 1;
}

static int domain_pop(nvtxDomainHandle_t domain)
{
    size_t d = (uintptr_t)domain % DOMAINS;
    if (!thread.depth[d])
        return -1;
    if (thread.wanted_depth[d] == thread.depth[d]) {
        thread.wanted_depth[d] = 0;
        thread.inside--;
    }
    return --thread.depth[d];
}

static nvtxRangeId_t start(bool wanted)
{
    started += wanted;
    return wanted ? WANTED : OTHER;
}

static nvtxDomainHandle_t domain_named(const void *name, size_t size)
{
    return (nvtxDomainHandle_t)(uintptr_t)(1 + kt_hash(name, size) % (DOMAINS - 1));
}

/* NVTX's functions, each in terms of the few above. */
#define RETURNS(type, name, value, ...)                                                            \
    static type name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        return (value);                                                                            \
    }
#define STRING(wanted) (nvtxStringHandle_t)(uintptr_t)((wanted) ? WANTED : OTHER)

RETURNS(int, push_narrow, push(NULL, wanted_narrow(name)), const char *name)
RETURNS(int, push_wide, push(NULL, wanted_wide(name)), const wchar_t *name)
RETURNS(int, push_event, push(NULL, wanted_event(event)), const nvtxEventAttributes_t *event)
RETURNS(int, domain_push, push(domain, wanted_event(event)), nvtxDomainHandle_t domain,
        const nvtxEventAttributes_t *event)
RETURNS(int, pop, domain_pop(NULL), void)
RETURNS(nvtxRangeId_t, start_narrow, start(wanted_narrow(name)), const char *name)
RETURNS(nvtxRangeId_t, start_wide, start(wanted_wide(name)), const wchar_t *name)
RETURNS(nvtxRangeId_t, start_event, start(wanted_event(event)), const nvtxEventAttributes_t *event)
RETURNS(nvtxRangeId_t, domain_start, ((void)domain, start(wanted_event(event))),
        nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
RETURNS(nvtxStringHandle_t, register_narrow, ((void)domain, STRING(wanted_narrow(name))),
        nvtxDomainHandle_t domain, const char *name)
RETURNS(nvtxStringHandle_t, register_wide, ((void)domain, STRING(wanted_wide(name))),
        nvtxDomainHandle_t domain, const wchar_t *name)
RETURNS(nvtxDomainHandle_t, create_narrow, domain_named(name, name ? strlen(name) : 0),
        const char *name)
RETURNS(nvtxDomainHandle_t, create_wide,
        domain_named(name, name ? wcslen(name) * sizeof(*name) : 0), const wchar_t *name)

static void end(nvtxRangeId_t id)
{
    started -= id == WANTED;
}

static void domain_end(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    end(id);
}

#define CORE(id, function)                                                                         \
    {                                                                                              \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##id, (NvtxFunctionPointer)(function)                  \
    }
#define CORE2(id, function)                                                                        \
    {                                                                                              \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##id, (NvtxFunctionPointer)(function)                \
    }

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} functions[] = {
    CORE(RangePushA, push_narrow),
    CORE(RangePushW, push_wide),
    CORE(RangePushEx, push_event),
    CORE(RangePop, pop),
    CORE(RangeStartA, start_narrow),
    CORE(RangeStartW, start_wide),
    CORE(RangeStartEx, start_event),
    CORE(RangeEnd, end),
    CORE2(DomainRangePushEx, domain_push),
    CORE2(DomainRangePop, domain_pop),
    CORE2(DomainRangeStartEx, domain_start),
    CORE2(DomainRangeEnd, domain_end),
    CORE2(DomainRegisterStringA, register_narrow),
    CORE2(DomainRegisterStringW, register_wide),
    CORE2(DomainCreateA, create_narrow),
    CORE2(DomainCreateW, create_wide),
};

static void read_options(void)
{
    kt_options_from_environment(&options, NULL);
}

__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

/* Called once by each binary that embeds NVTX. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    pthread_once(&once, read_options);
    for (size_t i = 0; callbacks && i < KT_COUNT(functions); i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (callbacks->GetModuleFunctionTable(functions[i].module, &table, &size) &&
            functions[i].id < size && table[functions[i].id])
            *table[functions[i].id] = functions[i].function;
    }
    return 1;
}
