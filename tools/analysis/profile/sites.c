#include "tools/analysis/profile/sites.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/run_layout.h"
#include "common/util/files.h"
#include "common/util/map.h"
#include "common/util/paths.h"
#include "tools/analysis/profile/locate.h"
#include "tools/analysis/profile/python_site.h"

#define NAME_ROOM 256

struct kt_sites {
    struct kt_map by_text;  /* a hash -> struct kt_site */
    struct kt_map by_stack; /* a stack of the current process -> struct kt_site */
    struct kt_map files;    /* a hash of path and build -> struct kt_host_file, or NULL */
    struct kt_strlist missing;
    const struct kt_trace_index *index;
    char kept_program[PATH_MAX];
};

/* One function on a stack, inlined or not. */
struct stack_call {
    const struct kt_module_row *module; /* NULL for code in no file */
    uint64_t address;
    struct kt_location location;
    char function[NAME_ROOM], bare[NAME_ROOM]; /* empty when it has no name */
};

struct stack_calls {
    struct stack_call *items;
    size_t count, capacity;
};

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DRIVER_MODULES LIST("libktrace.so", "libcupti.so", "libcuda.so")
#define LIBRARY_MODULES                                                                            \
    LIST("libcudart.so", "libcublas", "libcufft", "libcudnn", "libcusolver", "libcusparse",        \
         "libcurand", "libcutensor", "libnccl", "libnpp", "libnvjpeg")
#define SYSTEM_MODULES                                                                             \
    LIST("libstdc++.so", "libc.so", "libpthread.so", "libasan.so", "libgomp.so", "ld-linux")
#define PYTHON_MODULES LIST("libffi", "_ctypes", "_cffi_backend", "libpython3", "python3")
#define LIBRARY_NAMESPACES                                                                         \
    LIST("thrust::", "cub::", "cuda::", "std::", "__gnu_cxx::", "cudart::", "libcudart_static_",   \
         "__cudart", "ktrace::", "_start")
#define LIBRARY_FOLDERS                                                                            \
    LIST("/thrust/", "/cub/", "/cccl/", "/include/cuda/", "/include/c++/", "/cuda_runtime.h",      \
         "/include/ktrace/")
#define RUNTIME_FUNCTIONS                                                                          \
    LIST("cudaMalloc", "cudaHostAlloc", "cudaHostRegister", "cudaMemcpy", "cudaMemset",            \
         "cudaFuncSetCacheConfig", "cudaDeviceSetCacheConfig", "cudaDeviceSynchronize",            \
         "cudaThreadSynchronize")

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !kt_starts_with(text, *starts))
        starts++;
    return *starts != NULL;
}

static bool is_module(const struct kt_module_row *module, const char *const *names)
{
    return module && starts_with_any(basename(module->path), names);
}

static bool is_library_header(const char *file)
{
    const char *suffix = file ? strrchr(file, '.') : NULL;
    /* A project may well keep its own .c, .cpp and .cu files in a folder called thrust. */
    if (!file || (suffix && kt_starts_with(suffix, ".c") && strcmp(suffix, ".cuh") != 0))
        return false;
    for (const char *const *folder = LIBRARY_FOLDERS; *folder; folder++)
        if (strstr(file, *folder))
            return true;
    return false;
}

static bool is_in_library(const struct stack_call *call)
{
    return is_module(call->module, LIBRARY_MODULES) || is_module(call->module, SYSTEM_MODULES);
}

static bool is_library(const struct stack_call *call)
{
    return is_in_library(call) || is_library_header(call->location.file) ||
           starts_with_any(call->function, LIBRARY_NAMESPACES) ||
           (!call->location.file && starts_with_any(call->bare, RUNTIME_FUNCTIONS));
}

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

