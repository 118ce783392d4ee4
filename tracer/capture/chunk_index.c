#include "tracer/capture/chunk_index.h"

#include <stdlib.h>

#include "common/util/map.h"

struct file {
    uint64_t number, size;
    uint64_t chunk_count;
    uint64_t used;      /* the value of `uses` at the time */
    uint64_t confirmed; /* of its chunks, since the last review */
    bool is_outdated;
};

/* Maps a digest to the number of its file, which may have been evicted since. */
static struct kt_map chunks;
static KT_ARRAY(struct file) files;
static uint64_t uses, uses_at_review;

static int by_number(const void *left, const void *right)
{
    return kt_order(((const struct file *)left)->number, ((const struct file *)right)->number);
}

static int latest_use_first(const void *left, const void *right)
{
    return kt_order(((const struct file *)right)->used, ((const struct file *)left)->used);
}

static struct file *find_file(uint64_t number)
{
    struct file key = { .number = number };
    return files.count ? bsearch(&key, files.items, files.count, sizeof(key), by_number) : NULL;
}

void kt_chunk_index_add_file(uint64_t file, uint64_t size)
{
    if (KT_PUSH(files))
        files.items[files.count - 1] =
            (struct file){ .number = file, .size = size, .used = ++uses };
}

static void list_chunk(struct kt_digest digest, uint64_t file)
{
    struct kt_map_entry *entry = kt_map_put(&chunks, digest.low, digest.high);
    if (entry)
        entry->number = file;
}

void kt_chunk_index_add(struct kt_digest digest, uint64_t number)
{
    struct file *file = find_file(number);
    if (!file)
        return;
    file->chunk_count++;
    file->used = ++uses;
    list_chunk(digest, number);
}

void kt_chunk_index_prefetch(struct kt_digest digest)
{
    kt_map_prefetch(&chunks, digest.low, digest.high);
}

static struct file *file_of(struct kt_digest digest)
{
    const struct kt_map_entry *entry = kt_map_find(&chunks, digest.low, digest.high);
    return entry ? find_file(entry->number) : NULL;
}

bool kt_chunk_index_use(struct kt_digest digest)
{
    struct file *file = file_of(digest);
    if (file)
        file->used = ++uses;
    return file != NULL;
}

void kt_chunk_index_confirm(const struct kt_digest *digests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct file *file = file_of(digests[i]);
        if (file)
            file->confirmed++;
    }
}

void kt_chunk_index_review(void)
{
    KT_EACH (file, files) {
        file->is_outdated = file->used > uses_at_review && 2 * file->confirmed < file->chunk_count;
        file->confirmed = 0;
    }
    uses_at_review = uses;
}

void kt_chunk_index_invalidate(void)
{
    kt_map_clear(&chunks);
}

static void drop_evicted_chunks(void)
{
    struct kt_map old = chunks;
    chunks = (struct kt_map){ 0 };
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&old, e));)
        if (find_file(e->number))
            list_chunk((struct kt_digest){ e->a, e->b }, e->number);
    kt_map_clear(&old);
}

uint64_t kt_chunk_index_evict(uint64_t keep, void (*remove)(uint64_t file))
{
    uint64_t total = 0, freed = 0, chunks_kept = 0;
    size_t kept = 0;
    if (!files.count)
        return 0;
    qsort(files.items, files.count, sizeof(*files.items), latest_use_first);
    KT_EACH (file, files) {
        if (!file->is_outdated && (total += file->size) <= keep) {
            chunks_kept += file->chunk_count;
            files.items[kept++] = *file;
            continue;
        }
        freed += file->size;
        remove(file->number);
    }
    files.count = kept;
    qsort(files.items, files.count, sizeof(*files.items), by_number);
    /* Dropping the chunks of evicted files takes a pass over all chunks, so it waits until half of
     * them are stale. */
    if (chunks.count > 2 * chunks_kept)
        drop_evicted_chunks();
    return freed;
}
