#include "common/cuda/symbols.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define STATIC_PREFIX "__nv_static_"

/* With -rdc, nvcc names a static symbol __nv_static_<length>_<the file's id>_<the usual name>. */
static const char *without_static_prefix(const char *name)
{
    char *end;
    if (!kt_starts_with(name, STATIC_PREFIX))
        return name;
    size_t length = strtoul(name + strlen(STATIC_PREFIX), &end, 10);
    return length < strlen(end) && length + 2 < strlen(end) ? end + length + 2 : name;
}

/* If the identifier at `text` changes with the build, returns the least length that it can have,
 * and otherwise 0. A file's id is <8 hex digits>_<length>_<the file's name>_... */
static size_t unstable_length(const char *text)
{
    static const char *const of_files[] = { "_GLOBAL__N__", "_INTERNAL_" };
    static const char *const of_libraries[] = { "CUB_", "THRUST_" };
    for (size_t i = 0; i < KT_COUNT(of_files); i++) {
        size_t hash_end = strlen(of_files[i]) + 9;
        if (kt_starts_with(text, of_files[i]) && strnlen(text, hash_end) == hash_end)
            return hash_end + kt_min(strtoul(text + hash_end, NULL, 10), 999);
    }
    for (size_t i = 0; i < KT_COUNT(of_libraries); i++)
        if (kt_starts_with(text, of_libraries[i]) &&
            isdigit((unsigned char)text[strlen(of_libraries[i])]))
            return 10;
    return 0;
}

char *kt_symbol_key(const char *name)
{
    char *key = malloc(strlen(name) + 1), *out = key;
    for (const char *c = without_static_prefix(name); key && *c;) {
        /* A mangled identifier is preceded by its length. The identifier before it may end in
         * digits too, so only the last two or three digits of a run are taken as the length. */
        size_t digits = isdigit((unsigned char)*c) ? strspn(c, "0123456789") : 0;
        size_t least = digits >= 2 ? unstable_length(c + digits) : 0, used = 2;
        size_t length = least ? strtoul(c + digits - used, NULL, 10) : 0;
        if (length < least && digits > used)
            length = strtoul(c + digits - ++used, NULL, 10);
        if (least && length >= least && strnlen(c + digits, length) == length) {
            out = mempcpy(out, c, digits - used);
            *out++ = '#';
            c += digits + length;
        } else {
            out = mempcpy(out, c, kt_max(digits, 1));
            c += kt_max(digits, 1);
        }
    }
    if (key)
        *out = '\0';
    return key;
}

static bool has_key(const char *name, const char *key)
{
    char *own = kt_symbol_key(name);
    bool same = own && key && strcmp(own, key) == 0;
    free(own);
    return same;
}

bool kt_symbols_agree(const char *a, const char *b)
{
    char *key = kt_symbol_key(a);
    bool same = has_key(b, key);
    free(key);
    return same;
}

const char *kt_symbol_respelled(const void *bytes, size_t size, const char *name,
                                const char *previous)
{
    const char *at = previous ? previous : bytes, *end = (const char *)bytes + size, *found = NULL;
    char *key = size ? kt_symbol_key(name) : NULL;
    while (key && !found && (at = memmem(at, (size_t)(end - at), "\0_", 2)) &&
           memchr(at + 1, '\0', (size_t)(end - at - 1))) {
        at++;
        if ((at[1] == 'Z' || kt_starts_with(at, STATIC_PREFIX)) && strcmp(at, name) != 0 &&
            has_key(at, key))
            found = at;
    }
    free(key);
    return found;
}
