/* With any auditor, glibc lays out static thread-local storage before it loads the program's
 * libraries. They then share a small reserve, and a program that needs more does not start. */
#include "tools/process/auditor.h"

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/install.h"
#include "common/util/log.h"
#include "common/util/programs.h"

/* The reserve is about 1,600 bytes. Some of it is left for libraries that are loaded later. */
#define STATIC_TLS_LIMIT 1024
/* The loader exits with this status when it cannot start a program. */
#define LOADER_FAILED 127

static bool added;

struct elf_facts {
    bool links_nvrtc;
    bool has_static_tls;
    uint64_t tls_size;
    char interpreter[PATH_MAX];
};

static void read_dynamic_section(Elf *elf, struct elf_facts *facts)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Dyn entry;
        bool dynamic = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC;
        for (int i = 0; dynamic && gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            if (name && kt_starts_with(name, "libnvrtc."))
                facts->links_nvrtc = true;
            if (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_STATIC_TLS))
                facts->has_static_tls = true;
        }
    }
}

/* The facts stay empty for a file that is not ELF. */
static void read_elf(const char *path, struct elf_facts *facts)
{
    GElf_Phdr segment;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    *facts = (struct elf_facts){ 0 };
    if (fd < 0)
        return;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    read_dynamic_section(elf, facts);
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_TLS)
            facts->tls_size = segment.p_memsz;
        if (segment.p_type == PT_INTERP &&
            pread(fd, facts->interpreter, kt_min(segment.p_filesz, PATH_MAX - 1),
                  (off_t)segment.p_offset) < 0)
            facts->interpreter[0] = '\0';
    }
    elf_end(elf);
    close(fd);
}

/* Has the program's own loader list its libraries, as ldd does, because only the loader knows the
 * indirect and the preloaded ones. The caller frees the text, which is NULL on failure. */
static char *list_libraries(const char *interpreter, const char *program)
{
    char folder[PATH_MAX], log[PATH_MAX], real[PATH_MAX], *text = NULL;
    char *words[] = { (char *)interpreter, "--list", real };
    size_t size;
    struct kt_error ignored;
    if (!realpath(program, real) || kt_make_temporary_folder(folder, &ignored) < 0)
        return NULL;
    if (kt_path(log, &ignored, "%s/libraries", folder) == 0) {
        struct kt_strlist command = { .items = words, .count = KT_COUNT(words) };
        if (kt_run_program(&command, NULL, folder, log, &ignored) < 0 ||
            kt_read_file(log, KT_MIB, &text, &size, &ignored) < 0)
            text = NULL;
    }
    kt_remove_temporary_folder(folder);
    return text;
}

/* Some builds of jemalloc crash under an auditor whatever the size of their storage. */
static bool is_known_to_fail(const char *library)
{
    return strstr(strrchr(library, '/'), "jemalloc") != NULL;
}

/* Returns whether an auditor would stop the program, and then gives the library that is most to
 * blame. Each line of the list has the form "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)". */
static bool find_obstacle(const char *interpreter, const char *program, char obstacle[PATH_MAX])
{
    char *list = list_libraries(interpreter, program), *rest = list;
    uint64_t total = 0, largest = 0;
    bool found = false;
    for (char *line; !found && (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
        char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t");
        struct elf_facts library;
        if (!end || end <= path)
            continue;
        end[-1] = '\0';
        if (!strchr(path, '/'))
            continue;
        read_elf(path, &library);
        uint64_t size = library.has_static_tls ? library.tls_size : 0;
        total += size;
        if (size > largest || is_known_to_fail(path))
            snprintf(obstacle, PATH_MAX, "%s", strrchr(path, '/') + 1);
        largest = kt_max(largest, size);
        found = total > STATIC_TLS_LIMIT || is_known_to_fail(path);
    }
    free(list);
    return found;
}

/* The loader puts an auditor into every process of the job, so it is added unasked only when
 * something is selected, the program links NVRTC, and nothing shows that it would do harm. */
static bool is_wanted(const struct kt_options *options, const char *program)
{
    char path[PATH_MAX], obstacle[PATH_MAX];
    struct elf_facts facts;
    if (options->nvrtc)
        return true;
    if (getenv("KTRACE_NVRTC") || !kt_options_select_any(options) || kt_find_program(program, path))
        return false;
    read_elf(path, &facts);
    if (!facts.links_nvrtc)
        return false;
    if (!find_obstacle(facts.interpreter, path, obstacle))
        return true;
    kt_log("note: the source that the program gives NVRTC is not kept: that needs LD_AUDIT, under "
           "which a program with %s may not start (--nvrtc tries it anyway)",
           obstacle);
    return false;
}

int kt_auditor_add(const struct kt_options *options, const char *program, struct kt_error *err)
{
    char library[PATH_MAX], list[PATH_MAX];
    const char *others = getenv("LD_AUDIT");
    if (!is_wanted(options, program))
        return 0;
    if (kt_installed_path("lib/ktrace/libktrace-nvrtc.so", library, err) < 0 ||
        kt_path(list, err, "%s%s%s", others ? others : "", others ? ":" : "", library) < 0)
        return -1;
    added = true;
    return setenv("LD_AUDIT", list, 1) < 0 ? kt_no_memory(err) : 0;
}

void kt_auditor_explain(int wait_status)
{
    bool not_started = WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == LOADER_FAILED;
    bool crashed = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGSEGV;
    if (added && (not_started || crashed))
        kt_log("note: ktrace set LD_AUDIT to keep NVRTC's source, which stops programs that use "
               "jemalloc or ThreadSanitizer; KTRACE_NVRTC=0, without --nvrtc, leaves it out");
}
