/* Grafana Pyroscope's push API. */
#include <event2/buffer.h>
#include <event2/http.h>

#include "base/units.h"
#include "export/exporter.h"
#include "export/pyroscope/push.pb-c.h"
#include "report/write/pprof.h"

static const char *const profile_names[EXPORT_TYPE_COUNT] = {
	[EXPORT_CPU] = "process_cpu",
	[EXPORT_OFFCPU] = "off_cpu",
	[EXPORT_RSS] = "resident_growth",
};

static void encode(const struct profile *profile, const struct destination *destination,
                   struct export_batch *batch)
{
	struct pprof_options options = {LABEL_BIT(LABEL_STATE), {{{LABEL_COMM}}, 1}, .gzip = true};

	batch->stacks = pprof_encode(profile, &options, &batch->body);
}

static struct short_text format_uuid(struct export_id id)
{
	struct short_text uuid;
	char *out = uuid.text;

	id.bytes[6] = (id.bytes[6] & 0xf) | 0x40;
	id.bytes[8] = (id.bytes[8] & 0xf) | 0x80;
	for (size_t i = 0; i < sizeof(id.bytes); i++)
		out += sprintf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
		               id.bytes[i]);
	return uuid;
}

/* One series per request: series fail separately, so a retry would duplicate the accepted ones. */
static void add_body(struct evbuffer *body, const struct destination *destination,
                     const struct export_batch *batch)
{
	const struct key_value own[] = {{"__name__", (char *)profile_names[batch->type]},
	                                {"service_name", batch->service},
	                                {"container", batch->container},
	                                {"pod", batch->pod},
	                                {"namespace", batch->namespace}};
	size_t most = ARRAY_LENGTH(own) + destination->labels.count;
	AUTO_FREE Push__Label *labels = allocate(most, sizeof(*labels));
	struct short_text id = format_uuid(export_batch_id(batch, destination));
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;
	AUTO_FREE Push__Label **pointers = series.labels = allocate(most, sizeof(*pointers));

	for (size_t i = 0; i < most; i++) {
		bool is_own = i < ARRAY_LENGTH(own);
		struct key_value label =
			is_own ? own[i] : destination->labels.items[i - ARRAY_LENGTH(own)];
		if (is_own &&
		    (!*label.value || key_value_list_find(&destination->labels, label.key)))
			continue;
		push__label__init(&labels[i]);
		labels[i].name = label.key;
		labels[i].value = label.value;
		pointers[series.n_labels++] = &labels[i];
	}
	sample.pprof = (ProtobufCBinaryData){batch->body.size, batch->body.data};
	sample.id = id.text;
	series.samples = (Push__Sample *[]){&sample};
	request.series = (Push__Series *[]){&series};
	series.n_samples = request.n_series = 1;

	AUTO_FREE uint8_t *bytes = allocate(push__request__get_packed_size(&request), 1);
	evbuffer_add(body, bytes, push__request__pack(&request, bytes));
}

static void fill_request(struct evhttp_request *request, const struct destination *destination,
                         const struct export_batch *batch)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", "application/proto");
	evhttp_add_header(headers, "Connect-Protocol-Version", "1");
	add_body(evhttp_request_get_output_buffer(request), destination, batch);
}

static enum export_outcome outcome_of(int status)
{
	if (status / 100 == 2)
		return EXPORT_ACCEPTED;
	if (status == 400 || status == 422)
		return EXPORT_REJECTED;
	if (status == 413)
		return EXPORT_TOO_LARGE;
	/* 429 is also the answer to a profile that is larger than the tenant's burst. */
	if (status == 429)
		return EXPORT_THROTTLED;
	return status == 500 ? EXPORT_FAILED : EXPORT_UNAVAILABLE;
}

static struct export_answer read_answer(int status, const uint8_t *body, size_t size)
{
	return (struct export_answer){outcome_of(status)};
}

const struct export_limits pyroscope_limits = {
	.max_batch_size = MIB, /* Pyroscope's burst limit is 2 MB. */
	.max_batch_rows = 15000, /* Pyroscope's limit is 16,000. */
	.max_labels = 20, /* The limit is 30, but Ember and Pyroscope add labels too. */
	.bytes_per_second = 2 * MIB, /* Half of Pyroscope's limit per tenant. */
	.max_lead = 10 * MINUTE,
};

const struct exporter pyroscope_exporter = {
	.name = "pyroscope",
	.route = "/push.v1.PusherService/Push",
	.example_url = "https://pyroscope.example:4040",
	.types = 1U << EXPORT_CPU,
	.label_punctuation = "_",
	.limits = &pyroscope_limits,
	.encode = encode,
	.fill_request = fill_request,
	.read_answer = read_answer,
};
