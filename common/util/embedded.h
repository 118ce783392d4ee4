/* Files that the build puts into a program: see common/embed.cmake. */
#ifndef KT_EMBEDDED_H
#define KT_EMBEDDED_H

#include <stddef.h>

/* An array of these ends with an entry that has no name. */
struct kt_embedded {
    const char *name;
    const unsigned char *bytes; /* followed by a zero */
    size_t size;
};

#endif
