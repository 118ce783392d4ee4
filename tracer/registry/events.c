#include "tracer/registry/events.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/util/map.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"

/* Handles can end unseen, with their context, so a table that reaches this size is emptied. */
#define HANDLE_LIMIT (1u << 18)

enum handle_kind { EVENT, STREAM };

struct state {
    uint64_t since;  /* when an event's record returned, or a stream's `after_launch` */
    uint32_t record; /* a correlation id */
    CUresult answer; /* CUDA_ERROR_NOT_READY until a query gives another */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map states;

/* Returns NULL when memory runs out. */
static struct state *state_of(uint64_t handle, enum handle_kind kind)
{
    if (states.count >= HANDLE_LIMIT) {
        for (struct kt_map_entry *e = NULL; (e = kt_map_next(&states, e));)
            free(e->pointer);
        kt_map_clear(&states);
    }
    struct kt_map_entry *entry = kt_map_put(&states, handle, kind);
    if (entry && !entry->pointer && (entry->pointer = malloc(sizeof(struct state))))
        *(struct state *)entry->pointer = (struct state){ .answer = CUDA_ERROR_NOT_READY };
    return entry ? entry->pointer : NULL;
}

void kt_events_record(CUevent event, const struct kt_call *record)
{
    pthread_mutex_lock(&lock);
    struct state *state = state_of((uintptr_t)event, EVENT);
    if (state)
        *state = (struct state){ .since = record->call_end,
                                 .record = record->correlation,
                                 .answer = CUDA_ERROR_NOT_READY };
    pthread_mutex_unlock(&lock);
}

void kt_events_record_unseen(CUevent event)
{
    struct kt_order_record record = { .value = (uintptr_t)event, .kind = KT_OPERATION_RECORD };
    kt_events_forget(event);
    if (kt_tracer.is_recording)
        kt_link_send(KT_RECORD_ORDER, &record, sizeof(record));
}

void kt_events_forget(CUevent event)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_find(&states, (uintptr_t)event, EVENT);
    if (entry) {
        free(entry->pointer);
        kt_map_remove(&states, entry);
    }
    pthread_mutex_unlock(&lock);
}

uint32_t kt_events_latest_record(CUevent event, uint64_t before)
{
    pthread_mutex_lock(&lock);
    const struct state *state = kt_map_get(&states, (uintptr_t)event, EVENT);
    uint32_t record = state && state->since <= before ? state->record : 0;
    pthread_mutex_unlock(&lock);
    return record;
}

bool kt_events_note_answer(CUevent event, CUresult answer)
{
    pthread_mutex_lock(&lock);
    struct state *state = state_of((uintptr_t)event, EVENT);
    bool news = state && state->answer != answer;
    if (state)
        state->answer = answer;
    pthread_mutex_unlock(&lock);
    return news;
}

bool kt_events_note_stream_answer(uint32_t stream, uint64_t after_launch, CUresult answer)
{
    pthread_mutex_lock(&lock);
    struct state *state = state_of(stream, STREAM);
    bool news = state && (state->answer != answer || state->since != after_launch);
    if (state)
        *state = (struct state){ .since = after_launch, .answer = answer };
    pthread_mutex_unlock(&lock);
    return news;
}
