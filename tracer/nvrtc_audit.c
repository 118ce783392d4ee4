/* libktrace-nvrtc.so saves the source and options that an application gives to NVRTC, because a
 * cubin holds neither and CUPTI does not report them. It is an auditor of the dynamic loader
 * (LD_AUDIT). Unlike a preloaded library, an auditor also sees dlsym(), and it has a namespace and
 * a libc of its own.
 *
 * A program's state between calls is kept in files, so no lock is needed. A failure loses only the
 * source. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/util/digest.h"
#include "common/util/files.h"

#define PROGRAM_LIMIT 4096
#define EXPORTED __attribute__((visibility("default")))

static struct link_map *nvrtc; /* the first NVRTC library that the process loads */
static int (*real_create)(void **, const char *, const char *, int, const char *const *,
                          const char *const *);
static int (*real_compile)(void *, int, const char *const *);
static atomic_uint programs;

static bool draft_of(const void *program, char path[PATH_MAX])
{
    const char *run = getenv("KTRACE_OUT");
    return run && kt_path(path, &(struct kt_error){ 0 }, "%s/" KT_NVRTC_FOLDER "/.%d-%p", run,
                          getpid(), program) == 0;
}

/* Creates a file and its folders, with permissions as strict as those of the run's job file. */
static FILE *create(const char *folder, const char *part, const char *name, int how)
{
    char path[PATH_MAX];
    struct stat job;
    const char *out = getenv("KTRACE_OUT");
    if (!out || kt_path(path, &(struct kt_error){ 0 }, "%s/" KT_JOB_FILE, out) < 0 ||
        stat(path, &job) < 0 || strstr(name, "../") ||
        kt_path(path, &(struct kt_error){ 0 }, "%s/%s%s", folder, part, name) < 0)
        return NULL;
    mode_t mode = job.st_mode & S_IROTH ? 0755 : 0700;
    for (char *slash = path + strlen(out); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, mode);
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | how, mode & 0666);
    return fd < 0 ? NULL : fdopen(fd, "a");
}

static void save(const char *folder, const char *name, const char *text)
{
    FILE *file = name && text ? create(folder, KT_NVRTC_SOURCE "/", name, O_TRUNC) : NULL;
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

static int create_program(void **program, const char *source, const char *name, int count,
                          const char *const *headers, const char *const *names)
{
    char folder[PATH_MAX], here[PATH_MAX], file[NAME_MAX];
    int result = real_create(program, source, name, count, headers, names);
    if (result || programs++ >= PROGRAM_LIMIT || !draft_of(*program, folder))
        return result;
    name =
        name && *basename(name) && !strpbrk(name, "$`\"\\\n") ? basename(name) : "default_program";
    snprintf(file, sizeof(file), "%.200s%s", name, kt_ends_with(name, ".cu") ? "" : ".cu");
    kt_remove_tree(folder);
    for (int i = 0; i < count; i++)
        save(folder, names[i], headers[i]);
    save(folder, file, source);
    FILE *options = create(folder, "", KT_NVRTC_OPTIONS, O_TRUNC);
    if (options) {
        fprintf(options, "%s\n%s\n", file, getcwd(here, sizeof(here)) ? here : "/");
        fclose(options);
    }
    return result;
}

static char *product(void *library, void *program, const char *size_function, const char *function,
                     size_t *size)
{
    int (*get_size)(void *, size_t *) = dlsym(library, size_function);
    int (*get)(void *, char *) = dlsym(library, function);
    char *bytes =
        get_size && get && get_size(program, size) == 0 && *size ? calloc(*size + 1, 1) : NULL;
    if (bytes && get(program, bytes) != 0)
        *bytes = '\0';
    return bytes;
}

static void list_kernels(FILE *out, void *program)
{
    static const char mark[] = ".entry ";
    size_t size;
    void *library = dlmopen(LM_ID_BASE, nvrtc->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    char *ptx = product(library, program, "nvrtcGetPTXSize", "nvrtcGetPTX", &size);
    for (const char *at = ptx; at && (at = strstr(at, mark)); at += strlen(mark))
        fprintf(out, "%.*s\n", (int)strcspn(at + strlen(mark), "( \n"), at + strlen(mark));
    char *cubin = product(library, program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN", &size);
    if (cubin)
        fprintf(out, KT_NVRTC_CHECKSUM "\n", kt_hash(cubin, size));
    free(ptx);
    free(cubin);
    dlclose(library);
}

static int compile_program(void *program, int count, const char *const *options)
{
    char draft[PATH_MAX], finished[PATH_MAX];
    int result = real_compile(program, count, options);
    FILE *out;
    if (!draft_of(program, draft) || !kt_is_folder(draft))
        return result;
    if (result == 0 && (out = create(draft, "", KT_NVRTC_OPTIONS, O_APPEND))) {
        for (int i = 0; i < count; i++)
            fprintf(out, "%s\n", options[i]);
        fclose(out);
    }
    if (result == 0 && (out = create(draft, "", KT_NVRTC_KERNELS, O_TRUNC))) {
        list_kernels(out, program);
        if (fclose(out) == 0 &&
            kt_path(finished, &(struct kt_error){ 0 }, "%.*s%d-%" PRIu64,
                    (int)(basename(draft) - draft), draft, getpid(), kt_wall_clock()) == 0)
            rename(draft, finished);
    }
    kt_remove_tree(draft);
    return result;
}

EXPORTED unsigned la_version(unsigned version)
{
    return (unsigned)kt_min(version, LAV_CURRENT);
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t list, uintptr_t *cookie)
{
    const char *name = basename(map->l_name);
    (void)list, (void)cookie;
    if (nvrtc || !kt_starts_with(name, "libnvrtc") || strstr(name, "builtins"))
        return LA_FLG_BINDFROM;
    nvrtc = map;
    return LA_FLG_BINDTO;
}

EXPORTED unsigned la_objclose(uintptr_t *cookie)
{
    if (*cookie == (uintptr_t)nvrtc)
        nvrtc = NULL;
    return 0;
}

EXPORTED uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to,
                                unsigned *flags, const char *name)
{
    (void)index, (void)from, (void)flags;
    if (*to == (uintptr_t)nvrtc && strcmp(name, "nvrtcCreateProgram") == 0) {
        memcpy(&real_create, &symbol->st_value, sizeof(real_create));
        return (uintptr_t)create_program;
    }
    if (*to == (uintptr_t)nvrtc && strcmp(name, "nvrtcCompileProgram") == 0) {
        memcpy(&real_compile, &symbol->st_value, sizeof(real_compile));
        return (uintptr_t)compile_program;
    }
    return symbol->st_value;
}
