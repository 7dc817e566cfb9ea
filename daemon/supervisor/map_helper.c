#include "supervisor/map_helper.h"

#include <sys/socket.h>

#include "runtime/runtime.h"
#include "server/map_requests.h"

int map_helper_run(const struct helper_call *call, struct error *error)
{
	struct helper_greeting outcome = {0};
	struct map_request request;

	if (recv(call->socket, &request, sizeof(request), MSG_WAITALL) != sizeof(request) ||
	    request.runtime >= RUNTIME_COUNT || !runtimes[request.runtime]->ask_for_map)
		return fail(error, -EPIPE, "the server sent no request");
	outcome.status =
		runtimes[request.runtime]->ask_for_map(call->pid, request.seen_at, &outcome.error);
	send(call->socket, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	return 0;
}
