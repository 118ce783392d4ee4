/* The secret token is the first component of every path. It is not a cookie, because a browser
 * sends cookies to every port of a host, and so to every other server on this machine. */
#include "tools/ui/http.h"

#include <errno.h>
#include <limits.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/embedded.h"
#include "common/util/utf8.h"
#include "tools/ui/routes.h"

#define TOKEN_LENGTH 32
#define REQUEST_LIMIT (32 * KT_KIB) /* the request line and the headers */
#define CONNECTION_LIMIT 256U
#define SPARE_CONNECTIONS 32U /* for those that arrive while others are being closed */
#define IDLE_SECONDS 120U
#define JSON_TYPE "application/json"

extern const struct kt_embedded kt_web_files[];

struct kt_http {
    struct MHD_Daemon *daemon;
    struct kt_ui_session *session;
    char token[TOKEN_LENGTH + 1], url[80];
    size_t connection_count;
    /* The connections that have not shown the token yet, oldest first. */
    KT_ARRAY(struct MHD_Connection *) anonymous;
};

static const char *const headers[][2] = {
    { "Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'" },
    { "X-Content-Type-Options", "nosniff" },
    { "Referrer-Policy", "same-origin" },
    { "Cross-Origin-Resource-Policy", "same-origin" },
    { "Cross-Origin-Opener-Policy", "same-origin" },
    { "Cache-Control", "no-store" },
};

