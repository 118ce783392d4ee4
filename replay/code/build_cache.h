/* Keeps what a compiler made in the user's cache, which has two levels. The digest of a command
 * leads to the list of files that it last read, and the digest of the command with those files'
 * bytes leads to the cubin. A cache that cannot be used only costs time. */
#ifndef KT_BUILD_CACHE_H
#define KT_BUILD_CACHE_H

#include "common/util/digest.h"
#include "common/util/strlist.h"
#include "replay/engine/report.h"

struct kt_compiled {
    char *cubin;
    size_t size;
    char *messages; /* what the compiler printed, now or when it made the cached cubin; or NULL */
    /* Triton decides these. They are 0 for a .cu file. */
    struct kt_launch_needs {
        uint32_t threads, shared_bytes, blocks_per_program;
    } needs;
    /* After a failure: KT_CAUSE_NOT_IN_BUILD or KT_CAUSE_SIGNATURE if the file has no kernel that
     * fits the capture, and otherwise KT_CAUSE_NONE. */
    enum kt_cause misfit;
    bool lacks_parameter; /* also after a failure: the kernel has nothing of a parameter's name */
};
void kt_compiled_free(struct kt_compiled *compiled);

void kt_digest_add(struct kt_digest *digest, const void *bytes, size_t size);
/* Digests a command with its program's size and time, the working folder, and the values of some
 * variables, whose names end with a NULL. */
bool kt_digest_command(const struct kt_strlist *command, const char *const *variables,
                       struct kt_digest *key);
/* Adds the names and bytes of the files in a list, which has the form that nvcc -M prints. Fails if
 * one cannot be read, or was changed at or after `limit`, since the compiler may then have seen
 * other bytes. */
bool kt_digest_inputs(const char *list, uint64_t limit, struct kt_digest *digest);

/* Also gives the digest of the command with its files. */
bool kt_build_cache_find(struct kt_digest command, struct kt_compiled *compiled,
                         struct kt_digest *inputs);
/* `list` is the path of the list of files, and `started` the wall clock before the compiler ran. */
void kt_build_cache_add(struct kt_digest command, const char *list, uint64_t started,
                        const struct kt_compiled *compiled);

/* Returns the text of a file that a compiler wrote, for the caller to free; or NULL. */
char *kt_read_compiler_output(const char *path);

#endif
