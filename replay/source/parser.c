#include "replay/source/parser.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "replay/source/spelling.h"

#define OLDEST_CLANG 14
#define NEWEST_CLANG 40
#define PROBE_FILE "ktrace_probe.cu"
#define PROBE "ktrace_probe"

struct kt_clang kt_clang;

/* The search goes one below the oldest supported version, because many builds of later versions are
 * still named libclang.so.13. */
static void *open_newest(void)
{
    static const char *const forms[] = { "libclang-%d.so.1", "libclang.so.%d.1", "libclang.so.%d" };
    void *library = NULL;
    for (int version = NEWEST_CLANG; !library && version >= OLDEST_CLANG - 1; version--)
        for (size_t i = 0; !library && i < KT_COUNT(forms); i++) {
            char name[32];
            snprintf(name, sizeof(name), forms[i], version);
            library = dlopen(name, RTLD_LAZY);
        }
    return library ? library : dlopen("libclang.so", RTLD_LAZY);
}

int kt_clang_load(struct kt_error *err)
{
    const char *named = getenv("KTRACE_LIBCLANG");
    Dl_info info;
    if (*kt_clang.path)
        return 0;
    void *library = named && *named ? dlopen(named, RTLD_LAZY) : open_newest();
    if (!library && named && *named)
        return kt_fail_unavailable(err, "KTRACE_LIBCLANG: %s", dlerror());
    if (!library)
        return kt_fail_unavailable(err, "libclang is not installed");
#define KT_LOAD(name)                                                                              \
    if (!(kt_clang.name = dlsym(library, "clang_" #name)))                                         \
        return kt_fail_unavailable(err, "libclang is too old: %s", dlerror());
    KT_CLANG_FUNCTIONS(KT_LOAD)
#undef KT_LOAD
    if (!dladdr(dlsym(library, "clang_createIndex"), &info) ||
        !realpath(info.dli_fname, kt_clang.path))
        return kt_fail_unavailable(err, "cannot tell where libclang is");
    return 0;
}

char *kt_clang_text(CXString string)
{
    const char *text = kt_clang.getCString(string);
    char *copy = strdup(text ? text : "");
    kt_clang.disposeString(string);
    return copy;
}

static enum CXChildVisitResult look_for_kind(CXCursor cursor, CXCursor parent, CXClientData kind)
{
    (void)parent;
    return cursor.kind == *(enum CXCursorKind *)kind ? CXChildVisit_Break : CXChildVisit_Continue;
}

bool kt_cursor_has(CXCursor cursor, enum CXCursorKind kind)
{
    return kt_clang.visitChildren(cursor, look_for_kind, &kind);
}

bool kt_cursor_is_scope(CXCursor cursor)
{
    return cursor.kind == CXCursor_Namespace || cursor.kind == CXCursor_LinkageSpec ||
           cursor.kind == CXCursor_UnexposedDecl;
}

/* Writes the source that clang parses: it includes the files and takes the kernel's address, which
 * makes clang resolve overloads and instantiate templates. The sizeof expressions make clang lay
 * out the parameters' types. */
static char *write_probe(const struct kt_inspector *inspector, const struct kt_strlist *files)
{
    const struct kt_name *name = &inspector->name;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    KT_EACH (file, *files)
        fprintf(out, "#include \"%s\"\n", *file);
    if (kt_can_spell(name)) {
        fputs("template <class Type> struct ktrace_use { char room[sizeof(Type)]; };\n"
              "template <class Type> struct ktrace_use<Type *> : ktrace_use<Type> {};\n",
              out);
        KT_EACH (parameter, name->parameters) {
            fputs("static_assert(sizeof(ktrace_use<", out);
            kt_spell(out, *parameter);
            fputs(" >), \"\");\n", out);
        }
        fputs(name->typed ? "void (*" PROBE ")(" : "auto " PROBE, out);
        KT_EACH (parameter, name->parameters) {
            fputs(parameter > name->parameters.items ? ", " : "", out);
            kt_spell(out, *parameter);
        }
        fputs(name->typed ? ") = " : " = ", out);
        kt_spell(out, name->qualified);
        fputs(";\n", out);
    }
    fclose(out);
    return text;
}

/* Adds -resource-dir, because distributions move clang's own headers away from where libclang
 * expects them. */
static int add_resources(struct kt_strlist *words)
{
    static const char *const patterns[] = { "clang/*/", "../clang/*/", "../llvm-%d/lib/clang/*/" };
    struct kt_strlist found = { 0 };
    const char *file = basename(kt_clang.path);
    int status = 0, version = (int)strtol(file + strcspn(file, "123456789"), NULL, 10);
    for (size_t i = KT_COUNT(patterns); i-- > 0;) {
        char pattern[64];
        snprintf(pattern, sizeof(pattern), patterns[i], version);
        status |=
            kt_paths_glob(&found, kt_path_parent(kt_clang.path).path, pattern, "include/stddef.h");
    }
    if (found.count)
        status |= kt_strlist_format(words, "-resource-dir=%s",
                                    kt_path_absolute(found.items[0], "../..").path) < 0;
    kt_strlist_free(&found);
    return status;
}

/* Adds the toolkit's paths. clang needs bin, include and lib side by side, and conda's toolkit has
 * that layout only under targets/. */
static int add_toolkit(const char *toolkit, struct kt_strlist *words)
{
    struct kt_strlist headers = { 0 };
    int status = kt_paths_glob(&headers, toolkit, "include/", "cuda_runtime.h");
    bool at_top = headers.count > 0;
    status |= kt_paths_glob(&headers, toolkit, "targets/*/include/", "cuda_runtime.h");
    status |=
        kt_strlist_format(words, "--cuda-path=%s",
                          at_top || !headers.count
                              ? toolkit
                              : kt_path_parent(kt_path_parent(headers.items[0]).path).path) < 0;
    KT_EACH (header, headers)
        status |= kt_strlist_format(words, "-isystem%s", kt_path_parent(*header).path) < 0 ||
                  kt_strlist_format(words, "-isystem%s/cccl", kt_path_parent(*header).path) < 0;
    kt_strlist_free(&headers);
    return status;
}

static int list_arguments(const struct kt_origin *origin, const struct kt_flags *flags,
                          struct kt_strlist *words)
{
    static const char *const fixed[] = { "-xcuda",
                                         "--cuda-host-only",
                                         "-nocudalib",
                                         "-std=gnu++17",
                                         "-w",
                                         "-ferror-limit=0",
                                         "-D__CUDACC_EXTENDED_LAMBDA__" };
    unsigned long arch = strtoul(origin->build.virtual, NULL, 10);
    int status = add_resources(words);
    for (size_t i = 0; i < KT_COUNT(fixed); i++)
        status |= kt_paths_add(words, fixed[i]);
    /* Without __CUDA_ARCH__, clang would skip the code that only the device compilation sees. */
    status |=
        kt_strlist_format(words, "-D__CUDA_ARCH__=%lu0",
                          arch ? arch : origin->inspector->capture->info.compute_capability) < 0;
    status |= add_toolkit(origin->toolkit.path, words);
    KT_EACH (word, flags->words) {
        if (kt_starts_with(*word, KT_PREINCLUDE_FLAG))
            status |= kt_strlist_format(words, "-include%s", kt_flag_path(*word)) < 0;
        else if (kt_starts_with(*word, "-std=") ||
                 ((*word)[0] == '-' && (*word)[1] && strchr("DUI", (*word)[1])))
            status |= kt_strlist_add(words, *word, SIZE_MAX) < 0;
    }
    /* The build found each header somehow, most likely through an -I for its own folder. Searched
     * last, such a folder hides no other header. */
    KT_EACH (file, origin->files)
        status |= kt_strlist_format(words, "-idirafter%s", kt_path_parent(*file).path) < 0;
    return status;
}

struct search {
    const struct kt_inspector *inspector;
    CXCursor probed, same_name;
    size_t same_name_count;
};

/* Finds the kernel that the probe refers to. It must be __global__, because other functions may
 * appear among its template arguments. */
static enum CXChildVisitResult read_probe(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    if (cursor.kind != CXCursor_DeclRefExpr ||
        kt_clang.getCursorReferenced(cursor).kind != CXCursor_FunctionDecl ||
        !kt_cursor_has(kt_clang.getCursorReferenced(cursor), CXCursor_CUDAGlobalAttr))
        return CXChildVisit_Recurse;
    ((struct search *)data)->probed = kt_clang.getCursorReferenced(cursor);
    return CXChildVisit_Break;
}

static enum CXChildVisitResult find_kernel(CXCursor cursor, CXCursor parent, CXClientData data)
{
    struct search *s = data;
    (void)parent;
    if (kt_cursor_is_scope(cursor))
        return CXChildVisit_Recurse;
    bool function =
        cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_FunctionTemplate;
    char *name = function || cursor.kind == CXCursor_VarDecl
                     ? kt_clang_text(kt_clang.getCursorSpelling(cursor))
                     : NULL;
    if (name && !function && strcmp(name, PROBE) == 0)
        kt_clang.visitChildren(cursor, read_probe, s);
    if (name && function && strcmp(name, s->inspector->name.bare) == 0 &&
        kt_cursor_has(cursor, CXCursor_CUDAGlobalAttr)) {
        if (!s->same_name_count ||
            !kt_clang.equalCursors(kt_clang.getCanonicalCursor(cursor),
                                   kt_clang.getCanonicalCursor(s->same_name)))
            s->same_name_count++;
        s->same_name = cursor;
    }
    free(name);
    return CXChildVisit_Continue;
}

int kt_parse_open(struct kt_parse *parse, const struct kt_origin *origin,
                  const struct kt_strlist *files, const struct kt_flags *flags, bool bodies,
                  struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    *parse = (struct kt_parse){ 0 };
    if (kt_clang_load(err) < 0)
        return -1;
    char *probe = write_probe(origin->inspector, files);
    int status = !probe || list_arguments(origin, flags, &words) ? kt_no_memory(err) : 0;
    unsigned options = CXTranslationUnit_KeepGoing | CXTranslationUnit_VisitImplicitAttributes |
                       (bodies ? CXTranslationUnit_DetailedPreprocessingRecord
                               : CXTranslationUnit_SkipFunctionBodies);
    parse->index = kt_clang.createIndex(0, 0);
    if (status == 0 &&
        kt_clang.parseTranslationUnit2(parse->index, PROBE_FILE, (const char *const *)words.items,
                                       (int)words.count,
                                       &(struct CXUnsavedFile){ PROBE_FILE, probe, strlen(probe) },
                                       1, options, &parse->unit) != CXError_Success)
        status = kt_fail_unavailable(err, "libclang cannot parse '%s'", files->items[0]);
    struct search s = { origin->inspector, kt_clang.getNullCursor(), kt_clang.getNullCursor(), 0 };
    if (status == 0)
        kt_clang.visitChildren(kt_clang.getTranslationUnitCursor(parse->unit), find_kernel, &s);
    parse->kernel =
        kt_clang.Cursor_isNull(s.probed) && s.same_name_count == 1 ? s.same_name : s.probed;
    kt_strlist_free(&words);
    free(probe);
    return status;
}

void kt_parse_close(struct kt_parse *parse)
{
    if (parse->unit)
        kt_clang.disposeTranslationUnit(parse->unit);
    if (parse->index)
        kt_clang.disposeIndex(parse->index);
    *parse = (struct kt_parse){ 0 };
}
