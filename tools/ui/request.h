/* A request to a route, and its response. Routes know nothing else about HTTP. */
#ifndef KT_UI_REQUEST_H
#define KT_UI_REQUEST_H

#include "common/util/error.h"
#include "tools/output/json.h"

struct kt_ui_session;

struct kt_request {
    struct kt_ui_session *session;
    const char *(*lookup)(void *connection, const char *name);
    void *connection;
    struct kt_json json; /* the response, with its outermost object already open */
    int file;            /* if not -1, this file is sent instead, and then closed */
    const char *file_type;
};

/* If a route fails, the web UI shows the error's message. */
typedef int kt_route(struct kt_request *request, struct kt_error *err);

/* These read the query's parameters. An absent one gives "", false or 0. */
const char *kt_request_text(const struct kt_request *request, const char *name);
bool kt_request_flag(const struct kt_request *request, const char *name);
/* Reads a whole number of at most `limit`. */
int kt_request_number(const struct kt_request *request, const char *name, uint64_t limit,
                      uint64_t *value, struct kt_error *err);
/* Reads an index, which must be below `count`. */
int kt_request_index(const struct kt_request *request, const char *name, uint64_t count,
                     uint64_t *index, struct kt_error *err);

#endif
