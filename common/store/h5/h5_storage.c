#include "common/store/h5/h5_storage.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum filter { SHUFFLE, DEFLATE, CHECKSUM, FILTER_COUNT };

struct storage {
    hsize_t chunk_rows; /* 0 when it is not chunked */
    size_t chunk_bytes;
    uint32_t bits[FILTER_COUNT]; /* each filter's bit in a chunk's mask; 0 if it is unused */
    bool filtered, foreign;      /* foreign: other filters, or these in another order */
};

static struct storage storage_of(hid_t dataset)
{
    static const H5Z_filter_t ids[] = { H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE,
                                        H5Z_FILTER_FLETCHER32 };
    struct storage storage = { 0 };
    hid_t list = H5Dget_create_plist(dataset), type = H5Dget_type(dataset);
    if (H5Pget_layout(list) == H5D_CHUNKED && H5Pget_chunk(list, 1, &storage.chunk_rows) == 1) {
        int count = H5Pget_nfilters(list), known = 0;
        for (enum filter f = SHUFFLE; f < FILTER_COUNT && known < count; f++)
            if (H5Pget_filter2(list, (unsigned)known, NULL, NULL, NULL, 0, NULL, NULL) == ids[f])
                storage.bits[f] = 1u << known++;
        storage.chunk_bytes = storage.chunk_rows * H5Tget_size(type);
        storage.filtered = count != 0;
        storage.foreign = known != count;
    }
    kt_h5_close(type);
    kt_h5_close(list);
    return storage;
}

static hsize_t stored_size(hid_t dataset, const struct storage *storage, hsize_t first)
{
    hsize_t size = 0;
    if (!storage->chunk_rows)
        return H5Dget_storage_size(dataset);
    return H5Dget_chunk_storage_size(dataset, &first, &size) < 0 ? 0 : size;
}

/* Whether a chunk's bytes give its full size. Copies the first `wanted` bytes of that, still
 * shuffled if they were, to `data`. */
static bool decode(const struct storage *storage, const void *raw, size_t stored, uint32_t skipped,
                   void *data, size_t wanted)
{
    size_t size = storage->chunk_bytes;
    if (skipped & storage->bits[SHUFFLE])
        return false;
    if (storage->bits[CHECKSUM] & ~skipped)
        stored -= kt_min(stored, sizeof(uint32_t));
    if (!(storage->bits[DEFLATE] & ~skipped)) {
        if (stored == size && wanted)
            memcpy(data, raw, wanted);
        return stored == size;
    }
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    void *spare = wanted == size ? NULL : malloc(size), *bytes = wanted == size ? data : spare;
    bool good =
        inflater && bytes &&
        libdeflate_zlib_decompress(inflater, raw, stored, bytes, size, NULL) == LIBDEFLATE_SUCCESS;
    if (good && spare && wanted)
        memcpy(data, spare, wanted);
    libdeflate_free_decompressor(inflater);
    free(spare);
    return good;
}

/* Does that for the chunk that starts at row `first`. */
static bool unpack(hid_t dataset, const struct storage *storage, hsize_t first, void *data,
                   size_t wanted)
{
    hsize_t stored = stored_size(dataset, storage, first);
    uint32_t skipped = 0;
    if (!stored || stored > 2 * storage->chunk_bytes + KT_KIB)
        return false;
    void *raw = malloc(stored);
    bool good = raw && H5Dread_chunk(dataset, H5P_DEFAULT, &first, &skipped, raw) >= 0 &&
                decode(storage, raw, stored, skipped, data, wanted);
    free(raw);
    return good;
}

uint64_t kt_h5_own_chunk_rows(hid_t dataset, hid_t type)
{
    struct storage storage = storage_of(dataset);
    hid_t stored = H5Dget_type(dataset);
    bool own = H5Tequal(stored, type) > 0 && !storage.foreign && storage.bits[DEFLATE] &&
               (storage.bits[SHUFFLE] || H5Tget_size(type) == 1);
    kt_h5_close(stored);
    return own ? storage.chunk_rows : 0;
}

/* HDF5's Fletcher-32 is not checked, because the deflated stream has a checksum of its own. */
herr_t kt_h5_read_own_chunk(hid_t dataset, uint64_t first, void *data)
{
    struct storage storage = storage_of(dataset);
    return unpack(dataset, &storage, first, data, storage.chunk_bytes) ? 0 : -1;
}

