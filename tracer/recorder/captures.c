/* A capture passes through three threads. The ring's reader collects its records into a
 * description. The publisher waits for its chunk files and writes its manifest. The packer replaces
 * the manifest with a packed file. The comment of a static variable names its thread. */
#include "tracer/recorder/captures.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/config/run_folder.h"
#include "common/cuda/names.h"
#include "common/format/capture_check.h"
#include "common/format/run_layout.h"
#include "common/store/capture_file.h"
#include "common/store/capture_writer.h"
#include "common/store/chunk_file.h"
#include "common/util/files.h"
#include "common/util/map.h"
#include "tracer/recorder/capture_where.h"
#include "tracer/recorder/chunks.h"
#include "tracer/recorder/growing_recording.h"
#include "tracer/recorder/recorder.h"
#include "tracer/recorder/work_queue.h"

#define PACK_LIMIT KT_GIB /* a larger capture stays a manifest */
/* A small capture of blocks is mostly its cubin, which compresses well and soon. */
#define DEFLATE_LIMIT (64 * KT_MIB)

/* Everything about a capture but its bytes; or a request to remove a capture. */
struct description {
    struct kt_work_item item;
    struct kt_capture capture;
    uint64_t last_file; /* the highest number of a chunk file that it may need */
    uint64_t withdrawn; /* the launch whose capture is to be removed, or 0 */
    struct description *next_held;
    bool out_of_memory, retraction;
};

struct manifest {
    struct kt_work_item item;
    uint64_t id, packed_size;
    KT_ARRAY(struct kt_chunk_row) chunks;
    char path[PATH_MAX];
    bool is_withdrawal; /* it has only an id, and asks the packer to remove that capture */
};

#define NEEDED_BY_SEVERAL UINT64_MAX

static struct kt_work_queue publisher, packer;
static struct description *incoming; /* ring's reader: the description being received */
/* ring's reader: a description that awaits its tensors, and all that came after it */
static struct description *held, **end_of_held = &held;
static struct manifest *latest; /* publisher: the manifest that may yet be replaced */
/* packer: chunk files that a manifest still names, each with that launch or NEEDED_BY_SEVERAL */
static struct kt_map needed_files;
static bool keep_all_files, packs;
static atomic_uint_fast64_t outcomes_queued; /* queued descriptions that have an outcome */
static struct description *deferred;         /* publisher: inputs that publish() has held back */

static void free_manifest(struct manifest *manifest)
{
    if (manifest)
        free(manifest->chunks.items);
    free(manifest);
}

static void need_file(uint64_t file, uint64_t launch)
{
    struct kt_map_entry *entry = kt_map_put(&needed_files, file, 0);
    if (!entry)
        keep_all_files = true; /* out of memory, so the needed files are no longer known */
    else
        entry->number = !entry->number || entry->number == launch ? launch : NEEDED_BY_SEVERAL;
}

/* The packer removes a capture, because packing it later would bring its file back. */
static void remove_capture(uint64_t launch)
{
    char path[PATH_MAX];
    struct kt_error ignored;
    DIR *folder = kt_path(path, &ignored, "%s/" KT_CAPTURES_FOLDER, kt_recorder.folder) == 0
                      ? opendir(path)
                      : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (kt_run_capture_id(entry->d_name) == launch &&
            unlinkat(dirfd(folder), entry->d_name, 0) == 0)
            kt_recorder.channel->captures--;
    closedir(folder);
    for (struct kt_map_entry *file = NULL; (file = kt_map_next(&needed_files, file));)
        if (file->number == launch)
            file->number = 0;
}

static void pack(struct kt_work_item *item)
{
    struct manifest *manifest = (struct manifest *)item;
    if (manifest->is_withdrawal) {
        remove_capture(manifest->id);
        free_manifest(manifest);
        return;
    }
    struct kt_capture_file *file = NULL;
    struct kt_error ignored; /* if packing fails the manifest stays, and readers accept that too */
    bool deflate = kt_recorder.saves_blocks && manifest->packed_size < DEFLATE_LIMIT;
    bool packed = manifest->packed_size < PACK_LIMIT &&
                  kt_capture_file_open(manifest->path, &file, &ignored) == 0 &&
                  kt_capture_write_packed(manifest->path, file, deflate, NULL, &ignored) == 0;
    kt_capture_file_close(file);
    KT_EACH (chunk, manifest->chunks)
        if (!packed)
            need_file(chunk->file, manifest->id);
    free_manifest(manifest);
    kt_recorder_heartbeat();
}

