#include "server/routes/profile_answer.h"

#include "profile/merge.h"
#include "report/summary.h"
#include "server/recorded.h"
#include "server/symbols.h"

const struct option_group answer_options_group = {
	"What the client needs",
	(const struct option_spec[]){
		{"sum-times", .help = "samples may lose their times",
                 FIELD(option_flag, answer_options, sum_times)},
		{"sum-threads", .help = "samples may lose their thread ids and CPUs",
                 FIELD(option_flag, answer_options, sum_threads)},
		{"without-idle", .help = "offcpu from the history may leave out idle threads",
                 FIELD(option_flag, answer_options, without_idle)},
		{"with-events",
                 .help = "events of the profile's processes, as samples of no weight",
                 FIELD(option_flag, answer_options, with_events)},
		{0},
	},
};

int answer_prepare(struct answer_options *options, const char *format, enum profile_type type,
                   struct error *error)
{
	TRY(output_settle(&options->output, NULL, format, error));
	options->with_events |= options->output.format->shows_threads;
	options->sum_times |= !output_needs_times(&options->output);
	options->sum_threads |=
		!(output_labels(&options->output) & (1U << LABEL_TID | 1U << LABEL_CPU));
	options->without_idle =
		type == PROFILE_OFFCPU &&
		(options->without_idle || !(output_labels(&options->output) & 1U << LABEL_STATE));
	return output_check_type(&options->output, type, error);
}

bool answer_sums_addresses(const struct exchange *exchange, const struct answer_options *options)
{
	return exchange->may_sum_addresses ? !output_needs_lines(&options->output)
	                                   : !output_needs_addresses(&options->output);
}

void answer_note_staleness(struct exchange *exchange)
{
	if (exchange->is_stale)
		profile_add_note(exchange->profile, STALE_NOTE);
}

void answer_warn_of_gaps(struct exchange *exchange, const struct profile *profile)
{
	if (profile->info.is_damaged || profile->losses.count)
		exchange_warn(exchange, summary_line(profile).text);
}

int answer_with_profile(struct exchange *exchange, const struct answer_options *options,
                        struct error *error)
{
	const struct format *format = options->output.format;

	if (options->with_events && exchange->server->history)
		TRY(recorded_add_events(exchange, exchange->profile, error));
	if (options->sum_times && !exchange->profile->attributes.size)
		profile_sum_rows(exchange->profile, 0);
	server_add_symbols(exchange->server, &exchange->profile,
	                   output_needs_lines(&options->output));

	struct profile *profile = exchange->profile;
	answer_note_staleness(exchange);
	answer_warn_of_gaps(exchange, profile);
	profile_relabel(profile, LABEL_HOST, exchange->server->system.nodename);
	TRY(exchange_fit(exchange, profile, options->output.by.given, 1, error));
	do {
		FILE *out = exchange_stream(exchange, format->content_type, format->binary);
		TRY(output_write(profile, &options->output, out, error));
	} while (exchange_must_rewrite(exchange, NULL));
	return 0;
}
