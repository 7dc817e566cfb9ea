/* OpenTelemetry's protocol, over HTTP. */
#include "report/write/otlp/otlp.h"

#include <event2/buffer.h>
#include <event2/http.h>

#include "base/gzip.h"
#include "base/text.h"
#include "export/exporter.h"
#include "export/otlp/answer.pb-c.h"

#define GZIP_LEVEL 3
#define NOT_STORED "failed to make a GRPC request"

static void encode(const struct profile *profile, const struct destination *destination,
                   struct export_batch *batch)
{
	const struct key_value_list *labels = &destination->labels;
	struct export_id id = export_batch_id(batch, destination);
	/* The process name is a root frame, since Pyroscope makes a series per attribute value. */
	struct otlp_options options = {
		LABEL_BIT(LABEL_STATE), {{{LABEL_COMM}}, 1}, .profile_id = id.bytes};
	AUTO_FREE struct key_value *resource = options.resource.items =
		allocate(labels->count, sizeof(*resource));

	for (size_t i = 0; i < labels->count; i++) {
		struct key_value label = labels->items[i];
		if (text_equal(label.key, "host"))
			label.key = OTLP_HOST_KEY;
		else if (text_equal(label.key, "service_name"))
			label.key = OTLP_SERVICE_KEY;
		resource[options.resource.count++] = label;
	}

	AUTO(fclose) FILE *body = buffer_open(&batch->body);
	AUTO(fclose) FILE *gzip = gzip_open(body, GZIP_LEVEL);
	batch->stacks = otlp_encode(profile, &options, gzip);
}

static void fill_request(struct evhttp_request *request, const struct destination *destination,
                         const struct export_batch *batch)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", OTLP_CONTENT_TYPE);
	evhttp_add_header(headers, "Content-Encoding", "gzip");
	evbuffer_add(evhttp_request_get_output_buffer(request), batch->body.data, batch->body.size);
}

static enum export_outcome outcome_of(int status)
{
	if (status == 413)
		return EXPORT_TOO_LARGE;
	if (status == 429)
		return EXPORT_THROTTLED;
	if (status == 502 || status == 503 || status == 504 || status < 400)
		return EXPORT_UNAVAILABLE;
	/* OTLP says to drop on these too, but they mean a wrong config, so wait for a fix. */
	if (status == 401 || status == 403 || status == 404 || status == 407)
		return EXPORT_UNAVAILABLE;
	return EXPORT_REJECTED;
}

static struct export_answer read_success(const uint8_t *body, size_t size)
{
	OtlpAnswer__Success *success = otlp_answer__success__unpack(NULL, size, body);
	struct export_answer answer = {EXPORT_ACCEPTED};

	/* A request holds one profile, so a partial rejection is a total one. */
	if (success && success->partial && success->partial->rejected_profiles > 0)
		answer = (struct export_answer){EXPORT_REJECTED,
		                                copy_text(success->partial->message)};
	if (success)
		otlp_answer__success__free_unpacked(success, NULL);
	return answer;
}

static struct export_answer read_answer(int status, const uint8_t *body, size_t size)
{
	if (status / 100 == 2)
		return read_success(body, size);

	OtlpAnswer__Failure *failure = otlp_answer__failure__unpack(NULL, size, body);
	struct export_answer answer = {outcome_of(status)};
	/* Pyroscope's words when it has read the profile, but could not store it. */
	if (status == 500 && size > 0 && memmem(body, size, NOT_STORED, strlen(NOT_STORED)))
		answer.outcome = EXPORT_FAILED;
	if (failure && *failure->message)
		answer.message = copy_text(failure->message);
	if (failure)
		otlp_answer__failure__free_unpacked(failure, NULL);
	return answer;
}

/* An OpenTelemetry Collector has higher limits than Pyroscope, but may forward to it. */
const struct exporter otlp_exporter = {
	.name = "otlp",
	.route = "/v1development/profiles",
	.example_url = "https://collector.example:4318",
	.types = ALL_EXPORT_TYPES,
	.label_punctuation = "_.",
	.limits = &pyroscope_limits,
	.takes_traces = true,
	.encode = encode,
	.fill_request = fill_request,
	.read_answer = read_answer,
};