static void pack_latest(void)
{
    if (latest && packs)
        kt_work_queue_push(&packer, &latest->item);
    else
        free_manifest(latest);
    latest = NULL;
}

static int locate_chunks(const struct kt_capture *capture, struct manifest *manifest,
                         struct kt_error *err)
{
    struct kt_map listed = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < capture->digests.count; i++) {
        struct kt_digest digest = capture->digests.items[i];
        if (kt_digest_is_zero(digest) || kt_map_find(&listed, digest.low, digest.high))
            continue;
        struct kt_chunk_row *row =
            kt_map_put(&listed, digest.low, digest.high) ? KT_PUSH(manifest->chunks) : NULL;
        status = row ? kt_chunks_locate(digest, row, err) : kt_no_memory(err);
    }
    kt_map_clear(&listed);
    return status;
}

static int choose_path(const struct kt_capture *capture, char path[PATH_MAX], struct kt_error *err)
{
    struct kt_name name;
    bool is_recording = kt_capture_is_recording(capture);
    if (kt_make_subfolder(path, kt_recorder.folder,
                          is_recording ? KT_RECORDINGS_FOLDER : KT_CAPTURES_FOLDER, err) < 0)
        return -1;
    if (is_recording)
        return kt_path(path, err, "%s/" KT_RECORDINGS_FOLDER "/%" PRIu64 ".h5", kt_recorder.folder,
                       capture->info.id);
    int status =
        kt_name_parse(&name, kt_capture_kernel(capture)) < 0
            ? kt_no_memory(err)
            : kt_run_capture_path(path, kt_recorder.folder, capture->info.id, name.bare, err);
    kt_name_free(&name);
    return status;
}

static int write_manifest(const struct description *d, struct manifest *manifest,
                          struct kt_error *err)
{
    const struct kt_capture *capture = &d->capture;
    if (!manifest || d->out_of_memory)
        return kt_no_memory(err);
    kt_chunks_await(d->last_file);
    if (kt_capture_check(capture, err) < 0 || locate_chunks(capture, manifest, err) < 0 ||
        choose_path(capture, manifest->path, err) < 0)
        return -1;
    manifest->id = capture->info.id;
    manifest->packed_size = kt_capture_packed_size(capture);
    return kt_capture_write_manifest(manifest->path, capture, manifest->chunks.items,
                                     manifest->chunks.count, err);
}

static void free_description(struct description *d)
{
    if (d)
        kt_capture_clear(&d->capture);
    free(d);
}

static int replace_latest(const struct description *d, struct kt_error *err)
{
    struct manifest *manifest = calloc(1, sizeof(*manifest));
    if (write_manifest(d, manifest, err) < 0) {
        free_manifest(manifest);
        return -1;
    }
    if (!latest)
        kt_recorder.channel->captures++;
    free_manifest(latest);
    latest = manifest;
    return 0;
}

static void retract(void)
{
    if (latest && unlink(latest->path) == 0)
        kt_recorder.channel->captures--;
    free_manifest(latest);
    latest = NULL;
}

/* If the capture cannot be written with its outputs, its deferred inputs are still published. */
static void publish_now(const struct description *d)
{
    struct kt_error err;
    if (replace_latest(d, &err) == 0)
        return;
    if (deferred)
        replace_latest(deferred, &(struct kt_error){ 0 });
    if (kt_capture_is_recording(&d->capture))
        kt_recorder_warn("the %srecording could not be saved: %s",
                         latest ? "later part of the " : "", err.message);
    else
        kt_recorder_warn("the %s of launch %" PRIu64 " could not be saved: %s",
                         latest ? "outputs" : "capture", d->capture.info.id, err.message);
}

