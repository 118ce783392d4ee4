#include "tools/profile/sites.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/files.h"
#include "common/map.h"
#include "common/store/layout.h"
#include "replay/source/paths.h"
#include "tools/profile/locate.h"

#define NAME_ROOM 256

struct kt_sites {
    struct kt_map by_text;  /* a hash -> struct kt_site */
    struct kt_map by_stack; /* of this process */
    struct kt_map files;    /* a hash of path and build -> struct kt_host_file, or NULL */
    struct kt_texts missing;
    const struct kt_trace_index *index;
    char kept_program[PATH_MAX];
};

/* One function on a stack, inlined or not. */
struct step {
    const struct kt_module_row *module; /* NULL for code in no file */
    uint64_t address;
    struct kt_location location;
    char function[NAME_ROOM], bare[NAME_ROOM]; /* empty when it has no name */
};

struct steps {
    struct step *items;
    size_t count, capacity;
};

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DRIVER_MODULES LIST("libktrace.so", "libcupti.so", "libcuda.so")
#define LIBRARY_MODULES                                                                            \
    LIST("libcudart.so", "libcublas", "libcufft", "libcudnn", "libcusolver", "libcusparse",        \
         "libcurand", "libcutensor", "libnccl", "libnpp", "libnvjpeg", "libstdc++.so")
#define LIBRARY_NAMESPACES                                                                         \
    LIST("thrust::", "cub::", "cuda::", "std::", "__gnu_cxx::", "cudart::", "libcudart_static_",   \
         "__cudart", "ktrace::")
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
    /* A project may well keep its own sources in a folder called thrust. */
    if (!file || kt_starts_with(strrchr(file, '.') ? strrchr(file, '.') : "", ".c") !=
                     kt_ends_with(file, ".cuh"))
        return false;
    for (const char *const *folder = LIBRARY_FOLDERS; *folder; folder++)
        if (strstr(file, *folder))
            return true;
    return false;
}

static bool is_library(const struct step *step)
{
    return is_module(step->module, LIBRARY_MODULES) || is_library_header(step->location.file) ||
           starts_with_any(step->function, LIBRARY_NAMESPACES) ||
           (!step->location.file && starts_with_any(step->bare, RUNTIME_FUNCTIONS));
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
    kt_texts_free(&sites->missing);
    free(sites);
}

void kt_sites_begin(struct kt_sites *sites, const struct kt_trace_index *index,
                    const char *process_folder)
{
    kt_map_clear(&sites->by_stack);
    sites->index = index;
    snprintf(sites->kept_program, PATH_MAX, "%s/../" KT_PROGRAM_FILE, process_folder);
}

const struct kt_texts *kt_sites_missing(const struct kt_sites *sites)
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
        kt_texts_add(&sites->missing, module->path, sizeof(module->path));
    return entry ? entry->pointer : NULL;
}

static void name_step(struct step *step)
{
    const char *symbol = step->location.symbol;
    struct kt_name name = { 0 };
    /* The compiler's own variants of a function end in ".isra.0" or ".cold". */
    char *plain = symbol ? strndup(symbol, strcspn(symbol, ".")) : NULL;
    if (plain && kt_name_parse(&name, plain) == 0) {
        snprintf(step->function, NAME_ROOM, "%s", name.qualified);
        snprintf(step->bare, NAME_ROOM, "%.*s", (int)strcspn(name.bare, "<"), name.bare);
    }
    kt_name_free(&name);
    free(plain);
}

static void add_steps(struct kt_sites *sites, const struct kt_frame *frame, struct steps *steps)
{
    struct kt_location locations[KT_INLINE_LIMIT] = { 0 };
    const struct kt_module_row *module = module_of(sites, frame);
    struct kt_host_file *file = module ? file_of(sites, module) : NULL;
    /* The address after the call may belong to the next line. */
    size_t count = file ? kt_host_file_locate(file, frame->address - 1, locations) : 1;
    for (size_t i = 0; i < count; i++) {
        struct step *step = KT_PUSH(*steps);
        if (!step)
            return;
        *step =
            (struct step){ .module = module, .address = frame->address, .location = locations[i] };
        name_step(step);
    }
}

