#include "common/cuda/scan_kernel.h"

#include "common/util/embedded.h"

extern const struct kt_embedded kt_scan_kernel_files[];

const void *kt_scan_image(void)
{
    return kt_scan_kernel_files[0].bytes;
}

void kt_scan_set_keys(struct kt_scan_arguments *a)
{
    unsigned char secret[KT_DIGEST_SECRET_SIZE];
    kt_digest_secret(secret);
    memcpy(a->secret, secret, sizeof(a->secret));
    memcpy(a->last_stripe_key, secret + 121, sizeof(a->last_stripe_key));
    memcpy(a->low_key, secret + 11, sizeof(a->low_key));
    memcpy(a->high_key, secret + 117, sizeof(a->high_key));
}