static void withdraw(uint64_t launch)
{
    struct manifest *request = calloc(1, sizeof(*request));
    if (!request)
        return;
    request->id = launch;
    request->is_withdrawal = true;
    kt_work_queue_push(&packer, &request->item);
}

/* The tracer describes a capture twice: with its inputs before the launch, and with its outcome
 * afterwards. When the publisher is behind and an outcome is already queued, it defers the inputs,
 * and usually has to write only the second description. */
static void publish(struct kt_work_item *item)
{
    struct description *d = (struct description *)item;
    const struct kt_capture_info *info = &d->capture.info;
    bool has_outcome = info->outcome != KT_OUTCOME_UNKNOWN;
    if (d->withdrawn) {
        withdraw(d->withdrawn);
        free_description(d);
        return;
    }
    if (deferred && !d->retraction && deferred->capture.info.id != info->id) {
        struct description *earlier = deferred;
        deferred = NULL;
        publish_now(earlier);
        free_description(earlier);
    }
    if (latest && !d->retraction && latest->id != info->id)
        pack_latest();
    if (has_outcome)
        outcomes_queued--;
    if (!has_outcome && !d->retraction && outcomes_queued) {
        deferred = d;
        return;
    }
    if (d->retraction)
        retract();
    else
        publish_now(d);
    /* A launch that timed out may still end, and its capture is then replaced or retracted. A
     * recording may be replaced too. */
    if (has_outcome && info->outcome != KT_OUTCOME_TIMED_OUT &&
        !kt_capture_is_recording(&d->capture))
        pack_latest();
    free_description(deferred);
    deferred = NULL;
    free_description(d);
    kt_recorder_heartbeat();
}

int kt_captures_start(bool packing, struct kt_error *err)
{
    packs = packing;
    keep_all_files = !packing;
    if (kt_chunks_start(err) < 0 || kt_work_queue_start(&packer, 1, 4096, pack, err) < 0)
        return -1;
    return kt_work_queue_start(&publisher, 1, 256, publish, err);
}

static bool add_rows(struct kt_capture *capture, const uint64_t *payload, size_t size)
{
    const struct kt_section *section = &kt_sections[payload[0] % kt_section_count];
    size_t count = (size - sizeof(*payload)) / section->layout->size;
    void *rows = kt_section_extend(capture, section, count);
    return rows && memcpy(rows, payload + 1, count * section->layout->size);
}

/* Passes descriptions on in their order. Unless `all`, it stops at one that awaits its tensors. */
static void release_held(bool all)
{
    while (held && (all || !held->capture.awaits_tensors)) {
        struct description *d = held;
        if (!(held = d->next_held))
            end_of_held = &held;
        if (d->capture.info.outcome != KT_OUTCOME_UNKNOWN)
            outcomes_queued++;
        kt_work_queue_push(&publisher, &d->item);
    }
}

/* After a fault or a hang, the operator that others wait for may never return. */
static void pass_on(struct description *d)
{
    enum kt_outcome outcome = d->capture.info.outcome;
    *end_of_held = d;
    end_of_held = &d->next_held;
    release_held(outcome == KT_OUTCOME_FAULTED || outcome == KT_OUTCOME_TIMED_OUT);
}

static void pass_on_incoming(void)
{
    struct description *d = incoming;
    incoming = NULL;
    pass_on(d);
}

static void replace_tensors(const uint64_t *payload, size_t size)
{
    size_t count = (size - sizeof(*payload)) / sizeof(struct kt_tensor_row);
    for (struct description *d = held; d; d = d->next_held) {
        struct kt_capture *capture = &d->capture;
        if (!capture->awaits_tensors || capture->info.id != payload[0])
            continue;
        capture->awaits_tensors = false;
        capture->tensors.count = 0;
        if (count && KT_EXTEND(capture->tensors, count))
            memcpy(capture->tensors.items, payload + 1, count * sizeof(struct kt_tensor_row));
    }
    release_held(false);
    kt_growing_recording_set_tensors(payload[0], payload + 1, count);
}