/* The first step with a name that is not a library's. Without one in the application's first
 * module, its first step there. Reads no further up the stack than that takes. */
static ptrdiff_t choose(struct kt_sites *sites, const struct kt_frame *frame,
                        const struct kt_frame *end, struct steps *steps)
{
    ptrdiff_t nameless = -1;
    for (const struct kt_frame *each = frame; each < end; each++)
        if (is_module(module_of(sites, each), DRIVER_MODULES))
            frame = each + 1;
    for (size_t i = 0; frame < end; frame++) {
        if (nameless >= 0 && module_of(sites, frame) != steps->items[nameless].module)
            break;
        for (add_steps(sites, frame, steps); i < steps->count; i++) {
            if (is_library(&steps->items[i]))
                nameless = -1;
            else if (steps->items[i].function[0])
                return (ptrdiff_t)i;
            else if (nameless < 0)
                nameless = (ptrdiff_t)i;
        }
    }
    return nameless;
}

/* "thrust::sort", without the versioned namespace and the template arguments. */
static char *name_of_library_call(const struct step *step)
{
    char *name;
    const char *file = step->location.file;
    int prefix = (int)strcspn(step->function, ":<");
    if (!step->bare[0])
        return NULL;
    if (step->function[prefix] == ':')
        return asprintf(&name, "%.*s::%s", prefix, step->function, step->bare) < 0 ? NULL : name;
    return asprintf(&name, "%s%s", file && strstr(file, "/thrust/") ? "thrust::" : "", step->bare) <
                   0
               ? NULL
               : name;
}

static struct kt_site *describe(const struct step *step, const struct step *called)
{
    const struct kt_location *at = &step->location;
    struct kt_site *site = calloc(1, sizeof(*site));
    size_t size;
    FILE *text = site ? open_memstream(&site->text, &size) : NULL;
    if (!text) {
        free(site);
        return NULL;
    }
    site->file =
        at->file ? strdup(kt_place_of(at->folder ? at->folder : "/", at->file).path) : NULL;
    site->line = site->file ? at->line : 0;
    site->function = step->function[0] ? strdup(step->function) : NULL;
    site->module = step->module ? strdup(step->module->path) : NULL;
    site->through = called && is_library(called) ? name_of_library_call(called) : NULL;
    if (site->through)
        fprintf(text, "%s in ", site->through);
    if (site->function)
        fprintf(text, "%s at ", site->function);
    if (site->file)
        fprintf(text, "%s:%d", site->file, site->line);
    else
        fprintf(text, "%s+0x%" PRIx64, site->module ? basename(site->module) : "?", step->address);
    if (fclose(text) == 0)
        return site;
    free_site(site);
    return NULL;
}

static struct kt_site *keep(struct kt_sites *sites, struct kt_site *site)
{
    if (!site)
        return NULL;
    struct kt_digest key = kt_hash_wide(site->text, strlen(site->text));
    struct kt_map_entry *entry = kt_map_put(&sites->by_text, key.low, key.high);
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

static struct kt_site *resolve(struct kt_sites *sites, uint32_t stack)
{
    const struct kt_frame *all = sites->index->frames.items;
    size_t count = sites->index->frames.count;
    const struct kt_frame *first =
        count ? bsearch(&stack, all, count, sizeof(*all), by_stack) : NULL;
    if (!first)
        return NULL;
    while (first > all && first[-1].stack == stack)
        first--;
    const struct kt_frame *end = first;
    while (end < all + count && end < first + KT_STACK_DEPTH && end->stack == stack)
        end++;
    struct steps steps = { 0 };
    ptrdiff_t chosen = choose(sites, first, end, &steps);
    /* A stack that is deeper than the limit may end inside a library. */
    if (chosen < 0)
        chosen = (ptrdiff_t)steps.count - 1;
    struct kt_site *site =
        chosen < 0 ? NULL
                   : describe(&steps.items[chosen], chosen ? &steps.items[chosen - 1] : NULL);
    free(steps.items);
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
