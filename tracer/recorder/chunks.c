/* A chunk file is open from its announcement until its last batch has been written. It is sealed,
 * and takes no more batches, once it is full or the tracer seals or abandons it. The thread that
 * drops the last reference finishes the file: it publishes a complete one and removes any other.
 *
 * The ring's reader adds files and batches, writer threads copy batches out of the pool, and
 * remover threads delete files. `lock` guards the files, the batches, the count of removals and the
 * published index. */
#include "tracer/recorder/chunks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/store/chunk_file.h"
#include "common/util/map.h"
#include "tracer/recorder/recorder.h"
#include "tracer/recorder/work_queue.h"

struct file {
    struct file *next;
    uint64_t number, size, received;
    unsigned references; /* one for each batch being written, and one until the file is sealed */
    bool sealed, withdrawn;
    bool unneeded; /* still open when the application ended, so no capture refers to it */
    int status;
    struct kt_error err;
    struct kt_chunk_writer *writer; /* NULL if the file could not be created */
    KT_ARRAY(struct kt_chunk_row) index;
};

struct batch {
    struct kt_work_item item;
    struct batch *newer;
    struct kt_batch_record record;
    struct file *file;
    bool done;
};

struct removal {
    struct kt_work_item item;
    uint64_t file;
};

#define REMOVER_THREADS 4
#define REMOVAL_QUEUE_LIMIT 1024

static struct kt_work_queue writers, removers;
static uint64_t last_file, last_file_at_start;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t file_finished = PTHREAD_COND_INITIALIZER;
static pthread_cond_t file_removed = PTHREAD_COND_INITIALIZER;
static size_t pending_removals;
static struct file *open_files;
static struct batch *oldest_batch, *newest_batch;
static KT_ARRAY(struct kt_chunk_row) published;
static struct kt_map published_by_digest;
static struct kt_error last_failure = { "the recorder ran out of memory", KT_EXIT_UNAVAILABLE };

/* The caller holds the lock. */
static void index_chunks(const struct file *file)
{
    KT_EACH (row, file->index) {
        struct kt_chunk_row *copy = KT_PUSH(published);
        struct kt_map_entry *entry =
            copy ? kt_map_put(&published_by_digest, row->digest.low, row->digest.high) : NULL;
        if (entry) {
            *copy = *row;
            entry->number = published.count - 1;
        }
    }
}

/* Tells the tracer that this file's chunks are lost, so that it sends them again. This happens at
 * the first error, because a snapshot's file may stay open for long, and a capture may need its
 * chunks at any time. The caller holds the lock. */
static void withdraw(struct file *file)
{
    static bool warned;
    if (!file->withdrawn)
        kt_recorder.channel->withdrawals++;
    file->withdrawn = true;
    /* A lost capture is reported when it is published. For a snapshot that would be after the
     * fault, which is too late for the user to free some space. */
    if (kt_recorder.keeps_snapshot && !warned)
        kt_recorder_warn("the snapshot of --on-fault could not be written: %s; while that lasts, a "
                         "launch that faults may not be captured",
                         file->err.message);
    warned = true;
}

static void finish_file(struct file *file)
{
    bool discard = file->unneeded && file->status == 0;
    if (file->status == 0 && file->received != file->size)
        file->status =
            kt_fail_unavailable(&file->err, "the application did not send all of its memory");
    int status = kt_chunk_writer_finish(file->writer, file->status, file->index.items,
                                        file->index.count, &file->err);
    pthread_mutex_lock(&lock);
    if (status == 0) {
        index_chunks(file);
    } else if (!discard) {
        last_failure = file->err;
        withdraw(file);
    }
    struct file **link = &open_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    pthread_cond_broadcast(&file_finished);
    pthread_mutex_unlock(&lock);
    free(file->index.items);
    free(file);
}

static void release(struct file *file)
{
    pthread_mutex_lock(&lock);
    bool last = --file->references == 0;
    pthread_mutex_unlock(&lock);
    if (last)
        finish_file(file);
}

