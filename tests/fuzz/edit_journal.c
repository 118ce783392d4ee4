/* Reads a journal's records, changes them, and writes them with the recorder's own code. */
#include <fcntl.h>
#include <unistd.h>

#include "common/store/journal.h"
#include "tests/fuzz/edits.h"

#define LEAST_ROOM 1024 /* for a payload, since an edit may resize it */

struct record {
    struct kt_record header;
    unsigned char *payload;
    bool removed;
};

typedef KT_ARRAY(struct record) record_list;

static void copy_into(struct record *copy, struct kt_record header, const void *payload)
{
    unsigned char *bytes = calloc(kt_max(header.size, LEAST_ROOM), 1);
    FUZZ_REQUIRE(copy && bytes);
    memcpy(bytes, payload, header.size);
    free(copy->payload);
    *copy = (struct record){ header, bytes, false };
}

static int keep(void *opaque, const struct kt_record *record, struct kt_error *err)
{
    (void)err;
    copy_into(KT_PUSH(*(record_list *)opaque), *record, record + 1);
    return 0;
}

/* A field is a 32-bit word, or from 128 on a 64-bit one. The last is the record's type. */
static void edit_record(const struct fuzz_edit *edit, record_list *records)
{
    struct record *record = &records->items[edit->object % records->count];
    const struct record *other = &records->items[edit->value % records->count];
    size_t width = edit->field < 128 ? 4 : 8, words = record->header.size / width;
    size_t at = edit->field % 128 % (words + 1) * width;
    if (edit->change == FUZZ_REMOVE)
        record->removed = true;
    else if (edit->change == FUZZ_COPY)
        copy_into(record, other->header, other->payload);
    else if (edit->change == FUZZ_RESIZE)
        record->header.size = (uint32_t)(edit->value + edit->row % 4 * 256);
    else if (edit->change == FUZZ_TEXT)
        fuzz_edit_field(edit, record->payload + at, record->header.size - at);
    else if (at == words * width)
        fuzz_edit_field(edit, (unsigned char *)&record->header.type, sizeof(record->header.type));
    else
        fuzz_edit_field(edit, record->payload + at, width);
}

void fuzz_edit_journal(const char *path, struct fuzz_input *input)
{
    record_list records = { 0 };
    struct kt_journal *journal;
    struct kt_error err;
    int fd = open(path, O_RDWR);
    FUZZ_REQUIRE(kt_journal_read(fd, keep, &records, &err) == 0 && records.count);
    while (input->size) {
        struct fuzz_edit edit = fuzz_take_edit(input);
        edit_record(&edit, &records);
        free(edit.text);
    }
    FUZZ_REQUIRE(ftruncate(fd, 0) == 0 && kt_journal_create(fd, NULL, NULL, &journal, &err) == 0);
    KT_EACH (r, records)
        if (!r->removed)
            FUZZ_REQUIRE(
                kt_journal_add(journal, r->header.type, r->payload, r->header.size, &err) == 0);
    FUZZ_REQUIRE(kt_journal_flush(journal, &err) == 0);
    kt_journal_close(journal);
    KT_EACH (r, records)
        free(r->payload);
    free(records.items);
}
