/* Grafana Pyroscope's push API, and the [push] section. */
#include <event2/buffer.h>
#include <event2/http.h>
#include <xxhash.h>

#include "base/cursor.h"
#include "base/text.h"
#include "export/exporter.h"
#include "export/pyroscope/push.pb-c.h"
#include "report/write/pprof.h"

#define MAX_TENANT 150

const struct option_group pyroscope_options = {
	"push",
	(const struct option_spec[]){
		{"url", .argument = "URL", .help = "send CPU history to this Pyroscope",
                 FIELD(option_text, export_settings, url)},
		{"label", .argument = "NAME=VALUE",
                 .help = "a label on every profile; may be repeated",
                 FIELD(option_text_list, export_settings, labels)},
		{"tenant", .argument = "ID", .help = "sent as X-Scope-OrgID",
                 FIELD(option_text, export_settings, tenant)},
		{"username", .argument = "NAME", .help = "for Basic authentication",
                 FIELD(option_text, export_settings, username)},
		{"password_file", .argument = "FILE", .help = "holds that user's password",
                 FIELD(option_secret_file, export_settings, password)},
		{"token_file", .argument = "FILE", .help = "holds a bearer token",
                 FIELD(option_secret_file, export_settings, token)},
		{"ca_file", .argument = "FILE", .help = "trust these authorities, not the system's",
                 FIELD(option_public_file, export_settings, authorities)},
		{"cert_file", .argument = "FILE", .help = "a client certificate and its chain",
                 FIELD(option_public_file, export_settings, certificate)},
		{"key_file", .argument = "FILE", .help = "that certificate's private key",
                 FIELD(option_secret_file, export_settings, key)},
		{"allow_plain_text", .help = "send a password or token without TLS beyond loopback",
                 .initial = "false", FIELD(option_flag, export_settings, allow_plain_text)},
		{"interval", .argument = "DURATION", .help = "the time that one profile covers",
                 .initial = "15s", FIELD(option_duration, export_settings, interval), .min = SECOND,
                 .max = 10 * MINUTE},
		{"timeout", .argument = "DURATION", .help = "how long one request may take",
                 .initial = "10s", FIELD(option_duration, export_settings, timeout),
                 .min = 100 * MILLISECOND, .max = 5 * MINUTE},
		{"max_age", .argument = "DURATION", .help = "the oldest that the backend accepts",
                 .initial = "1h", FIELD(option_duration, export_settings, max_age), .min = SECOND,
                 .max = 30 * DAY},
		{0},
	},
};

static int check_tenant(const struct export_settings *settings, struct error *error)
{
	const char *tenant = settings->tenant ?: "";

	if (strlen(tenant) > MAX_TENANT || tenant[strspn(tenant, LETTERS DIGITS "!-_.*'()")] ||
	    text_equal(tenant, ".") || text_equal(tenant, ".."))
		return fail(error, -EINVAL,
		            "tenant in [push] is not one that Pyroscope takes: use up to %d "
		            "letters, digits and !-_.*'()",
		            MAX_TENANT);
	return 0;
}

static void encode(const struct profile *profile, struct export_batch *batch)
{
	static const struct pprof_options options = {.roots = {{{LABEL_COMM}}, 1}, .gzip = true};
	struct profile view = *profile;

	/* Pyroscope takes two profiles of one series and time for copies of each other. */
	view.info.asked = batch->range.window;
	view.info.asked.start += batch->range.first;
	view.covered.count = view.notes.count = 0;
	batch->stacks = pprof_encode(&view, &options, &batch->body);

	/* Gzip ends with the size of what it holds. */
	struct cursor trailer = cursor_over(batch->body.data + batch->body.size - 4, 4);
	batch->plain_size = cursor_u32(&trailer);
}

/* A UUID that is the same for every try of one batch. */
static struct short_text batch_id(const struct destination *destination,
                                  const struct export_batch *batch)
{
	const char *host = destination_label(destination, "host") ?: "";
	XXH128_hash_t hash = XXH3_128bits_withSeed(&batch->range, sizeof(batch->range),
	                                           XXH3_64bits(host, strlen(host)));
	unsigned long long high = hash.high64;
	unsigned long long low = hash.low64;
	struct short_text id;

	snprintf(id.text, sizeof(id.text), "%08llx-%04llx-4%03llx-8%03llx-%012llx", high >> 32,
	         high >> 16 & 0xffff, high & 0xfff, low >> 52, low & 0xffffffffffff);
	return id;
}

/* One series a request: those of one request fail separately, so a second try would double some. */
static void add_body(struct evbuffer *body, const struct destination *destination,
                     const struct export_batch *batch)
{
	const struct export_label own[] = {{"__name__", "process_cpu"},
	                                   {"service_name", batch->service},
	                                   {"container", batch->container},
	                                   {"pod", batch->pod}};
	size_t most = ARRAY_LENGTH(own) + destination->labels.count;
	AUTO_FREE Push__Label *labels = allocate(most, sizeof(*labels));
	struct short_text id = batch_id(destination, batch);
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;
	AUTO_FREE Push__Label **pointers = series.labels = allocate(most, sizeof(*pointers));

	for (size_t i = 0; i < most; i++) {
		bool is_own = i < ARRAY_LENGTH(own);
		struct export_label label =
			is_own ? own[i] : destination->labels.items[i - ARRAY_LENGTH(own)];
		if (is_own && (!*label.value || destination_label(destination, label.name)))
			continue;
		push__label__init(&labels[i]);
		labels[i].name = label.name;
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
	if (destination->tenant)
		evhttp_add_header(headers, "X-Scope-OrgID", destination->tenant);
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

const struct exporter pyroscope_exporter = {
	.options = &pyroscope_options,
	.bookmark = 0,
	.route = "/push.v1.PusherService/Push",
	.example_url = "https://pyroscope.example:4040",
	.max_batch_size = MIB, /* Its burst is 2 MB. */
	.max_batch_rows = 15000, /* It takes 16,000. */
	.max_labels = 20, /* Of its 30, some are ours and some its own. */
	.bytes_per_second = 2 * MIB, /* Half of what it allows a tenant. */
	.max_lead = 10 * MINUTE,
	.check = check_tenant,
	.encode = encode,
	.fill_request = fill_request,
	.outcome_of = outcome_of,
};
