#include "tracer/capture/chunk_files.h"

#include "tracer/capture/budget.h"
#include "tracer/capture/capture_send.h"
#include "tracer/capture/chunk_index.h"
#include "tracer/core/state.h"

#define FILE_OVERHEAD (12 * KT_KIB)
/* Disk space is taken and given back in whole files, so each file is kept to this fraction of a
 * snapshot's room. */
#define FILES_IN_ROOM 64
#define LANES 8 /* each may hold a file that is nearly empty */

/* A series of shared files, of which the last may be open. */
struct lane {
    struct kt_file_record file; /* its number is 0 if no file is open */
    uint64_t filled;
    uint64_t load; /* the bytes of the whole series */
};

static struct lane lanes[LANES];
static uint64_t last_file, shared_size;

uint64_t kt_chunk_files_cost(size_t files, uint64_t bytes, uint64_t chunks)
{
    return files * FILE_OVERHEAD + bytes + chunks * sizeof(struct kt_chunk_row);
}

int kt_chunk_files_begin(struct kt_file_record *file, uint64_t cost, struct kt_error *err)
{
    file->file = ++last_file;
    kt_chunk_index_add_file(file->file, cost);
    return kt_capture_send(KT_RECORD_FILE, file, sizeof(*file), NULL, 0, err);
}

void kt_chunk_files_share(uint64_t room)
{
    shared_size = kt_min(room / FILES_IN_ROOM, kt_tracer.options.pool / 2);
}

bool kt_chunk_files_shares(uint64_t bytes)
{
    return bytes <= LANES * shared_size;
}

static void seal(struct lane *lane)
{
    struct kt_file_record record = { lane->file.file, lane->filled };
    if (lane->filled < lane->file.size)
        kt_capture_send_record(KT_RECORD_SEAL, &record, sizeof(record));
    *lane = (struct lane){ .load = lane->load };
}

/* Returns the lane that has been given the fewest bytes, since the recorder is likely to finish its
 * writes first. */
static struct lane *least_loaded(void)
{
    struct lane *least = lanes;
    for (size_t i = 1; i < KT_COUNT(lanes); i++)
        if (lanes[i].load < least->load)
            least = &lanes[i];
    return least;
}

int kt_chunk_files_place(struct kt_batch_record *batch, struct kt_error *err)
{
    struct lane *lane = least_loaded();
    if (lane->filled + batch->size > lane->file.size) {
        /* Batches often have the same size, so a multiple of that size is often filled exactly. */
        uint64_t size = kt_max(shared_size / batch->size, 1) * batch->size;
        uint64_t cost = kt_chunk_files_cost(1, size, size / KT_DIGEST_BLOCK);
        seal(lane);
        if (kt_budget_spend(cost, err) < 0)
            return -1;
        lane->file.size = size;
        if (kt_chunk_files_begin(&lane->file, cost, err) < 0)
            return -1;
    }
    batch->file = lane->file.file;
    batch->file_offset = lane->filled;
    lane->filled += batch->size;
    lane->load += batch->size;
    return 0;
}

void kt_chunk_files_seal(void)
{
    for (size_t i = 0; i < KT_COUNT(lanes); i++)
        seal(&lanes[i]);
}

static void forget_file(uint64_t file)
{
    for (size_t i = 0; i < KT_COUNT(lanes); i++)
        if (lanes[i].file.file == file)
            seal(&lanes[i]);
    kt_capture_send_record(KT_RECORD_FORGET, &file, sizeof(file));
}

void kt_chunk_files_forget(uint64_t keep)
{
    uint64_t freed = kt_chunk_index_evict(keep, forget_file), end = 0;
    kt_capture_send_record(KT_RECORD_FORGET, &end, sizeof(end));
    kt_budget_refund(keep ? freed : kt_budget_used());
}
