/* Why stacks or names are missing: first the daemon itself, then binary by binary. */
#include "server/routes/doctor.h"

#include "analysis/findings.h"
#include "base/text.h"
#include "model/verdict.h"
#include "report/summary.h"
#include "runtime/advice.h"
#include "server/late_names.h"
#include "server/recorded.h"
#include "server/symbols.h"

static enum verdict fine_if(bool condition)
{
	return condition ? VERDICT_OK : VERDICT_WARNING;
}

static int check_daemon(struct exchange *exchange, void *options, struct error *error)
{
	const struct feed_status *status = &exchange->server->link->status;
	json_t *checks = json_array();

	exchange->json = json_pack("{so}", "checks", checks);
	add_verdict(checks, "daemon", exchange->is_stale ? VERDICT_PROBLEM : VERDICT_OK,
	            "See emberd's log, and whether something has stopped its collector.",
	            exchange->is_stale ? "its collector does not answer" : "running");
	add_verdict(checks, "sampler", fine_if(text_equal(status->sampler, "bpf")),
	            "The bpf sampler costs less, copies deeper stacks and reads interpreters: "
	            "remove the cause, and leave sampling.sampler at auto.",
	            "%s: %s", status->sampler, status->sampler_reason);
	add_verdict(checks, "rate",
	            fine_if(status->frequency && status->frequency == status->frequency_asked),
	            status->frequency ? "Raise sampling.max_samples_per_second."
	                              : "Set sampling.always_on to true.",
	            "%u Hz of the %u asked for, on %u CPUs", status->frequency,
	            status->frequency_asked, status->cpus);
	add_verdict(checks, "process_records", fine_if(status->process_records_lost == 0),
	            "Do not stop or throttle emberd. Processes that were still running have been "
	            "read again.",
	            "%llu lost since the start", (unsigned long long)status->process_records_lost);
	return 0;
}

void doctor_add_findings(struct exchange *exchange)
{
	server_add_symbols(exchange->server, &exchange->profile, false);

	json_t *findings = findings_json(exchange->profile, &runtime_advisor);
	late_names_add_packages(exchange->server->late_names, exchange->profile, findings);
	json_object_set_new(exchange->json, "quality", summary_json(exchange->profile));
	json_object_set_new(exchange->json, "summary",
	                    json_string(summary_line(exchange->profile).text));
	json_object_set_new(exchange->json, "findings", findings);
}

static int begin(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct history_request *asked = untyped;

	return recorded_prepare(exchange, asked->type, &asked->waits, error);
}

static int answer(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct history_request *asked = untyped;
	struct history_query query = {asked->type, asked->span, &asked->selector};

	TRY(recorded_profile(exchange, query, asked->waits, asked->type == PROFILE_OFFCPU,
	                     &exchange->profile, error));
	doctor_add_findings(exchange);
	return 0;
}

const struct route doctor_route = {
	"/v1/doctor",
	.needs_history = true,
	.options_size = sizeof(struct history_request),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			HISTORY_TYPE_OPTIONS,
			{0},
		},
	.begin = begin,
	.flushes = true,
	.gather = check_daemon,
	.answer = answer,
};
