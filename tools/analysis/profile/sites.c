#include "tools/analysis/profile/sites.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/run_layout.h"
#include "common/symbols/calls.h"
#include "common/util/files.h"
#include "common/util/map.h"
#include "common/util/paths.h"
#include "tools/analysis/profile/python_site.h"

struct kt_sites {
    struct kt_map by_text;  /* a hash -> struct kt_site */
    struct kt_map by_stack; /* a stack of the current process -> struct kt_site */
    struct kt_map files;    /* a hash of path and build -> struct kt_host_file, or NULL */
    struct kt_strlist missing;
    const struct kt_trace_index *index;
    char kept_program[PATH_MAX];
};

struct kt_sites *kt_sites_new(void)
{
    return calloc(1, sizeof(struct kt_sites));
}

static void free_site(struct kt_site *site)
{
    if (!site)
        return;
    free(site->text);
    free(site->function);
    free(site->file);
    free(site->module);
    free(site->through);
    kt_strlist_free(&site->callers);
    free(site);
}

void kt_sites_free(struct kt_sites *sites)
{
    if (!sites)
        return;
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&sites->by_text, e));)
        free_site(e->pointer);
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&sites->files, e));)
        kt_host_file_close(e->pointer);
    kt_map_clear(&sites->by_text);
    kt_map_clear(&sites->by_stack);
    kt_map_clear(&sites->files);
    kt_strlist_free(&sites->missing);
    free(sites);
}

void kt_sites_begin(struct kt_sites *sites, const struct kt_trace_index *index,
                    const char *process_folder)
{
    kt_map_clear(&sites->by_stack);
    sites->index = index;
    snprintf(sites->kept_program, PATH_MAX, "%s/../" KT_PROGRAM_FILE, process_folder);
}

const struct kt_strlist *kt_sites_missing(const struct kt_sites *sites)
{
    return &sites->missing;
}

static const struct kt_module_row *module_of(const struct kt_sites *sites,
                                             const struct kt_frame *frame)
{
    KT_EACH (module, sites->index->modules)
        if (module->module == frame->module)
            return module;
    return NULL;
}

static bool is_in(const struct kt_sites *sites, const struct kt_frame *frame,
                  enum kt_module_kind kind)
{
    const struct kt_module_row *module = module_of(sites, frame);
    return module && kt_module_is(module->path, kind);
}

static struct kt_host_file *file_of(struct kt_sites *sites, const struct kt_module_row *module)
{
    size_t known = sites->files.count;
    struct kt_map_entry *entry =
        kt_map_put(&sites->files, kt_hash(module->path, strlen(module->path)),
                   kt_hash(module->build, strlen(module->build)));
    if (entry && sites->files.count > known &&
        !(entry->pointer = kt_host_file_open(module->path, module->build)) &&
        !(entry->pointer = kt_host_file_open(sites->kept_program, module->build)))
        kt_strlist_add(&sites->missing, module->path, sizeof(module->path));
    return entry ? entry->pointer : NULL;
}

static void add_calls(struct kt_sites *sites, const struct kt_frame *frame,
                      struct kt_host_calls *calls)
{
    const struct kt_module_row *module = module_of(sites, frame);
    struct kt_host_file *file =
        module && !kt_module_is(module->path, KT_MODULE_SYSTEM) ? file_of(sites, module) : NULL;
    kt_host_calls_add(calls, module, file, frame->address);
}

/* Chooses the call that is the site. That is the first named function that is not a library's. If
 * the application's innermost module has no such name, it is the first nameless call in that
 * module. Failing both, it is the outermost call in the application's own files, where the site was
 * inlined into a library's template. */
static const struct kt_host_call *choose(const struct kt_host_calls *calls)
{
    const struct kt_host_call *nameless = NULL, *last = NULL;
    KT_EACH (call, *calls) {
        if (nameless && call->module != nameless->module)
            break;
        if (kt_host_call_is_library(call))
            nameless = NULL;
        else if (call->function[0])
            return call;
        else if (!nameless)
            nameless = call;
        last =
            kt_host_call_is_in_library(call) || strcmp(call->function, "_start") == 0 ? last : call;
    }
    return nameless ? nameless : last;
}

/* Gives a short name such as "thrust::sort", without the versioned namespace and the template
 * arguments. */
static char *name_of_library_call(const struct kt_host_call *call)
{
    char *name;
    const char *file = call->location.file;
    int prefix = (int)strcspn(call->function, ":<");
    if (!call->bare[0])
        return NULL;
    if (call->function[prefix] == ':')
        return asprintf(&name, "%.*s::%s", prefix, call->function, call->bare) < 0 ? NULL : name;
    return asprintf(&name, "%s%s", file && strstr(file, "/thrust/") ? "thrust::" : "", call->bare) <
                   0
               ? NULL
               : name;
}

static char *text_of(const struct kt_host_call *call, const char *through)
{
    char *text = NULL, *path = kt_location_path(&call->location);
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out && through)
        fprintf(out, "%s in ", through);
    if (out && call->function[0])
        fprintf(out, "%s at ", call->function);
    if (out && path)
        fprintf(out, "%s:%d", path, call->location.line);
    else if (out)
        fprintf(out, "%s+0x%" PRIx64, call->module ? basename(call->module->path) : "?",
                call->address);
    if (out)
        fclose(out);
    free(path);
    return text;
}

