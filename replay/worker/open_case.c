#include "replay/worker/open_case.h"

#include <stdlib.h>

struct kt_recorded_cubin {
    void *image;
    struct kt_cubin symbols;
};

static int open_file(struct kt_open_case *c, const struct kt_case_location *location,
                     struct kt_capture_file **file, struct kt_error *err)
{
    if (!location->in_suite)
        return kt_capture_file_open_parsed(location->path, &location->parsed, file, err);
    /* A worker serves the cases of one process, which are all in one suite. */
    if (!c->suite && kt_suite_open(location->path, &c->suite, err) < 0)
        return -1;
    if (location->suite_index >= kt_suite_index(c->suite)->extents.count)
        return kt_fail(err, "'%s' changed while it was being replayed", location->path);
    return kt_capture_file_open_case(c->suite, location->suite_index, false, file, err);
}

static void close_case(struct kt_open_case *c)
{
    kt_plan_free(&c->plan);
    kt_recording_index_free(&c->index);
    kt_recording_code_free(&c->code);
    kt_inspector_close(&c->inspector);
    free(c->original_digests);
    c->location = (struct kt_case_location){ 0 };
    c->inspector = (struct kt_inspector){ 0 };
    c->plan = (struct kt_plan){ 0 };
    c->original_digests = NULL;
    c->cubin = NULL;
}

static int load_cubin(struct kt_open_case *c, const struct kt_blob *blob, struct kt_error *err)
{
    struct kt_recorded_cubin **slot = KT_PUSH(c->cubins);
    if (!slot || !(c->cubin = *slot = calloc(1, sizeof(**slot))))
        return kt_no_memory(err);
    if (kt_capture_file_load(c->inspector.file, blob, &c->cubin->image, err) < 0)
        return -1;
    if (kt_cubin_read(&c->cubin->symbols, c->cubin->image, blob->size, err) < 0)
        return kt_error_wrap(err, "cannot read '%s'", kt_capture_file_path(c->inspector.file));
    return 0;
}

static int find_cubin(struct kt_open_case *c, struct kt_error *err)
{
    struct kt_blob blob = kt_capture_cubin(c->inspector.capture);
    struct kt_digest key =
        kt_hash_wide(blob.digests, kt_chunk_count(blob.size) * sizeof(*blob.digests));
    if (!(c->cubin = kt_map_get(&c->cubins_by_digest, key.low, key.high))) {
        if (load_cubin(c, &blob, err) < 0)
            return -1;
        struct kt_map_entry *entry = kt_map_put(&c->cubins_by_digest, key.low, key.high);
        if (!entry)
            return kt_no_memory(err);
        entry->pointer = c->cubin;
    }
    return kt_inspector_borrow_cubin(&c->inspector, c->cubin->image, &c->cubin->symbols, err);
}

static int make_plan(struct kt_open_case *c, struct kt_error *err)
{
    if (!kt_capture_is_recording(c->inspector.capture))
        return find_cubin(c, err) < 0 ? -1 : kt_plan_make(&c->plan, &c->inspector, err);
    if (kt_recording_index_make(&c->index, c->inspector.capture, err) < 0 ||
        kt_recording_code_load(&c->code, &c->inspector, err) < 0 ||
        kt_plan_make(&c->plan, &c->inspector, err) < 0)
        return -1;
    kt_plan_add_recording(&c->plan, &c->code, &c->index);
    return 0;
}

int kt_open_case_read(struct kt_open_case *c, const struct kt_case_location *location,
                      struct kt_error *err)
{
    struct kt_capture_file *file = NULL;
    int status = open_file(c, location, &file, err);
    if (status == 0 && c->inspector.file)
        kt_capture_file_inherit(file, c->inspector.file);
    close_case(c);
    if (status < 0 || kt_inspector_open(&c->inspector, file, 0, err) < 0 ||
        kt_plan_check(c->inspector.capture, err) < 0 || make_plan(c, err) < 0)
        return -1;
    c->location = *location;
    return 0;
}

bool kt_open_case_is_at(const struct kt_open_case *c, const struct kt_case_location *location)
{
    return strcmp(c->location.path, location->path) == 0 &&
           c->location.suite_index == location->suite_index;
}

const struct kt_cubin *kt_open_case_symbols(const struct kt_open_case *c)
{
    return &c->cubin->symbols;
}

