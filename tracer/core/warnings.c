#include "tracer/core/warnings.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/util/digest.h"
#include "common/util/log.h"
#include "tracer/core/link.h"

#define MESSAGE_LIMIT 64

/* Each kind has a limit of its own, so that notes cannot crowd out a warning. */
struct message_kind {
    const char *label;
    enum kt_record_type record;
    uint64_t printed[MESSAGE_LIMIT];
    size_t printed_count;
};

static struct message_kind warnings = { .label = "warning", .record = KT_RECORD_NOTE };
static struct message_kind notes = { .label = "note", .record = KT_RECORD_REMARK };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_new(struct message_kind *kind, const char *text)
{
    uint64_t hash = kt_hash(text, strlen(text));
    pthread_mutex_lock(&lock);
    bool fresh = kind->printed_count < MESSAGE_LIMIT;
    for (size_t i = 0; fresh && i < kind->printed_count; i++)
        fresh = kind->printed[i] != hash;
    if (fresh)
        kind->printed[kind->printed_count++] = hash;
    pthread_mutex_unlock(&lock);
    return fresh;
}

static void say(struct message_kind *kind, bool (*send)(enum kt_record_type, const void *, size_t),
                const char *format, va_list args)
{
    char text[1024];
    vsnprintf(text, sizeof(text), format, args);
    if (is_new(kind, text)) {
        kt_log("%s: %s", kind->label, text);
        send(kind->record, text, strlen(text));
    }
}

void kt_warnings_forget(void)
{
    pthread_mutex_lock(&lock);
    warnings.printed_count = notes.printed_count = 0;
    pthread_mutex_unlock(&lock);
}

void kt_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(&warnings, kt_link_send, format, args);
    va_end(args);
}

void kt_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(&notes, kt_link_send, format, args);
    va_end(args);
}

void kt_warn_under_link_lock(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(&warnings, kt_link_put, format, args);
    va_end(args);
}

void kt_note_under_link_lock(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(&notes, kt_link_put, format, args);
    va_end(args);
}
