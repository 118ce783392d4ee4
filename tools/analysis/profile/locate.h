/* What an executable or a library says of an address in it: from DWARF, or else from its symbols.
 */
#ifndef KT_LOCATE_H
#define KT_LOCATE_H

#include "common/util/base.h"

#define KT_INLINE_LIMIT 64

/* The texts belong to the file. */
struct kt_location {
    const char *symbol; /* mangled, or a plain name; NULL when it has none */
    const char *file;   /* NULL when not known */
    const char *folder; /* of the compilation, for a `file` that is relative; may be NULL */
    int line;
};

struct kt_host_file;

/* NULL unless the file is there and is that build (see common/format/build_id.h). */
struct kt_host_file *kt_host_file_open(const char *path, const char *build);
void kt_host_file_close(struct kt_host_file *file); /* NULL is accepted */
/* The function at `address`, and then each one that it is inlined into: at least one. */
size_t kt_host_file_locate(struct kt_host_file *file, uint64_t address,
                           struct kt_location locations[KT_INLINE_LIMIT]);

#endif