static void name_call(struct stack_call *call)
{
    const char *symbol = call->location.symbol;
    struct kt_name name = { 0 };
    /* The compiler's clones of a function have a suffix such as ".isra.0" or ".cold", which is
     * dropped. */
    char *plain = symbol ? strndup(symbol, strcspn(symbol, ".")) : NULL;
    if (plain && kt_name_parse(&name, plain) == 0) {
        snprintf(call->function, NAME_ROOM, "%s", name.qualified);
        snprintf(call->bare, NAME_ROOM, "%.*s", (int)strcspn(name.bare, "<"), name.bare);
    }
    kt_name_free(&name);
    free(plain);
}

static void add_calls(struct kt_sites *sites, const struct kt_frame *frame,
                      struct stack_calls *calls)
{
    struct kt_location locations[KT_INLINE_LIMIT] = { 0 };
    const struct kt_module_row *module = module_of(sites, frame);
    struct kt_host_file *file =
        module && !is_module(module, SYSTEM_MODULES) ? file_of(sites, module) : NULL;
    /* A frame holds the return address, which may belong to the next line, so look one byte
     * earlier. */
    size_t count = file ? kt_host_file_locate(file, frame->address - 1, locations) : 1;
    for (size_t i = 0; i < count; i++) {
        struct stack_call *call = KT_PUSH(*calls);
        if (!call)
            return;
        *call = (struct stack_call){ .module = module,
                                     .address = frame->address,
                                     .location = locations[i] };
        name_call(call);
    }
}

/* Chooses the call that is the site. That is the first named function that is not a library's. If
 * the application's innermost module has no such name, it is the first nameless call in that
 * module. Failing both, it is the outermost call in the application's own files, where the site was
 * inlined into a library's template. */
static const struct stack_call *choose(const struct stack_calls *calls)
{
    const struct stack_call *nameless = NULL, *last = NULL;
    KT_EACH (call, *calls) {
        if (nameless && call->module != nameless->module)
            break;
        if (is_library(call))
            nameless = NULL;
        else if (call->function[0])
            return call;
        else if (!nameless)
            nameless = call;
        last = is_in_library(call) || strcmp(call->function, "_start") == 0 ? last : call;
    }
    return nameless ? nameless : last;
}

/* Gives a short name such as "thrust::sort", without the versioned namespace and the template
 * arguments. */
static char *name_of_library_call(const struct stack_call *call)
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

static char *path_of(const struct kt_location *at)
{
    /* Some builds record even the compiler's working directory as a relative path. That cannot be
     * resolved now, so the file is shown as recorded. */
    bool absolute = at->file && (at->file[0] == '/' || (at->folder && at->folder[0] == '/'));
    return at->file ? strdup(absolute ? kt_path_absolute(at->folder, at->file).path : at->file)
                    : NULL;
}

static char *text_of(const struct stack_call *call, const char *through)
{
    char *text = NULL, *path = path_of(&call->location);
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

static struct kt_site *describe(const struct stack_calls *calls, const struct stack_call *call)
{
    struct kt_site *site = calloc(1, sizeof(*site));
    if (!site)
        return NULL;
    site->file = path_of(&call->location);
    site->line = site->file ? call->location.line : 0;
    site->function = call->function[0] ? strdup(call->function) : NULL;
    site->module = call->module ? strdup(call->module->path) : NULL;
    if (call > calls->items && is_library(call - 1))
        site->through = name_of_library_call(call - 1);
    site->text = text_of(call, site->through);
    while (strcmp(call->function, "main") != 0 && ++call < calls->items + calls->count &&
           site->callers.count < KT_CALLER_LIMIT) {
        char *text = is_library(call) ? NULL : text_of(call, NULL);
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
        if (is_module(module_of(sites, each), DRIVER_MODULES))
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
    while (span.first != span.end && is_module(module_of(sites, span.first), LIBRARY_MODULES))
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
    struct stack_calls calls = { 0 };
    for (struct frame_span span = frames_of(sites, stack); span.first != span.end; span.first++)
        add_calls(sites, span.first, &calls);
    const struct stack_call *chosen = choose(&calls);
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
                        !starts_with_any(basename(site->module), PYTHON_MODULES);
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
