#include "common/cuda/scan_kernel.h"

#include "common/util/embedded.h"

extern const struct kt_embedded kt_scan_kernel_files[];

const void *kt_scan_image(void)
{
    return kt_scan_kernel_files[0].bytes;
}

void kt_scan_set_keys(struct kt_scan_arguments *a)
{
    static const uint64_t accumulators[8] = {
        0xc2b2ae3d,         0x9e3779b185ebca87, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9,
        0x85ebca77c2b2ae63, 0x85ebca77,         0x27d4eb2f165667c5, 0x9e3779b1,
    };
    unsigned char secret[KT_DIGEST_SECRET_SIZE];
    memcpy(a->initial_accumulators, accumulators, sizeof(accumulators));
    kt_digest_secret(secret);
    memcpy(a->secret, secret, sizeof(a->secret));
    memcpy(a->last_stripe_key, secret + 121, sizeof(a->last_stripe_key));
    memcpy(a->low_key, secret + 11, sizeof(a->low_key));
    memcpy(a->high_key, secret + 117, sizeof(a->high_key));
}
