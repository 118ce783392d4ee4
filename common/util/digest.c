#include "common/util/digest.h"

#include <string.h>
#define XXH_INLINE_ALL /* so that the injected library needs no other library */
#include <xxhash.h>

struct kt_digest kt_digest_of(const void *data, size_t size)
{
    static const unsigned char zeros[KT_DIGEST_BLOCK];
    if (kt_all_zero(data, size))
        return (struct kt_digest){ 0 };
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, data, size);
    XXH3_128bits_update(&state, zeros, kt_round_up(size, KT_DIGEST_BLOCK) - size);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return (struct kt_digest){ hash.low64, hash.high64 };
}

void kt_digest_chunks(const void *data, uint64_t size, struct kt_digest *digests)
{
    for (uint64_t i = 0; i < kt_chunk_count(size); i++)
        digests[i] = kt_digest_of((const char *)data + i * KT_CHUNK_SIZE, kt_chunk_length(size, i));
}

uint64_t kt_hash(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

struct kt_digest kt_hash_wide(const void *data, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (struct kt_digest){ hash.low64, hash.high64 };
}

void kt_digest_secret(unsigned char secret[KT_DIGEST_SECRET_SIZE])
{
    XXH3_generateSecret_fromSeed(secret, 0);
}