static struct kt_site *describe(const struct kt_host_calls *calls, const struct kt_host_call *call)
{
    struct kt_site *site = calloc(1, sizeof(*site));
    if (!site)
        return NULL;
    site->file = kt_location_path(&call->location);
    site->line = site->file ? call->location.line : 0;
    site->function = call->function[0] ? strdup(call->function) : NULL;
    site->module = call->module ? strdup(call->module->path) : NULL;
    if (call > calls->items && kt_host_call_is_library(call - 1))
        site->through = name_of_library_call(call - 1);
    site->text = text_of(call, site->through);
    while (strcmp(call->function, "main") != 0 && ++call < calls->items + calls->count &&
           site->callers.count < KT_CALLER_LIMIT) {
        char *text = kt_host_call_is_library(call) ? NULL : text_of(call, NULL);
        if (text)
            kt_strlist_add(&site->callers, text, strlen(text));
        free(text);
    }
    return site;
}

static struct kt_site *keep(struct kt_sites *sites, struct kt_site *site)
{
    uint64_t callers = 0;
    if (!site || !site->text) {
        free_site(site);
        return NULL;
    }
    KT_EACH (caller, site->callers)
        callers = callers * 31 + kt_hash(*caller, strlen(*caller));
    struct kt_map_entry *entry =
        kt_map_put(&sites->by_text, kt_hash(site->text, strlen(site->text)), callers);
    if (entry && !entry->pointer)
        entry->pointer = site;
    else
        free_site(site);
    return entry ? entry->pointer : NULL;
}

static int by_stack(const void *stack, const void *frame)
{
    return kt_order(*(const uint32_t *)stack, ((const struct kt_frame *)frame)->stack);
}

struct frame_span {
    const struct kt_frame *first, *end;
};

/* Gives a stack's frames above the driver. */
static struct frame_span frames_of(const struct kt_sites *sites, uint32_t stack)
{
    const struct kt_frame *all = sites->index->frames.items;
    size_t count = sites->index->frames.count;
    const struct kt_frame *first =
        count ? bsearch(&stack, all, count, sizeof(*all), by_stack) : NULL;
    if (!first)
        return (struct frame_span){ 0 };
    while (first > all && first[-1].stack == stack)
        first--;
    const struct kt_frame *end = first;
    while (end < all + count && end < first + KT_STACK_DEPTH && end->stack == stack)
        end++;
    for (const struct kt_frame *each = first; each < end; each++)
        if (is_in(sites, each, KT_MODULE_DRIVER))
            first = each + 1;
    return (struct frame_span){ first, end };
}

const char *kt_sites_framework(const struct kt_sites *sites, uint32_t stack)
{
    static const struct {
        const char *path, *name;
    } frameworks[] = { { "/libc10_cuda.so", "PyTorch" },
                       { "/libtorch_cuda.so", "PyTorch" },
                       { "/cupy_backends/", "CuPy" },
                       { "/xla_cuda_plugin.so", "JAX" } };
    struct frame_span span = frames_of(sites, stack);
    while (span.first != span.end && is_in(sites, span.first, KT_MODULE_LIBRARY))
        span.first++;
    const struct kt_module_row *module =
        span.first != span.end ? module_of(sites, span.first) : NULL;
    for (size_t i = 0; module && i < KT_COUNT(frameworks); i++)
        if (strstr(module->path, frameworks[i].path))
            return frameworks[i].name;
    return NULL;
}

static int by_python_site(const void *stack, const void *row)
{
    return kt_order(*(const uint32_t *)stack, ((const struct kt_python_site_row *)row)->stack);
}

/* A full disk may have lost the frame that a site names. */
static uint32_t python_frame_of(const struct kt_trace_index *index, uint32_t stack)
{
    if (!index->python_sites.count)
        return 0;
    const struct kt_python_site_row *row = bsearch(
        &stack, index->python_sites.items, index->python_sites.count, sizeof(*row), by_python_site);
    return row && row->frame <= index->python.rows.count ? row->frame : 0;
}

static struct kt_site *native_site(struct kt_sites *sites, uint32_t stack)
{
    struct kt_host_calls calls = { 0 };
    for (struct frame_span span = frames_of(sites, stack); span.first != span.end; span.first++)
        add_calls(sites, span.first, &calls);
    const struct kt_host_call *chosen = choose(&calls);
    struct kt_site *site = chosen ? describe(&calls, chosen) : NULL;
    free(calls.items);
    return site;
}

static struct kt_site *resolve(struct kt_sites *sites, uint32_t stack)
{
    const struct kt_python_frames *python = &sites->index->python;
    uint32_t frame = python_frame_of(sites->index, stack);
    struct kt_site *site =
        frame && kt_sites_framework(sites, stack) ? NULL : native_site(sites, stack);
    bool is_extension = site && site->file && site->module && !strstr(site->module, "-packages/") &&
                        !kt_module_is(site->module, KT_MODULE_PYTHON);
    if (frame && is_extension) {
        /* The callers in C would be the binding and the interpreter. */
        kt_strlist_free(&site->callers);
        kt_python_site_add_callers(site, python, frame);
    } else if (frame) {
        free_site(site);
        site = kt_python_site_new(python, frame);
    }
    return keep(sites, site);
}

const struct kt_site *kt_sites_find(struct kt_sites *sites, uint32_t stack)
{
    size_t known = sites->by_stack.count;
    struct kt_map_entry *entry = stack ? kt_map_put(&sites->by_stack, stack, 0) : NULL;
    if (entry && sites->by_stack.count > known)
        entry->pointer = resolve(sites, stack);
    return entry ? entry->pointer : NULL;
}
