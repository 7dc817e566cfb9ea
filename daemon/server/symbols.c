#include "server/symbols.h"

#include <sys/socket.h>

#include "debuginfo/service.h"
#include "profile/merge.h"
#include "server/helper.h"
#include "server/late_names.h"
#include "server/server.h"
#include "store/history.h"

/* Less than a client waits by default. The download goes on after that. */
#define DEBUGINFOD_WAIT_SECONDS 45

static void ask_helper(struct server *server, struct profile **profile, enum helper_kind kind,
                       const char *purpose, bool with_lines)
{
	struct profile *enriched;
	struct error error;

	if (!profile_can_be_enriched(*profile, with_lines))
		return;
	AUTO_CLOSE int socket = helper_open(server->control_fd, kind, 0, &error);
	if (socket == -ENOTSUP)
		return;
	if (kind == HELPER_DEBUGINFOD)
		setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO,
		           &(struct timeval){DEBUGINFOD_WAIT_SECONDS}, sizeof(struct timeval));
	int status = socket < 0 ? socket
	                        : enrichment_ask(socket, *profile, with_lines, &enriched, &error);
	if (status == -ETIME) {
		profile_add_note(*profile, STILL_FETCHING);
		return;
	}
	if (status < 0) {
		profile_format_note(*profile, "%s failed: %s", purpose,
		                    socket < 0 ? error.message : "see the daemon's log");
		return;
	}
	/* Save new names in the history, but not lines: it cannot store their inlined frames. */
	if (!with_lines && server->history && profile_amend(*profile, enriched))
		history_amend(server->history, enriched);
	enriched->info.is_downsampled = (*profile)->info.is_downsampled;
	profile_destroy(*profile);
	*profile = enriched;
}

void server_add_symbols(struct server *server, struct profile **profile, bool with_lines)
{
	if (with_lines)
		ask_helper(server, profile, HELPER_LINES, "reading source lines", true);
	else
		late_names_add(server->late_names, *profile);
	ask_helper(server, profile, HELPER_DEBUGINFOD, "debuginfod", with_lines);
	if (with_lines)
		profile_note_missing_lines(*profile);
}