int kt_open_case_verify(struct kt_open_case *c, struct kt_error *err)
{
    static unsigned char bytes[KT_CHUNK_SIZE];
    struct kt_capture_file *file = c->inspector.file;
    bool packed = kt_capture_file_is_packed(file);
    if (packed || c->verified_packed)
        kt_map_clear(&c->verified);
    c->verified_packed = packed;
    for (size_t n = 0; n < kt_capture_blob_count(c->inspector.capture); n++) {
        struct kt_blob blob = kt_capture_blob(c->inspector.capture, n);
        for (uint64_t i = 0; blob.digests && i < kt_chunk_count(blob.size); i++) {
            struct kt_digest digest = blob.digests[i];
            if (!kt_digest_has_bytes(digest) || kt_map_find(&c->verified, digest.low, digest.high))
                continue;
            if (kt_capture_file_read(file, &blob, i * KT_CHUNK_SIZE, bytes,
                                     kt_chunk_length(blob.size, i), err) < 0)
                return -1;
            kt_map_put(&c->verified, digest.low, digest.high);
        }
    }
    return 0;
}

uint64_t kt_open_case_context_hash(const struct kt_open_case *c)
{
    const struct kt_replay *replay = &c->plan.replay;
    struct {
        uint64_t limits, textures, arrays, capability;
    } parts = {
        .limits = kt_hash(replay->limits, replay->limit_count * sizeof(*replay->limits)),
        .textures = kt_hash(replay->textures, replay->texture_count * sizeof(*replay->textures)),
        .capability = replay->compute_capability,
    };
    for (size_t i = 0; i < replay->array_count; i++) {
        struct kt_array_row shape = replay->arrays[i];
        shape.first_buffer = 0; /* the arrays stay, but their buffers change from case to case */
        parts.arrays = 31 * parts.arrays + kt_hash(&shape, sizeof(shape));
    }
    return kt_hash(&parts, sizeof(parts));
}

int kt_open_case_drop(struct kt_open_case *c, const bool *dropped, unsigned char poison,
                      struct kt_error *err)
{
    struct kt_digest *digests = kt_capture_file_digests(c->inspector.file);
    size_t count = c->inspector.capture->digests.count;
    if (dropped && !c->original_digests) {
        if (!(c->original_digests = calloc(count, sizeof(*digests))))
            return kt_no_memory(err);
        memcpy(c->original_digests, digests, count * sizeof(*digests));
    }
    for (size_t i = 0; c->original_digests && i < count; i++)
        digests[i] = dropped && dropped[i] ? KT_DROPPED : c->original_digests[i];
    kt_capture_file_set_poison(c->inspector.file, poison);
    return 0;
}

void kt_open_case_free(struct kt_open_case *c)
{
    close_case(c);
    KT_EACH (cubin, c->cubins) {
        if (!*cubin)
            continue;
        kt_cubin_free(&(*cubin)->symbols);
        free((*cubin)->image);
        free(*cubin);
    }
    free(c->cubins.items);
    kt_map_clear(&c->cubins_by_digest);
    kt_map_clear(&c->verified);
    kt_suite_close(c->suite);
}

void kt_case_identify(struct kt_case_identity *identity, const struct kt_inspector *inspector)
{
    const struct kt_capture_info *info = &inspector->capture->info;
    static char word[] = "recording";
    static const struct kt_name recording = { .bare = word, .label = word, .full = word };
    const struct kt_name *name =
        kt_capture_is_recording(inspector->capture) ? &recording : &inspector->name;
    identity->id = info->id;
    identity->nth = info->nth;
    memcpy(identity->grid, info->grid, sizeof(identity->grid));
    memcpy(identity->block, info->block, sizeof(identity->block));
    snprintf(identity->kernel, sizeof(identity->kernel), "%s", name->bare ? name->bare : "");
    snprintf(identity->label, sizeof(identity->label), "%s", name->label ? name->label : "");
    FILE *out = fmemopen(identity->where, sizeof(identity->where) - 1, "w");
    if (out) {
        kt_where_write(out, &inspector->stored.where, false);
        fclose(out);
    }
    snprintf(identity->signature, sizeof(identity->signature), "%s", name->full ? name->full : "");
}
