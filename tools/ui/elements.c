#include "tools/ui/elements.h"

#include <inttypes.h>
#include <stdlib.h>

#include "replay/worker/recorded_target.h"

int kt_element_range_parse(const struct kt_request *request, struct kt_element_range *range,
                           struct kt_error *err)
{
    const char *type = kt_request_text(request, "type");
    const char *tensor = kt_request_text(request, "tensor");
    *range = (struct kt_element_range){ 0 };
    if (snprintf(range->tensor, sizeof(range->tensor), "%s", tensor) >= (int)sizeof(range->tensor))
        return kt_fail(err, "no tensor has so long a name");
    if (kt_ui_session_launch(request, &range->launch, err) < 0 ||
        kt_request_number(request, "buffer", UINT32_MAX, &range->buffer, err) < 0 ||
        kt_request_number(request, "offset", INT64_MAX, &range->offset, err) < 0 ||
        kt_request_number(request, "count", INT64_MAX, &range->count, err) < 0)
        return -1;
    return *tensor ? 0 : kt_type_parse(type, strlen(type), &range->type, err);
}

static int select_range(struct kt_elements *e, const struct kt_element_range *range,
                        struct kt_error *err)
{
    const struct kt_capture *capture = kt_capture_file_capture(e->file);
    if (range->buffer >= capture->buffers.count)
        return kt_fail(err, "the capture has no buffer %" PRIu64, range->buffer);
    uint64_t size = capture->buffers.items[range->buffer].size;
    uint64_t room = (size - kt_min(size, e->offset)) / e->unit;
    if (e->offset % e->unit)
        return kt_fail(err, "the offset of %s elements must be a multiple of %" PRIu64,
                       kt_type_name(e->type), e->unit);
    if (!room || range->count > room)
        return kt_fail(err, "from byte %" PRIu64 " on, the buffer holds %" PRIu64 " %s %s",
                       e->offset, room, kt_type_name(e->type),
                       kt_plural(room, "element", "elements"));
    e->count = range->count ? range->count : room;
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++)
        e->blobs[phase] = kt_capture_memory(capture, range->buffer, phase);
    return 0;
}

static int select_tensor(struct kt_elements *e, const char *name, struct kt_error *err)
{
    const struct kt_capture *capture = kt_capture_file_capture(e->file);
    struct kt_operation operation = kt_capture_operation(capture, 0);
    KT_EACH (tensor, operation.tensors) {
        ptrdiff_t buffer = strcmp(tensor->name, name) == 0 ? kt_tensor_buffer(capture, tensor) : -1;
        if (buffer < 0)
            continue;
        struct kt_element_form form = kt_tensor_element_form(tensor);
        e->type = form.type;
        e->unit = kt_type_size(form.type);
        e->count = kt_tensor_element_count(tensor) * form.parts;
        e->tensor_may_have_changed = kt_tensor_may_have_changed(capture, tensor);
        for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++) {
            e->blobs[phase] = kt_capture_memory(capture, (size_t)buffer, phase);
            e->gatherers[phase] = (struct kt_gatherer){
                .file = e->file, .tensor = *tensor, .phase = phase, .omits_dropped = true
            };
        }
        return 0;
    }
    return kt_fail(err, "the capture holds no tensor '%s'", name);
}

int kt_elements_open(struct kt_elements *e, const struct kt_element_range *range,
                     struct kt_error *err)
{
    struct kt_target_text path;
    *e = (struct kt_elements){ .offset = range->offset,
                               .type = range->type,
                               .unit = kt_type_size(range->type),
                               .chunks = malloc(2 * KT_CHUNK_SIZE) };
    if (!e->chunks)
        return kt_no_memory(err);
    if (kt_target_cut_out(range->launch.target, &path, err) < 0 ||
        kt_capture_file_open(path.text, &e->file, err) < 0)
        return -1;
    if (kt_capture_is_recording(kt_capture_file_capture(e->file)))
        return kt_fail(err, "'%s' is a recording, and not the capture of one launch", path.text);
    return range->tensor[0] ? select_tensor(e, range->tensor, err) : select_range(e, range, err);
}

void kt_elements_close(struct kt_elements *e)
{
    kt_capture_file_close(e->file);
    kt_gatherer_clear(&e->gatherers[KT_BEFORE]);
    kt_gatherer_clear(&e->gatherers[KT_AFTER]);
    free(e->chunks);
}

/* A batch with any element that `pack --shrink` dropped has no bytes. */
static int read_tensor(struct kt_elements *e, uint64_t first, struct kt_batch *batch,
                       struct kt_error *err)
{
    uint64_t size = e->gatherers->tensor.element_size, parts = size / e->unit, skip = first % parts;
    uint64_t count = kt_min(KT_CHUNK_SIZE / size, e->count / parts - first / parts);
    *batch = (struct kt_batch){ .first = first, .count = count * parts - skip };
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER && e->blobs[phase].digests; phase++) {
        unsigned char *bytes = e->chunks + phase * KT_CHUNK_SIZE;
        if (phase == KT_AFTER && !e->tensor_may_have_changed)
            batch->bytes[phase] = batch->bytes[KT_BEFORE];
        else if (kt_gather(&e->gatherers[phase], first / parts, count, bytes, err) < 0)
            return -1;
        else if (e->gatherers[phase].gathered == count * size)
            batch->bytes[phase] = bytes + skip * e->unit;
    }
    return 0;
}

int kt_elements_read(struct kt_elements *e, uint64_t first, struct kt_batch *batch,
                     struct kt_error *err)
{
    if (e->gatherers->file)
        return read_tensor(e, first, batch, err);
    uint64_t at = e->offset + first * e->unit, chunk = at / KT_CHUNK_SIZE,
             skip = at % KT_CHUNK_SIZE;
    const struct kt_digest *earlier = NULL;
    *batch =
        (struct kt_batch){ .first = first,
                           .count = kt_min((KT_CHUNK_SIZE - skip) / e->unit, e->count - first) };
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++) {
        const struct kt_blob *blob = &e->blobs[phase];
        unsigned char *bytes = e->chunks + phase * KT_CHUNK_SIZE;
        if (!blob->digests || kt_digest_is_dropped(blob->digests[chunk]))
            continue;
        if (earlier && kt_digest_equal(blob->digests[chunk], *earlier))
            bytes = e->chunks;
        else if (kt_capture_file_read(e->file, blob, chunk * KT_CHUNK_SIZE, bytes,
                                      kt_chunk_length(blob->size, chunk), err) < 0)
            return -1;
        batch->bytes[phase] = bytes + skip;
        earlier = &blob->digests[chunk];
    }
    return 0;
}