/* The tracer may have died with chunk files open, whose chunks the recording needs. */
static void publish_recording(struct kt_capture *recording, bool is_whole)
{
    struct description *d = calloc(1, sizeof(*d));
    if (!d) {
        kt_capture_clear(recording);
        kt_recorder_warn("the recording could not be saved: out of memory");
        return;
    }
    d->capture = *recording;
    d->out_of_memory = !is_whole;
    kt_chunks_seal_all();
    d->last_file = kt_chunks_last_file();
    pass_on(d);
}

static void add_to_recording(const struct kt_record *record)
{
    struct description *tables = incoming;
    static const struct kt_capture none;
    incoming = NULL;
    kt_growing_recording_add(record,
                             !tables                 ? &none
                             : tables->out_of_memory ? NULL
                                                     : &tables->capture,
                             publish_recording);
    free_description(tables);
}

static void add_to_description(const struct kt_record *record)
{
    const void *payload = record + 1;
    if (!incoming && !(incoming = calloc(1, sizeof(*incoming))))
        return;
    struct kt_capture *capture = &incoming->capture;
    if (record->type == KT_RECORD_NAME) {
        incoming->out_of_memory |= kt_strlist_add(&capture->names, payload, record->size) < 0;
    } else if (record->type == KT_RECORD_ROWS) {
        incoming->out_of_memory |= !add_rows(capture, payload, record->size);
    } else if (record->type == KT_RECORD_AWAIT) {
        capture->awaits_tensors = true;
    } else if (record->type == KT_RECORD_WITHDRAW) {
        memcpy(&incoming->withdrawn, payload, sizeof(incoming->withdrawn));
        pass_on_incoming();
    } else {
        incoming->retraction = record->type == KT_RECORD_RETRACT;
        if (!incoming->retraction) {
            memcpy(&capture->info, payload, sizeof(capture->info));
            incoming->out_of_memory |= !kt_capture_where_attach(capture);
        }
        /* All of the capture's batches came before this record. A file that still awaits some will
         * never fill, and the publisher would wait for it for ever. */
        kt_chunks_abandon();
        incoming->last_file = kt_chunks_last_file();
        pass_on_incoming();
    }
}

void kt_captures_add(const struct kt_record *record)
{
    const void *payload = record + 1;
    if (record->type == KT_RECORD_FILE)
        kt_chunks_add_file(payload);
    else if (record->type == KT_RECORD_BATCH)
        kt_chunks_add_batch(payload, (record->size - sizeof(struct kt_batch_record)) /
                                         sizeof(struct kt_chunk_row));
    else if (record->type == KT_RECORD_SEAL)
        kt_chunks_seal(payload);
    else if (record->type == KT_RECORD_ABANDON)
        kt_chunks_abandon();
    else if (record->type == KT_RECORD_FORGET)
        kt_chunks_forget(*(const uint64_t *)(record + 1));
    else if (record->type == KT_RECORD_TENSORS)
        replace_tensors(payload, record->size);
    else if (record->type >= KT_RECORD_OPERATION && record->type <= KT_RECORD_RECORDING)
        add_to_recording(record);
    else if (record->type != KT_RECORD_PADDING && record->type != KT_RECORD_WHERE)
        add_to_description(record);
}

/* Chunk files are removed only at the end, because a later capture may share any chunk. */
static void remove_unneeded_files(void)
{
    char path[PATH_MAX];
    struct kt_error ignored;
    for (uint64_t file = kt_chunks_first_file(); !keep_all_files && file <= kt_chunks_last_file();
         file++) {
        const struct kt_map_entry *need = kt_map_find(&needed_files, file, 0);
        if ((!need || !need->number) &&
            kt_chunk_file_path(path, kt_recorder.folder, file, &ignored) == 0)
            unlink(path);
        kt_recorder_heartbeat();
    }
    if (kt_path(path, &ignored, "%s/" KT_CHUNKS_FOLDER, kt_recorder.folder) == 0)
        rmdir(path);
}

void kt_captures_finish(void)
{
    kt_growing_recording_finish(publish_recording);
    kt_chunks_finish();
    release_held(true);
    kt_work_queue_finish(&publisher);
    pack_latest();
    kt_work_queue_finish(&packer);
    remove_unneeded_files();
}
