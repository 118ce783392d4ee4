#include "tracer/trace/nvtx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "common/config/environment.h"
#include "common/config/options.h"
#include "common/util/utf8.h"
#include "tracer/trace/marks.h"

/* Each domain hashes to one of this many stacks of ranges, so two domains may share one. */
#define DOMAINS 64
/* Domains and registered strings beyond this number lose their text. */
#define NAME_LIMIT 16384
#define TEXT_SIZE sizeof(((struct kt_mark *)0)->text)
#define VARIABLE "NVTX_INJECTION64_PATH"

/* The text of an NVTX call. The handle of a domain or of a registered string points to one of
 * these. */
struct name {
    bool wanted;
    uint8_t domain; /* for a domain, the index of its stack of ranges */
    char text[TEXT_SIZE];
};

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

static struct name narrow(const char *text)
{
    struct name name = { .wanted = text && options.nvtx[0] && strcmp(text, options.nvtx) == 0 };
    if (text)
        memcpy(name.text, text, strnlen(text, TEXT_SIZE - 1));
    return name;
}

static struct name wide(const wchar_t *text)
{
    char converted[sizeof(options.nvtx) + TEXT_SIZE] = "";
    if (text)
        kt_utf8_from_wide(converted, sizeof(converted), text);
    return narrow(converted);
}

static struct name of_event(const nvtxEventAttributes_t *event)
{
    if (event && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED && event->message.registered)
        return *(const struct name *)event->message.registered;
    if (event && event->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return wide(event->message.unicode);
    return narrow(event && event->messageType == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii
                                                                         : NULL);
}

/* Returns a permanent copy of a name, which is the same for the same text. The table has no lock,
 * because a fork could leave it taken. */
static void *keep(struct name name)
{
    static _Atomic(struct name *) names[NAME_LIMIT];
    static struct name nameless[] = { { false, 1, "?" }, { true, 1, "?" } };
    uint64_t hash = kt_hash(name.text, strlen(name.text));
    name.domain = (uint8_t)(1 + hash % (DOMAINS - 1));
    for (size_t step = 0; step < 64; step++) {
        _Atomic(struct name *) *slot = &names[(hash + step) % NAME_LIMIT];
        struct name *known = *slot, *fresh = known ? NULL : malloc(sizeof(*fresh));
        if (fresh) {
            *fresh = name;
            if (atomic_compare_exchange_strong(slot, &known, fresh))
                return fresh;
            free(fresh);
        }
        if (known && known->wanted == name.wanted && strcmp(known->text, name.text) == 0)
            return known;
    }
    return &nameless[name.wanted];
}

static void record(enum kt_mark_kind kind, nvtxDomainHandle_t domain, const struct name *name,
                   uint64_t range)
{
    if (options.no_marks)
        return;
    struct kt_mark mark = { .kind = kind, .range = range };
    if (domain)
        memcpy(mark.domain, ((const struct name *)domain)->text, sizeof(mark.domain) - 1);
    if (name)
        memcpy(mark.text, name->text, TEXT_SIZE);
    kt_marks_add(&mark);
}

static size_t stack_of(nvtxDomainHandle_t domain)
{
    return domain ? ((const struct name *)domain)->domain : 0;
}

static int push(nvtxDomainHandle_t domain, struct name name)
{
    size_t d = stack_of(domain);
    record(KT_MARK_PUSH, domain, &name, 0);
    thread.depth[d]++;
    if (name.wanted && !thread.wanted_depth[d]) {
        thread.wanted_depth[d] = thread.depth[d];
        thread.inside++;
    }
    return thread.depth[d] - 1;
}

static int domain_pop(nvtxDomainHandle_t domain)
{
    size_t d = stack_of(domain);
    if (!thread.depth[d])
        return -1;
    record(KT_MARK_POP, domain, NULL, 0);
    if (thread.wanted_depth[d] == thread.depth[d]) {
        thread.wanted_depth[d] = 0;
        thread.inside--;
    }
    return --thread.depth[d];
}

/* The lowest bit of a range's id says whether it is the range that --nvtx names. */
static nvtxRangeId_t start(nvtxDomainHandle_t domain, struct name name)
{
    static atomic_uint_fast64_t ranges;
    nvtxRangeId_t id = ++ranges << 1 | name.wanted;
    record(KT_MARK_START, domain, &name, id >> 1);
    if (name.wanted)
        started++;
    return id;
}

static void domain_end(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    record(KT_MARK_END, domain, NULL, id >> 1);
    if (id & 1)
        started--;
}

static void instant(nvtxDomainHandle_t domain, struct name name)
{
    record(KT_MARK_INSTANT, domain, &name, 0);
}

/* These macros define NVTX's many entry points in terms of the few functions above. */
#define RETURNS(type, name, value, ...)                                                            \
    static type name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        return (value);                                                                            \
    }
#define DOES(name, action, ...)                                                                    \
    static void name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        action;                                                                                    \
    }
#define DOMAIN nvtxDomainHandle_t domain
#define EVENT const nvtxEventAttributes_t *event

RETURNS(int, push_narrow, push(NULL, narrow(text)), const char *text)
RETURNS(int, push_wide, push(NULL, wide(text)), const wchar_t *text)
RETURNS(int, push_event, push(NULL, of_event(event)), EVENT)
RETURNS(int, domain_push, push(domain, of_event(event)), DOMAIN, EVENT)
RETURNS(int, pop, domain_pop(NULL), void)
RETURNS(nvtxRangeId_t, start_narrow, start(NULL, narrow(text)), const char *text)
RETURNS(nvtxRangeId_t, start_wide, start(NULL, wide(text)), const wchar_t *text)
RETURNS(nvtxRangeId_t, start_event, start(NULL, of_event(event)), EVENT)
RETURNS(nvtxRangeId_t, domain_start, start(domain, of_event(event)), DOMAIN, EVENT)
DOES(end, domain_end(NULL, id), nvtxRangeId_t id)
DOES(mark_narrow, instant(NULL, narrow(text)), const char *text)
DOES(mark_wide, instant(NULL, wide(text)), const wchar_t *text)
DOES(mark_event, instant(NULL, of_event(event)), EVENT)
DOES(domain_mark, instant(domain, of_event(event)), DOMAIN, EVENT)
RETURNS(nvtxStringHandle_t, register_narrow, ((void)domain, keep(narrow(text))), DOMAIN,
        const char *text)
RETURNS(nvtxStringHandle_t, register_wide, ((void)domain, keep(wide(text))), DOMAIN,
        const wchar_t *text)
RETURNS(nvtxDomainHandle_t, create_narrow, keep(narrow(text)), const char *text)
RETURNS(nvtxDomainHandle_t, create_wide, keep(wide(text)), const wchar_t *text)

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
    CORE(MarkA, mark_narrow),
    CORE(MarkW, mark_wide),
    CORE(MarkEx, mark_event),
    CORE2(DomainMarkEx, domain_mark),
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

/* Each binary that embeds NVTX calls this once. */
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