static const char *const content_types[][2] = {
    { ".html", "text/html; charset=utf-8" },
    { ".css", "text/css; charset=utf-8" },
    { ".js", "text/javascript; charset=utf-8" },
    { ".svg", "image/svg+xml" },
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *type,
                             struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; result == MHD_YES && i < KT_COUNT(headers); i++)
        result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, char *reason)
{
    return reply(connection, status, "text/plain; charset=utf-8",
                 MHD_create_response_from_buffer(strlen(kt_utf8_repair(reason)), reason,
                                                 MHD_RESPMEM_MUST_COPY));
}
#define REFUSE(connection, status, text) refuse((connection), MHD_HTTP_##status, (char[]){ text })

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *parameter(void *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Any port is accepted, because `ssh -L` may forward from a different one. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = { "127.0.0.1", "localhost", "[::1]" };
    for (size_t i = 0; host && i < KT_COUNT(names); i++) {
        if (!kt_starts_with(host, names[i]))
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static bool is_own_origin(const char *origin, const char *host)
{
    return kt_starts_with(origin, "http://") && strcmp(origin + strlen("http://"), host) == 0;
}

/* Compares in constant time, so that the response time reveals nothing about the token. */
static bool has_token(const struct kt_http *http, const char *path)
{
    unsigned difference = 0;
    if (strlen(path) < TOKEN_LENGTH + 2 || path[0] != '/' || path[TOKEN_LENGTH + 1] != '/')
        return false;
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        difference |= (unsigned char)(path[i + 1] ^ http->token[i]);
    return !difference;
}

static bool has_body(struct MHD_Connection *connection)
{
    const char *length = header(connection, "Content-Length");
    return (length && strcmp(length, "0") != 0) || header(connection, "Transfer-Encoding");
}

static enum MHD_Result send_web_file(struct MHD_Connection *connection, const char *name)
{
    for (const struct kt_embedded *file = kt_web_files; file->name; file++)
        for (size_t i = 0; strcmp(file->name, name) == 0 && i < KT_COUNT(content_types); i++)
            if (kt_ends_with(name, content_types[i][0]))
                return reply(connection, MHD_HTTP_OK, content_types[i][1],
                             MHD_create_response_from_buffer(file->size, (void *)file->bytes,
                                                             MHD_RESPMEM_PERSISTENT));
    return REFUSE(connection, NOT_FOUND, "there is no such page");
}

static enum MHD_Result send_file(struct MHD_Connection *connection, int fd, const char *type)
{
    struct stat info;
    struct MHD_Response *response =
        fstat(fd, &info) == 0 ? MHD_create_response_from_fd64((uint64_t)info.st_size, fd) : NULL;
    if (!response)
        close(fd);
    return reply(connection, MHD_HTTP_OK, type, response);
}

static enum MHD_Result run_route(struct kt_http *http, struct MHD_Connection *connection,
                                 kt_route *route)
{
    struct kt_error err;
    char *text = NULL;
    size_t size = 0;
    struct kt_request request = { .session = http->session,
                                  .lookup = parameter,
                                  .connection = connection,
                                  .json.out = open_memstream(&text, &size),
                                  .file = -1 };
    if (!request.json.out)
        return MHD_NO;
    kt_json_object(&request.json, NULL);
    int status = route(&request, &err);
    kt_json_end(&request.json);
    if (fclose(request.json.out) != 0 && status == 0 && request.file < 0)
        status = kt_no_memory(&err);
    enum MHD_Result result =
        status < 0 ? refuse(connection,
                            err.exit_code == KT_EXIT_UNAVAILABLE ? MHD_HTTP_CONFLICT
                                                                 : MHD_HTTP_BAD_REQUEST,
                            err.message)
        : request.file >= 0
            ? send_file(connection, request.file, request.file_type)
            : reply(connection, MHD_HTTP_OK, JSON_TYPE,
                    MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY));
    free(text);
    return result;
}

static void remove_anonymous(struct kt_http *http, const struct MHD_Connection *connection)
{
    size_t kept = 0;
    KT_EACH (other, http->anonymous)
        if (*other != connection)
            http->anonymous.items[kept++] = *other;
    http->anonymous.count = kept;
}

/* Any local program can connect and then stay idle. Near the limit on connections, each new one
 * therefore displaces the oldest that has not shown the token, so that the user is not locked out.
 */
static void count_connection(void *opaque, struct MHD_Connection *connection, void **unused,
                             enum MHD_ConnectionNotificationCode event)
{
    struct kt_http *http = opaque;
    (void)unused;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        http->connection_count--;
        remove_anonymous(http, connection);
        return;
    }
    if (++http->connection_count > CONNECTION_LIMIT - SPARE_CONNECTIONS && http->anonymous.count) {
        struct MHD_Connection *oldest = http->anonymous.items[0];
        shutdown(MHD_get_connection_info(oldest, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                 SHUT_RDWR);
        remove_anonymous(http, oldest);
    }
    struct MHD_Connection **slot = KT_PUSH(http->anonymous);
    if (slot)
        *slot = connection;
}

static enum MHD_Result answer(void *opaque, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **state)
{
    struct kt_http *http = opaque;
    const char *host = header(connection, "Host"), *origin = header(connection, "Origin");
    (void)version, (void)body, (void)body_size;
    if (!is_loopback(host))
        return REFUSE(connection, FORBIDDEN, "ktrace ui answers only as 127.0.0.1 or localhost");
    if (origin && !is_own_origin(origin, host))
        return REFUSE(connection, FORBIDDEN, "ktrace ui answers only its own page");
    if (!has_token(http, path))
        return REFUSE(connection, FORBIDDEN,
                      "the token is missing or wrong; open the whole URL that ktrace ui printed");
    remove_anonymous(http, connection);
    if (has_body(connection))
        return REFUSE(connection, BAD_REQUEST, "ktrace ui takes no request with a body");
    /* libmicrohttpd calls first with only the headers. Responding to that call would close the
     * connection, so the response waits for the second. */
    if (!*state) {
        *state = http;
        return MHD_YES;
    }
    const char *name = path + TOKEN_LENGTH + 2;
    const struct kt_route_row *row = kt_route_named(name);
    if (strcmp(method, row && row->is_action ? "POST" : "GET") != 0)
        return REFUSE(connection, METHOD_NOT_ALLOWED, "actions take POST, and all else GET");
    return row ? run_route(http, connection, row->route)
               : send_web_file(connection, *name ? name : "index.html");
}

static int make_token(char token[TOKEN_LENGTH + 1], struct kt_error *err)
{
    unsigned char bytes[TOKEN_LENGTH / 2];
    if (getentropy(bytes, sizeof(bytes)) < 0)
        return kt_fail_unavailable(err, "cannot make a token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof(bytes); i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

/* libmicrohttpd could make this socket, but does not tell why it failed to. */
static int listen_on(uint16_t port, struct kt_error *err)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    kt_error_set(err, KT_EXIT_UNAVAILABLE, "cannot listen on 127.0.0.1:%u: %s", port,
                 strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static int start(struct kt_http *http, uint16_t port, struct kt_error *err)
{
    int listener = listen_on(port, err);
    if (listener < 0)
        return -1;
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_LIMIT, MHD_OPTION_CONNECTION_LIMIT,
        CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_NOTIFY_CONNECTION,
        count_connection, http, MHD_OPTION_END);
    if (!http->daemon)
        return kt_fail_unavailable(err, "cannot start the server");
    snprintf(http->url, sizeof(http->url), "http://127.0.0.1:%u/%s/",
             MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_BIND_PORT)->port, http->token);
    return 0;
}

int kt_http_open(struct kt_ui_session *session, uint16_t port, struct kt_http **out,
                 struct kt_error *err)
{
    struct kt_http *http = calloc(1, sizeof(*http));
    if (!http)
        return kt_no_memory(err);
    http->session = session;
    if (make_token(http->token, err) < 0 || start(http, port, err) < 0) {
        kt_http_close(http);
        return -1;
    }
    *out = http;
    return 0;
}

void kt_http_close(struct kt_http *http)
{
    if (!http)
        return;
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    free(http->anonymous.items);
    free(http);
}

const char *kt_http_url(const struct kt_http *http)
{
    return http->url;
}

int kt_http_descriptor(const struct kt_http *http)
{
    return MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int kt_http_timeout(const struct kt_http *http)
{
    MHD_UNSIGNED_LONG_LONG milliseconds;
    return MHD_get_timeout(http->daemon, &milliseconds) == MHD_YES
               ? (int)kt_min(milliseconds, INT_MAX)
               : -1;
}

void kt_http_serve(struct kt_http *http)
{
    MHD_run(http->daemon);
}