static void write_batch(struct kt_work_item *item)
{
    struct batch *batch = (struct batch *)item;
    const struct kt_batch_record *record = &batch->record;
    struct file *file = batch->file;
    const void *data = kt_recorder.pool + record->pool_position % kt_recorder.channel->pool_size;
    struct kt_error err;
    int status = 0;
    if (file && file->writer)
        status = kt_chunk_writer_write(file->writer, record->file_offset, data, record->size, &err);
    pthread_mutex_lock(&lock);
    if (status < 0) {
        file->status = status;
        file->err = err;
    }
    if (file && file->status < 0)
        withdraw(file);
    /* Batches end in any order, but the pool is freed in the order that it was filled. */
    batch->done = true;
    while (oldest_batch && oldest_batch->done) {
        struct batch *freed = oldest_batch;
        kt_recorder.channel->pool_tail = freed->record.pool_position + freed->record.size;
        oldest_batch = freed->newer;
        free(freed);
    }
    pthread_mutex_unlock(&lock);
    kt_recorder_heartbeat();
    if (file)
        release(file);
}

static void remove_file(struct kt_work_item *item)
{
    struct removal *removal = (struct removal *)item;
    char path[PATH_MAX];
    if (kt_chunk_file_path(path, kt_recorder.folder, removal->file, &(struct kt_error){ 0 }) == 0)
        unlink(path);
    pthread_mutex_lock(&lock);
    pending_removals--;
    pthread_cond_signal(&file_removed);
    pthread_mutex_unlock(&lock);
    kt_recorder_heartbeat();
    free(removal);
}

/* The tracer counts a file's room as free as soon as it has asked for the removal. If removals fall
 * behind, a new file therefore waits for them, before it takes the last quarter of the disk. */
static void await_room(uint64_t size)
{
    uint64_t needed = size + kt_recorder.channel->free_at_start / 4;
    pthread_mutex_lock(&lock);
    while (pending_removals && kt_recorder_free_space(kt_recorder.folder_fd) < needed)
        pthread_cond_wait(&file_removed, &lock);
    pthread_mutex_unlock(&lock);
}

int kt_chunks_start(struct kt_error *err)
{
    /* Earlier files may lie in another folder, so the tracer must send their chunks again. */
    if (published.count)
        kt_recorder.channel->withdrawals++;
    published.count = 0;
    kt_map_clear(&published_by_digest);
    last_file_at_start = last_file;
    if (kt_work_queue_start(&removers, REMOVER_THREADS, REMOVAL_QUEUE_LIMIT, remove_file, err) < 0)
        return -1;
    return kt_work_queue_start(&writers, KT_WORK_QUEUE_THREADS, SIZE_MAX, write_batch, err);
}

void kt_chunks_add_file(const struct kt_file_record *record)
{
    struct file *file = calloc(1, sizeof(*file));
    last_file = record->file;
    if (!file) {
        kt_recorder.channel->withdrawals++;
        return;
    }
    file->number = record->file;
    file->size = record->size;
    file->references = 1;
    await_room(file->size);
    file->status = kt_chunk_writer_new(kt_recorder.folder, file->number, file->size, &file->writer,
                                       &file->err);
    pthread_mutex_lock(&lock);
    file->next = open_files;
    open_files = file;
    pthread_mutex_unlock(&lock);
}

/* The caller holds the lock, here and in find_unsealed(). */
static struct file *find_open(uint64_t number)
{
    struct file *file = open_files;
    while (file && file->number != number)
        file = file->next;
    return file;
}

static struct file *find_unsealed(uint64_t number)
{
    struct file *file = find_open(number);
    return file && !file->sealed ? file : NULL;
}

void kt_chunks_add_batch(const struct kt_batch_record *record, size_t chunk_count)
{
    struct batch *batch = calloc(1, sizeof(*batch));
    /* Without this batch its file never fills, and is abandoned later. The next batch frees this
     * one's part of the pool too. */
    if (!batch)
        return;
    batch->record = *record;
    pthread_mutex_lock(&lock);
    struct file *file = find_unsealed(record->file);
    if (file) {
        struct kt_chunk_row *rows = KT_EXTEND(file->index, chunk_count);
        if (rows)
            memcpy(rows, record + 1, chunk_count * sizeof(*rows));
        else
            file->status = kt_no_memory(&file->err);
        file->received += record->size;
        /* The last batch takes over the reference that the unsealed file had. */
        file->sealed = file->received >= file->size;
        if (!file->sealed)
            file->references++;
    }
    batch->file = file;
    if (oldest_batch)
        newest_batch->newer = batch;
    else
        oldest_batch = batch;
    newest_batch = batch;
    pthread_mutex_unlock(&lock);
    kt_work_queue_push(&writers, &batch->item);
}