herr_t kt_h5_read_kept_chunk(hid_t dataset, int fd, const struct kt_kept_block *block, void *data)
{
    struct storage storage = storage_of(dataset);
    void *raw = kt_kept_block_read(fd, block);
    bool good =
        raw && decode(&storage, raw, block->size, block->skipped, data, storage.chunk_bytes);
    free(raw);
    return good ? 0 : -1;
}

int kt_h5_check_storage(hid_t dataset, const char *name, uint64_t rows, struct kt_error *err)
{
    struct storage storage = storage_of(dataset);
    if (storage.foreign)
        return kt_fail(err, "'%s' has filters that ktrace does not read", name);
    for (hsize_t first = 0; first < rows; first += storage.chunk_rows ? storage.chunk_rows : rows) {
        if (!stored_size(dataset, &storage, first))
            return kt_fail(err, "it is damaged: '%s' claims more rows than it stores", name);
        if (storage.filtered && !unpack(dataset, &storage, first, NULL, 0))
            return kt_h5_damaged(name, err);
    }
    return 0;
}

/* Whether a blob is stored as `ktrace pack` stores it. Another program, such as h5py, may have
 * stored the same bytes in another way. */
static bool is_packed_blob(const struct storage *storage, uint64_t size)
{
    return storage->filtered && !storage->foreign && !storage->bits[SHUFFLE] &&
           storage->chunk_rows == kt_min(size, KT_CHUNK_SIZE);
}

int kt_h5_check_blob(hid_t dataset, const char *name, uint64_t size, struct kt_error *err)
{
    struct storage storage = storage_of(dataset);
    if (!storage.filtered || is_packed_blob(&storage, size))
        return 0;
    return kt_h5_check_storage(dataset, name, size, err);
}

herr_t kt_h5_read_blob_chunk(hid_t dataset, uint64_t size, uint64_t index, void *data)
{
    struct storage storage = storage_of(dataset);
    uint64_t first = index * KT_CHUNK_SIZE, length = kt_chunk_length(size, index);
    if (!is_packed_blob(&storage, size))
        return kt_h5_read_rows(dataset, H5T_NATIVE_UINT8, first, length, data);
    return unpack(dataset, &storage, first, data, length) ? 0 : -1;
}

hid_t kt_h5_create_blob(hid_t file, const char *name, uint64_t size, bool deflate,
                        unsigned char fill, struct kt_error *err)
{
    /* A deflated blob is made unlimited even if it never grows. In a dataset that can only ever
     * have one chunk, HDF5 1.10 forgets that the chunk skipped its filter. */
    hsize_t now = size, chunk = size ? kt_min(size, KT_CHUNK_SIZE) : KT_CHUNK_SIZE,
            limit = deflate ? H5S_UNLIMITED : size;
    hid_t space = H5Screate_simple(1, &now, &limit), list = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(list, 1, &chunk);
    if (deflate)
        H5Pset_deflate(list, 1);
    if (fill)
        H5Pset_fill_value(list, H5T_NATIVE_UINT8, &fill);
    hid_t dataset = H5Dcreate2(file, name, H5T_NATIVE_UINT8, space, H5P_DEFAULT, list, H5P_DEFAULT);
    kt_h5_close(list);
    kt_h5_close(space);
    return dataset < 0 ? kt_h5_write_failed(err) : dataset;
}

/* Returns the deflated size, or 0 if deflating saves too little. A few samples are tried first,
 * because data such as a model's weights is slow to deflate and does not shrink. */
static size_t deflate_chunk(const unsigned char *chunk, size_t size, unsigned char *deflated)
{
    const size_t sample = 4 * KT_KIB;
    bool compressible = size <= 4 * sample;
    for (size_t at = 0; !compressible && at + sample <= size; at += size / 4) {
        uLongf room = sample - sample / 8;
        compressible = compress2(deflated, &room, chunk + at, sample, 1) == Z_OK;
    }
    uLongf room = size - 1;
    return compressible && compress2(deflated, &room, chunk, size, 1) == Z_OK ? room : 0;
}

int kt_h5_write_blob_chunk(hid_t dataset, uint64_t offset, const void *data, size_t size,
                           bool deflate, struct kt_error *err)
{
    unsigned char *room = deflate ? malloc(size) : NULL;
    size_t deflated = room ? deflate_chunk(data, size, room) : 0;
    hsize_t place = offset;
    int status = H5Dwrite_chunk(dataset, H5P_DEFAULT, deflate && !deflated, &place,
                                deflated ? deflated : size, deflated ? room : data) < 0
                     ? kt_h5_write_failed(err)
                     : 0;
    free(room);
    return status;
}
