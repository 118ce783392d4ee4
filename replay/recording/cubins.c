#include "replay/recording/cubins.h"

#include <stdlib.h>

static int load(struct kt_recording_code *code, struct kt_inspector *inspector, size_t index,
                struct kt_error *err)
{
    struct kt_blob blob = kt_capture_listed_blob(inspector->capture, index);
    if (code->images[index])
        return 0;
    if (kt_capture_file_load(inspector->file, &blob, &code->images[index], err) < 0)
        return -1;
    if (kt_cubin_read(&code->symbols[index], code->images[index], blob.size, err) < 0)
        return kt_error_wrap(err, "cannot read '%s'", kt_capture_file_path(inspector->file));
    return kt_inspector_learn_cubin(inspector, &code->symbols[index], index, err);
}

int kt_recording_code_load(struct kt_recording_code *code, struct kt_inspector *inspector,
                           struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    *code = (struct kt_recording_code){
        .images = calloc(capture->blobs.count, sizeof(*code->images)),
        .symbols = calloc(capture->blobs.count, sizeof(*code->symbols)),
    };
    if (!code->images || !code->symbols)
        return kt_no_memory(err);
    code->count = capture->blobs.count;
    KT_EACH (row, capture->operations)
        if (row->kind == KT_OPERATION_LAUNCH && load(code, inspector, (size_t)row->blob, err) < 0)
            return -1;
    KT_EACH (buffer, capture->buffers)
        if (buffer->memory == KT_MEMORY_VARIABLE && load(code, inspector, buffer->from, err) < 0)
            return -1;
    return 0;
}

void kt_recording_code_free(struct kt_recording_code *code)
{
    for (size_t i = 0; i < code->count; i++) {
        kt_cubin_free(&code->symbols[i]);
        free(code->images[i]);
    }
    free(code->images);
    free(code->symbols);
    *code = (struct kt_recording_code){ 0 };
}