void kt_chunks_seal(const struct kt_file_record *record)
{
    pthread_mutex_lock(&lock);
    struct file *file = find_unsealed(record->file);
    if (file) {
        file->size = record->size;
        file->sealed = true;
    }
    pthread_mutex_unlock(&lock);
    if (file)
        release(file);
}

void kt_chunks_seal_all(void)
{
    pthread_mutex_lock(&lock);
    for (struct file *file = open_files; file; file = file->next)
        if (!file->sealed)
            file->size = file->received;
    pthread_mutex_unlock(&lock);
    kt_chunks_abandon();
}

void kt_chunks_abandon(void)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        struct file *file = open_files;
        while (file && file->sealed)
            file = file->next;
        if (file)
            file->sealed = true;
        pthread_mutex_unlock(&lock);
        if (!file)
            return;
        release(file);
    }
}

uint64_t kt_chunks_first_file(void)
{
    return last_file_at_start + 1;
}

uint64_t kt_chunks_last_file(void)
{
    return last_file;
}

void kt_chunks_finish(void)
{
    /* The snapshot of --on-fault keeps partly filled files open for the next launch. A capture
     * would have sealed them, so dropping them now loses nothing and deserves no warning. */
    pthread_mutex_lock(&lock);
    for (struct file *file = open_files; file; file = file->next)
        if (!file->sealed)
            file->unneeded = true;
    pthread_mutex_unlock(&lock);
    kt_chunks_abandon();
    kt_work_queue_finish(&writers);
    kt_work_queue_finish(&removers);
}

static bool any_open(uint64_t last)
{
    for (const struct file *file = open_files; file; file = file->next)
        if (file->number <= last)
            return true;
    return false;
}

void kt_chunks_await(uint64_t last)
{
    pthread_mutex_lock(&lock);
    while (any_open(last))
        pthread_cond_wait(&file_finished, &lock);
    pthread_mutex_unlock(&lock);
}

static void unindex_files(const struct kt_map *files)
{
    size_t kept = 0;
    pthread_mutex_lock(&lock);
    kt_map_clear(&published_by_digest);
    KT_EACH (row, published) {
        struct kt_map_entry *entry =
            kt_map_find(files, row->file, 0)
                ? NULL
                : kt_map_put(&published_by_digest, row->digest.low, row->digest.high);
        if (entry)
            published.items[entry->number = kept++] = *row;
    }
    published.count = kept;
    pthread_mutex_unlock(&lock);
}

/* A file that lost a batch would never fill, and the wait would never end. Sealing it at an
 * impossible size makes it fail instead. */
static void await_file(uint64_t file)
{
    kt_chunks_seal(&(struct kt_file_record){ .file = file, .size = UINT64_MAX });
    pthread_mutex_lock(&lock);
    while (find_open(file))
        pthread_cond_wait(&file_finished, &lock);
    pthread_mutex_unlock(&lock);
}

void kt_chunks_forget(uint64_t file)
{
    static struct kt_map forgotten;
    if (!file) {
        unindex_files(&forgotten);
        kt_map_clear(&forgotten);
        return;
    }
    /* Removing a file takes about as long as writing it did, so other threads do it, and the
     * application does not wait. If memory runs out, the file stays until the run ends. */
    struct removal *removal = kt_map_put(&forgotten, file, 0) ? malloc(sizeof(*removal)) : NULL;
    if (!removal)
        return;
    await_file(file);
    *removal = (struct removal){ .file = file };
    pthread_mutex_lock(&lock);
    pending_removals++;
    pthread_mutex_unlock(&lock);
    kt_work_queue_push(&removers, &removal->item);
}

int kt_chunks_locate(struct kt_digest digest, struct kt_chunk_row *row, struct kt_error *err)
{
    pthread_mutex_lock(&lock);
    const struct kt_map_entry *entry = kt_map_find(&published_by_digest, digest.low, digest.high);
    if (entry)
        *row = published.items[entry->number];
    else
        *err = last_failure;
    pthread_mutex_unlock(&lock);
    return entry ? 0 : -1;
}
