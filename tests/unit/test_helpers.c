/* The server's request, the supervisor's checks, and the confinement of a real child. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "ember/control.h"
#include "supervisor/helpers.h"
#include "unit.h"

#undef fail /* Check has a macro of this name. */

struct findings {
	pid_t pid;
	uid_t uid;
	uint64_t capabilities;
	int64_t frequency;
	bool has_inherited_descriptor, may_use_network, may_use_unix_socket, may_exec, may_use_bpf;
};

static int inherited_fd;

static int look_around(const struct helper_call *call, struct error *error)
{
	struct findings findings = {call->pid, geteuid(), capabilities_held(),
	                            call->config->collector.frequency,
	                            fcntl(inherited_fd, F_GETFD) >= 0};

	findings.may_use_network = socket(AF_INET, SOCK_STREAM, 0) >= 0;
	findings.may_use_unix_socket = socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
	findings.may_exec = execl("/absent", "absent", NULL) < 0 && errno != ENOSYS;
	findings.may_use_bpf = syscall(SYS_bpf, -1, NULL, 0) < 0 && errno != ENOSYS;
	return send(call->socket, &findings, sizeof(findings), 0);
}

static int hang(const struct helper_call *call, struct error *error)
{
	return pause();
}

static int forbid(const struct config *config, struct error *error)
{
	return fail(error, -EPERM, "switched off");
}

enum {
	OFFLINE,
	UNIX_ONLY,
	ONLINE,
	HANGING,
	FORBIDDEN,
	UNKNOWN
};

#define LOOKING "looking", look_around, .time_limit = MINUTE

static const struct helper_spec table[] = {
	[OFFLINE] = {LOOKING},
	[UNIX_ONLY] = {LOOKING, .permissions = MAY_USE_UNIX_SOCKETS, .stays_root = true,
                       .capabilities = CAPABILITY(CAP_KILL)},
	[ONLINE] = {LOOKING, .permissions = MAY_USE_NETWORK},
	[HANGING] = {"hanging", hang, .time_limit = MINUTE},
	[FORBIDDEN] = {"forbidden", hang, .permit = forbid},
};

static struct helpers helpers = {table, ARRAY_LENGTH(table)};

struct request {
	int control_fd, kind, result;
	struct error error;
};

static void *ask(void *context)
{
	struct request *request = context;

	request->result = helper_open(request->control_fd, request->kind, 42, &request->error);
	return NULL;
}

static struct request open_helper(int kind)
{
	static const struct config config = {.collector.frequency = 49};
	struct control_message message;
	struct error error;
	pthread_t server;
	int ends[2];
	int fd;

	ck_assert_int_eq(account_find("nobody", &helpers.account, &error), 0);
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	struct request request = {inherited_fd = ends[0], kind};
	pthread_create(&server, NULL, ask, &request);
	ck_assert_int_eq(control_receive(ends[1], &message, &fd), 0);
	helpers_start(&helpers, &config, message.number, message.pid, fd);
	close(fd);
	pthread_join(server, NULL);
	return request;
}

static struct findings findings_of(int kind)
{
	AUTO_CLOSE int fd = open_helper(kind).result;
	struct findings findings;

	ck_assert_int_eq(recv(fd, &findings, sizeof(findings), MSG_WAITALL), sizeof(findings));
	ck_assert(!findings.may_exec && !findings.may_use_bpf &&
	          !findings.has_inherited_descriptor);
	ck_assert(findings.pid == 42 && findings.frequency == 49);
	return findings;
}

START_TEST(a_helper_has_only_what_its_row_grants)
{
	struct findings offline = findings_of(OFFLINE);
	struct findings unix_only = findings_of(UNIX_ONLY);

	ck_assert(!offline.may_use_network && !offline.may_use_unix_socket);
	ck_assert(offline.uid != 0 && offline.capabilities == 0);
	ck_assert(!unix_only.may_use_network && unix_only.may_use_unix_socket);
	ck_assert_uint_eq(unix_only.uid, geteuid());
	ck_assert_uint_eq(unix_only.capabilities, capabilities_held() & CAPABILITY(CAP_KILL));
	ck_assert(findings_of(ONLINE).may_use_network);
}

START_TEST(refusals_reach_the_server_with_their_reason)
{
	ck_assert_int_eq(open_helper(UNKNOWN).result, -EIO);
	struct request forbidden = open_helper(FORBIDDEN);
	ck_assert_int_eq(forbidden.result, -EPERM);
	ck_assert_str_eq(forbidden.error.message, "switched off");
}

START_TEST(helpers_are_limited_in_number_and_time)
{
	int fd = -1;
	int status;

	for (int i = 0; i < MAX_HELPERS; i++)
		ck_assert_int_ge(fd = open_helper(HANGING).result, 0);
	ck_assert_int_eq(open_helper(HANGING).result, -EAGAIN);
	ck_assert_int_le(helpers_enforce(&helpers, monotonic_now()), monotonic_now() + MINUTE);
	ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), 0);

	ck_assert(helpers_enforce(&helpers, monotonic_now() + MINUTE) == INT64_MAX);
	ck_assert_int_eq(read(fd, &status, 1), 0);
	pid_t ended = wait(&status);
	helpers_reap(&helpers, ended, 0);
	findings_of(OFFLINE);
}

UNIT_SUITE("helpers", a_helper_has_only_what_its_row_grants,
           refusals_reach_the_server_with_their_reason, helpers_are_limited_in_number_and_time)
