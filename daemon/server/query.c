/* Makes the answer to a query within its memory slot, and streams it. */
#include <poll.h>

#include "model/budget.h"
#include "profile/downsample.h"
#include "server/captures.h"
#include "server/exchange.h"

/* What streaming takes: a part, libevent's copy of it, zlib's tables and the thread's stack. */
#define STREAM_OVERHEAD (512 * KIB)
#define MAX_KEPT_BODY (16 * MIB)

/* The stacks' size if no two rows share one, as can happen when --by adds root frames. */
static size_t size_by_row(const struct profile *profile)
{
	size_t frames = 0;

	for (size_t i = 0; i < profile->rows.count; i++)
		frames += profile_stack(profile, profile->rows.items[i].stack).depth;
	return frames * sizeof(uint32_t);
}

static size_t size_to_fit(const struct profile *profile, bool by_row)
{
	return MAX(profile_memory(profile), by_row ? size_by_row(profile) : 0);
}

/* Whether the profile was downsampled in a small memory slot, so that the large one may help. */
static bool needs_large_slot(const struct exchange *exchange, const struct profile *profile)
{
	return budget_slot_is_small() && exchange->reads_history && profile &&
	       profile->info.is_downsampled;
}

int exchange_fit(struct exchange *exchange, struct profile *profile, bool by_row, size_t ways,
                 struct error *error)
{
	if (needs_large_slot(exchange, profile))
		return fail(error, -E2BIG, "the answer needs the large slot");
	if (size_to_fit(profile, by_row) > budget_answer_slot() / 4 / ways)
		memory_slot_enlarge();

	size_t most = budget_answer_slot() / 4 / ways;
	for (size_t size; (size = size_to_fit(profile, by_row)) > most;)
		if (!profile_downsample(profile, 0.9 * most / size))
			break;
	exchange->working_bytes += 2 * size_to_fit(profile, by_row);
	return 0;
}

bool exchange_must_rewrite(struct exchange *exchange, struct profile *other)
{
	struct reply *reply = &exchange->reply;

	reply_close(reply);
	if (!reply->limit || reply->size <= reply->limit)
		return false;
	if (!exchange->must_be_small) {
		reply->length = reply->size;
		reply->limit = 0;
		return true;
	}

	double fraction = 0.9 * reply->limit / reply->size;
	bool has_changed = other && profile_downsample(other, fraction);
	return profile_downsample(exchange->profile, fraction) || has_changed;
}

/*
 * Fails if a pattern has hit a limit. This is checked here for all routes, so that none reports the
 * rows that a pattern could not test as not matching.
 */
static int check_patterns(struct exchange *exchange, struct error *error)
{
	for (const struct option_use *use = exchange->route->options; use && use->group; use++)
		TRY(patterns_check(use->group, (char *)exchange->options + use->offset, error));
	return 0;
}

int exchange_query_history(struct exchange *exchange, const struct history_query *query,
                           struct profile **ret, struct error *error)
{
	struct history_query asked = *query;
	bool is_short = false;

	if (query->selector)
		TRY(selector_check(query->selector, error));
	asked.is_short_of_memory = &is_short;
	int status = history_query(exchange->server->history, &asked, ret, error);
	exchange->is_short_of_memory =
		is_short && check_patterns(exchange, &(struct error){0}) == 0;
	return status;
}

static void start_streaming(struct exchange *exchange)
{
	struct admission *admission = &exchange->listener->admission;

	exchange->streaming_bytes =
		STREAM_OVERHEAD + MIN(exchange->reply.length, MAX_KEPT_BODY) +
		MAX(exchange->working_bytes, 2 * profile_memory(exchange->profile));
	admission->streamed_at = monotonic_now();
	admission->streaming_bytes += exchange->streaming_bytes;
	memory_slot_release();
}

static bool send_part(void *context)
{
	struct exchange *exchange = context;
	struct admission *admission = &exchange->listener->admission;

	if (exchange->is_head || needs_large_slot(exchange, exchange->profile) ||
	    check_patterns(exchange, &(struct error){0}) < 0)
		return false;
	if (!exchange->streaming_bytes)
		start_streaming(exchange);
	admission_release_query_slot(admission);
	bool is_sent = reply_send_part(&exchange->reply);
	admission->streamed_at = monotonic_now();
	admission_take_query_slot(admission);
	return is_sent;
}

static int write_answer(struct exchange *exchange)
{
	struct reply *reply = &exchange->reply;

	reply->content_type = NULL;
	exchange->working_bytes = 0;
	TRY(exchange->route->answer(exchange, exchange->options, &exchange->error));
	if (exchange->json && !reply->content_type)
		reply_set_json(reply, exchange->json);
	reply_close(reply);
	if (reply->limit && reply->size > reply->limit) {
		exchange->is_short_of_memory = exchange->must_be_small;
		return fail(
			&exchange->error, -E2BIG, "the answer is too large %s",
			exchange->must_be_small
				? "while so many wait to be read: try again, or " RAISE_THE_CEILING
				: "for HTTP/1.0: use HTTP/1.1, or ask for less");
	}
	if (reply->limit)
		reply_stream_kept(reply);
	return 0;
}

static int write_answer_in_any_slot(struct exchange *exchange)
{
	int status = write_answer(exchange);

	TRY(check_patterns(exchange, &exchange->error));
	if (!exchange->reads_history ||
	    (status != -E2BIG && !needs_large_slot(exchange, exchange->profile)) ||
	    !memory_slot_enlarge())
		return status;
	profile_destroy(TAKE(exchange->profile));
	exchange->reply.length = 0;
	status = write_answer(exchange);
	return check_patterns(exchange, &exchange->error) ?: status;
}

static int answer_if_wanted(struct exchange *exchange)
{
	struct reply *reply = &exchange->reply;

	if (reply->is_abandoned || poll(&(struct pollfd){exchange->socket}, 1, 0) > 0)
		return fail(&exchange->error, -EPIPE, "the client has gone");
	/* A capture cannot be asked for again, so it gets a small answer rather than none. */
	if (exchange->must_be_small && !exchange->profile) {
		exchange->is_short_of_memory = budget_ceiling();
		return fail(&exchange->error, -EAGAIN,
		            "too many answers are waiting to be read: try again%s",
		            budget_ceiling() ? ", or " RAISE_THE_CEILING : "");
	}
	reply->on_part = send_part;
	reply->context = exchange;
	if (exchange->must_be_small)
		reply->limit = REPLY_PART_SIZE;
	else if (!reply_can_use_chunks(reply))
		reply->limit = MIN(budget_answer_slot() / 4, MAX_KEPT_BODY);
	return write_answer_in_any_slot(exchange);
}

void exchange_release_results(struct exchange *exchange)
{
	profile_destroy(TAKE(exchange->profile));
	json_decref(TAKE(exchange->json));
	captures_release(exchange->server->captures, exchange->held);
	exchange->held = 0;
}

void query_run(struct exchange *exchange)
{
	struct admission *admission = &exchange->listener->admission;

	exchange->must_be_small = !admission_wait(admission);
	exchange->status = answer_if_wanted(exchange);
	exchange->reply.has_failed |= exchange->status < 0;
	reply_close(&exchange->reply);
	if (exchange->status < 0)
		memory_limit_counts.answers_refused += exchange->is_short_of_memory;
	else if (exchange->profile && exchange->profile->info.is_downsampled)
		memory_limit_counts.answers_downsampled++;
	exchange_release_results(exchange);
	admission->streaming_bytes -= exchange->streaming_bytes;
	memory_slot_release();
	admission_release_query_slot(admission);
}
