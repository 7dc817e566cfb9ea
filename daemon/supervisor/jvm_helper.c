#include "supervisor/jvm_helper.h"

#include <sys/socket.h>

#include "runtime/hotspot/hotspot_attach.h"

int jvm_helper_run(const struct helper_call *call, struct error *error)
{
	struct helper_greeting outcome = {0};
	int64_t seen_at;

	if (recv(call->socket, &seen_at, sizeof(seen_at), MSG_WAITALL) != sizeof(seen_at))
		return fail(error, -EPIPE, "the server sent no request");
	outcome.status = hotspot_ask_for_map(call->pid, seen_at, &outcome.error);
	send(call->socket, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	return 0;
}
