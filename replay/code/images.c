#include "replay/code/images.h"

#include <gelf.h>

#include "common/cuda/cubin.h"
#include "common/cuda/fatbin.h"

#define FATBIN_ALIGNMENT 8
/* A static library such as cuFFT carries megabytes of PTX as plain data, which take the driver
 * minutes to compile. A program's own embedded kernels are far smaller. */
#define EMBEDDED_PTX_LIMIT (256 * KT_KIB)

static bool is_cubin_or_ptx(const char *bytes, size_t size)
{
    struct kt_cubin cubin;
    bool is_cubin = kt_cubin_read(&cubin, bytes, size, &(struct kt_error){ 0 }) == 0;
    kt_cubin_free(&cubin);
    return is_cubin || (strlen(bytes) + 1 >= size && strstr(bytes, ".entry"));
}

/* A program built with -rdc keeps each file's code from before the device link, in __nv_relfatbin.
 * The driver loads that too, but its kernels fault, because their addresses are not resolved. */
static void read_sections(struct kt_image_walk *walk, char *bytes)
{
    GElf_Shdr header, linked = { 0 }, unlinked = { 0 };
    size_t names;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(bytes, walk->size);
    for (Elf_Scn *section = NULL;
         elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && !strcmp(name, ".nv_fatbin"))
            linked = header;
        if (name && !strcmp(name, "__nv_relfatbin"))
            unlinked = header;
    }
    elf_end(elf);
    if (linked.sh_offset < walk->size) {
        walk->linked_start = linked.sh_offset;
        walk->linked_end = linked.sh_offset + kt_min(linked.sh_size, walk->size);
    }
    if (walk->linked_end && unlinked.sh_offset < walk->size) {
        walk->unlinked_start = unlinked.sh_offset;
        walk->unlinked_end = unlinked.sh_offset + kt_min(unlinked.sh_size, walk->size);
    }
}

void kt_image_walk_begin(struct kt_image_walk *walk, char *bytes, size_t size, uint32_t capability)
{
    *walk = (struct kt_image_walk){ .bytes = bytes, .size = size, .capability = capability };
    walk->is_one_image = size && is_cubin_or_ptx(bytes, size);
    if (!walk->is_one_image)
        read_sections(walk, bytes);
}

/* In a program, fatbins lie one after another. */
static const void *next_fatbin(const struct kt_image_walk *walk, size_t *next, bool machine_code)
{
    for (size_t at; (at = *next) < walk->size;) {
        if (at >= walk->unlinked_start && at < walk->unlinked_end) {
            *next = kt_round_up(walk->unlinked_end, FATBIN_ALIGNMENT);
            continue;
        }
        size_t size = kt_fatbin_size(walk->bytes + at, walk->size - at), cubin_size;
        *next += size ? kt_round_down(size, FATBIN_ALIGNMENT) : FATBIN_ALIGNMENT;
        if (size && (kt_fatbin_find_cubin(walk->bytes + at, walk->capability, &cubin_size) !=
                     NULL) == machine_code)
            return walk->bytes + at;
    }
    return NULL;
}

/* Whether a fatbin is data of a program, and not in the section of the program's own kernels. */
static bool is_embedded(const struct kt_image_walk *walk, const char *image)
{
    size_t offset = (size_t)(image - walk->bytes);
    return walk->linked_end && (offset < walk->linked_start || offset >= walk->linked_end);
}

static uint64_t embedded_ptx_size(const struct kt_image_walk *walk)
{
    uint64_t size = 0;
    size_t next = 0;
    for (const char *image; (image = next_fatbin(walk, &next, false));)
        if (is_embedded(walk, image))
            size += next - (size_t)(image - walk->bytes);
    return size;
}

const void *kt_image_walk_next(struct kt_image_walk *walk, bool ptx_too)
{
    if (walk->is_one_image) {
        const void *image = walk->bytes;
        *walk = (struct kt_image_walk){ 0 };
        return image;
    }
    const void *image = next_fatbin(walk, &walk->next_machine_code, true);
    if (image || !ptx_too)
        return image;
    if (!walk->next_ptx)
        walk->skips_embedded_ptx = embedded_ptx_size(walk) > EMBEDDED_PTX_LIMIT;
    while ((image = next_fatbin(walk, &walk->next_ptx, false)) && walk->skips_embedded_ptx &&
           is_embedded(walk, image))
        continue;
    return image;
}
