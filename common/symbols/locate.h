/* Maps an address in a host executable or library to a function, file and line. It uses DWARF where
 * there is any, and otherwise the symbol table. */
#ifndef KT_LOCATE_H
#define KT_LOCATE_H

#include "common/util/base.h"

#define KT_INLINE_LIMIT 64

/* The strings are valid until the host file is closed. */
struct kt_location {
    const char *symbol; /* mangled, or a plain name; NULL when it has none */
    const char *file;   /* NULL when not known */
    const char *folder; /* the compiler's working directory, for a relative `file`; may be NULL */
    int line;
};

struct kt_host_file;

/* Gives NULL if the file is missing or is not this build of it; see common/format/build_id.h. */
struct kt_host_file *kt_host_file_open(const char *path, const char *build);
void kt_host_file_close(struct kt_host_file *file); /* NULL is accepted */
/* Gives the function at `address`, followed by each function that it is inlined into. Returns how
 * many, which is at least one. */
size_t kt_host_file_locate(struct kt_host_file *file, uint64_t address,
                           struct kt_location locations[KT_INLINE_LIMIT]);

#endif
