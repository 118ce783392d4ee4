/* Memory is stored in chunks, each known by its digest: XXH3-128 of its bytes, padded with zeros
 * to a multiple of 1 KiB. A chunk of zeros has the digest 0 and is never stored. The GPU computes
 * the same value in common/cuda/scan_kernel.cu. */
#ifndef KT_DIGEST_H
#define KT_DIGEST_H

#include "common/util/base.h"

#define KT_CHUNK_SIZE (256 * KT_KIB)
#define KT_DIGEST_BLOCK KT_KIB
#define KT_DIGEST_SECRET_SIZE 192

struct kt_digest {
    uint64_t low, high;
};

struct kt_digest kt_digest_of(const void *data, size_t size);
void kt_digest_chunks(const void *data, uint64_t size, struct kt_digest *digests);
/* These are plain XXH3, without padding, for checksums and for the keys of hash tables. */
uint64_t kt_hash(const void *data, size_t size);
struct kt_digest kt_hash_wide(const void *data, size_t size);
/* Gives XXH3's default secret, which the GPU needs in order to compute the same digests. */
void kt_digest_secret(unsigned char secret[KT_DIGEST_SECRET_SIZE]);

static inline bool kt_digest_equal(struct kt_digest a, struct kt_digest b)
{
    return a.low == b.low && a.high == b.high;
}

static inline bool kt_digest_is_zero(struct kt_digest digest)
{
    return !digest.low && !digest.high;
}

/* This stands in the place of a digest where `pack --shrink` left the chunk out. Such a chunk
 * reads as bytes of KT_POISON. */
#define KT_DROPPED ((struct kt_digest){ UINT64_MAX, UINT64_MAX })
#define KT_POISON 0xff

static inline bool kt_digest_is_dropped(struct kt_digest digest)
{
    return digest.low == UINT64_MAX && digest.high == UINT64_MAX;
}

static inline bool kt_digest_has_bytes(struct kt_digest digest)
{
    return !kt_digest_is_zero(digest) && !kt_digest_is_dropped(digest);
}

static inline uint64_t kt_chunk_count(uint64_t size)
{
    return size / KT_CHUNK_SIZE + (size % KT_CHUNK_SIZE != 0);
}

/* Returns the length of a chunk in `size` bytes of memory. Only the last one can be short. */
static inline uint64_t kt_chunk_length(uint64_t size, uint64_t index)
{
    return kt_min(KT_CHUNK_SIZE, size - index * KT_CHUNK_SIZE);
}

#endif
