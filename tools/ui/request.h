/* What a route is asked, and how it answers. Routes know nothing else of HTTP. */
#ifndef KT_UI_REQUEST_H
#define KT_UI_REQUEST_H

#include "common/util/error.h"
#include "tools/output/json.h"

struct kt_ui_session;

struct kt_request {
    struct kt_ui_session *session;
    const char *(*lookup)(void *connection, const char *name);
    void *connection;
    struct kt_json json; /* the answer, with its outermost object open */
    int file;            /* or, unless it is -1, this open file, which the server closes */
    const char *file_type;
};

/* A failure's message appears on the page. */
typedef int kt_route(struct kt_request *request, struct kt_error *err);

/* The parameters of the query. One that is absent is "", false or 0. */
const char *kt_request_text(const struct kt_request *request, const char *name);
bool kt_request_flag(const struct kt_request *request, const char *name);
/* A whole number of at most `limit`. */
int kt_request_number(const struct kt_request *request, const char *name, uint64_t limit,
                      uint64_t *value, struct kt_error *err);
/* The same, for the index of one of `count` things. */
int kt_request_index(const struct kt_request *request, const char *name, uint64_t count,
                     uint64_t *index, struct kt_error *err);

#endif
