#include "server/symbols.h"

#include "debuginfo/service.h"
#include "profile/merge.h"
#include "server/helper.h"
#include "server/server.h"

static void ask_helper(struct exchange *exchange, enum helper_kind kind, const char *purpose,
                       bool with_lines)
{
	struct profile *enriched;
	struct error error;

	if (!profile_can_be_enriched(exchange->profile, with_lines))
		return;
	AUTO_CLOSE int socket = helper_open(exchange->server->control_fd, kind, 0, &error);
	if (socket == -ENOTSUP)
		return;
	if (socket < 0 ||
	    enrichment_ask(socket, exchange->profile, with_lines, &enriched, &error) < 0) {
		AUTO_FREE char *note =
			format_text("%s failed: %s", purpose,
		                    socket < 0 ? error.message : "see the daemon's log");
		profile_add_note(exchange->profile, note);
		return;
	}
	/* The history keeps new names. Lines bring inlined frames, which it has no place for. */
	if (!with_lines && exchange->server->history && profile_amend(exchange->profile, enriched))
		history_amend(exchange->server->history, enriched);
	profile_destroy(exchange->profile);
	exchange->profile = enriched;
}

void exchange_add_symbols(struct exchange *exchange, bool with_lines)
{
	if (with_lines)
		ask_helper(exchange, HELPER_LINES, "reading source lines", true);
	ask_helper(exchange, HELPER_DEBUGINFOD, "debuginfod", with_lines);
	if (with_lines)
		profile_note_missing_lines(exchange->profile);
}
