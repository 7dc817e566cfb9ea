#include "report/write/otlp/otlp.h"

#include <math.h>

#include "base/text.h"
#include "ember/version.h"
#include "profile/merge.h"
#include "profile/row_labels.h"
#include "profile/service.h"
#include "profile/trace_ids.h"
#include "report/report.h"
#include "report/roots.h"
#include "report/write/otlp/tables.h"
#include "report/write/pprof.h"

/* The keys of the semantic conventions. Any other label is "ember." and its name. */
static const struct {
	const char *key;
	bool is_of_resource;
} conventions[LABEL_COUNT] = {
	[LABEL_SERVICE] = {OTLP_SERVICE_KEY, true},
	[LABEL_HOST] = {OTLP_HOST_KEY, true},
	[LABEL_CONTAINER] = {"container.id", true},
	[LABEL_POD] = {"k8s.pod.uid", true},
	[LABEL_NAMESPACE] = {"k8s.namespace.name", true},
	[LABEL_POD_NAME] = {"k8s.pod.name", true},
	[LABEL_CONTAINER_NAME] = {"container.name", true},
	[LABEL_WORKLOAD] = {"ember.workload", true},
	[LABEL_PID] = {"process.pid"},
	[LABEL_TID] = {"thread.id"},
	[LABEL_CPU] = {"cpu.logical_number"},
	[LABEL_THREAD] = {"thread.name"},
	[LABEL_EXE] = {"process.executable.name"},
	[LABEL_CGROUP] = {"process.linux.cgroup"},
};

struct resource {
	struct intern samples; /* Packed without their values, */
	VECTOR(double) values; /* which are summed here. */
};

struct encoder {
	const struct otlp_options *options;
	struct profile *profile; /* A private copy, with root frames and services. */
	struct otlp_tables tables;
	struct intern resource_labels; /* A struct labels for each of `resources`. */
	VECTOR(struct resource) resources;
	VECTOR(int32_t) attributes; /* Of the sample at hand, */
	VECTOR(int32_t) keys; /* and their keys, which must not repeat. */
	bool counts_periods;
	double carry;
};

static void add_attribute(struct encoder *encoder, const char *key, Otlp__Value value)
{
	int32_t index = otlp_add_string(&encoder->tables, key);

	for (size_t i = 0; i < encoder->keys.count; i++)
		if (encoder->keys.items[i] == index)
			return;
	VECTOR_PUSH(encoder->keys, index);
	VECTOR_PUSH(encoder->attributes, otlp_add_attribute(&encoder->tables, key, value));
}

static void add_label(struct encoder *encoder, enum label label, uint32_t id)
{
	Otlp__Value value = OTLP__VALUE__INIT;
	char key[64];

	if (label >= LABEL_FIRST_STRING) {
		value = otlp_text(profile_string(encoder->profile, id));
	} else {
		value.kind_case = OTLP__VALUE__KIND_NUMBER;
		value.number = id - (label == LABEL_CPU);
	}
	snprintf(key, sizeof(key), "ember.%s", label_names[label]);
	add_attribute(encoder, conventions[label].key ?: key, value);
}

/* Takes only an id of full length: a shorter value is more likely the program's own number. */
static bool take_id(struct key_value pair, const char *key, uint8_t *id, size_t size)
{
	return text_equal(pair.key, key) && strlen(pair.value) == 2 * size &&
	       !strchr(pair.value, '-') &&
	       trace_id_parse(cursor_over(pair.value, 2 * size), id, size);
}

static int32_t add_link(struct otlp_tables *tables, struct trace_ids ids)
{
	Otlp__Link entry = OTLP__LINK__INIT;

	entry.trace_id = (ProtobufCBinaryData){sizeof(ids.trace), ids.trace};
	entry.span_id = (ProtobufCBinaryData){sizeof(ids.span), ids.span};
	return otlp_intern(tables, &tables->links, &entry.base);
}

/* Gives the row's link, and adds its other labels as attributes. */
static int32_t add_own_labels(struct encoder *encoder, const struct row *row)
{
	AUTO_KEY_VALUES struct key_value_list own = row_labels(encoder->profile, row);
	struct trace_ids ids = {0};

	for (size_t i = 0; i < own.count; i++) {
		struct key_value pair = own.items[i];
		if (!take_id(pair, TRACE_ID_KEY, ids.trace, sizeof(ids.trace)) &&
		    !take_id(pair, SPAN_ID_KEY, ids.span, sizeof(ids.span)))
			add_attribute(encoder, pair.key, otlp_text(pair.value));
	}
	return own.count ? add_link(&encoder->tables, ids) : 0;
}

static struct resource *resource_of(struct encoder *encoder, uint32_t label_set)
{
	struct labels labels = *profile_labels(encoder->profile, label_set);

	labels.value[LABEL_SERVICE] =
		profile_add_string(encoder->profile, service_of(encoder->profile, label_set).text);
	for (int label = 0; label < LABEL_COUNT; label++)
		if (!conventions[label].is_of_resource)
			labels.value[label] = 0;

	uint32_t index = intern_add(&encoder->resource_labels, &labels, sizeof(labels));
	if (index == encoder->resources.count)
		VECTOR_PUSH(encoder->resources, (struct resource){0});
	return &encoder->resources.items[index];
}

static void add_row(struct encoder *encoder, const struct row *row)
{
	const struct otlp_options *options = encoder->options;
	struct resource *resource = resource_of(encoder, row->labels);
	const uint32_t *labels = profile_labels(encoder->profile, row->labels)->value;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;

	encoder->attributes.count = encoder->keys.count = 0;
	for (int label = 0; label < LABEL_COUNT; label++)
		if (labels[label] && label_names[label] && options->labels & LABEL_BIT(label) &&
		    !conventions[label].is_of_resource)
			add_label(encoder, label, labels[label]);
	sample.link = add_own_labels(encoder, row);
	sample.n_attributes = encoder->attributes.count;
	sample.attributes = encoder->attributes.items;
	sample.stack =
		otlp_add_stack(&encoder->tables, profile_stack(encoder->profile, row->stack));

	size_t index = otlp_intern(&encoder->tables, &resource->samples, &sample.base);
	if (index == resource->values.count)
		VECTOR_PUSH(resource->values, 0);
	resource->values.items[index] += encoder->counts_periods
	                                         ? row->weight / encoder->profile->info.period
	                                 : options->shows_counts ? row->count
	                                                         : row->weight;
}

static void add_rows(struct encoder *encoder, const struct profile *from)
{
	const struct root_keys *roots = &encoder->options->roots;
	AUTO_COPIER struct copier copier = copier_between(encoder->profile, from);

	for (size_t i = 0; i < from->rows.count; i++) {
		const struct row *each = &from->rows.items[i];
		struct row row =
			copier_translate_row(&copier, *each, copier_stack(&copier, each->stack));
		if (roots->count > 0 && row_has_roots(from, each))
			row.stack = profile_add_roots(encoder->profile, &row, roots);
		add_row(encoder, &row);
	}
}

static Otlp__ValueType value_type(struct encoder *encoder, const char *name, enum weight_unit unit)
{
	Otlp__ValueType type = OTLP__VALUE_TYPE__INIT;

	type.type = otlp_add_string(&encoder->tables, name);
	type.unit = otlp_add_string(&encoder->tables, unit == WEIGHT_BYTES         ? "bytes"
	                                              : unit == WEIGHT_NANOSECONDS ? "nanoseconds"
	                                                                           : "count");
	return type;
}

/* Concatenated protobuf messages parse as one, so each value is appended to its packed sample. */
static ProtobufCBinaryData *pack_samples(struct encoder *encoder, const struct resource *resource,
                                         struct buffer *bytes)
{
	ProtobufCBinaryData *samples = allocate(resource->samples.count, sizeof(*samples));
	Otlp__Sample rest = OTLP__SAMPLE__INIT;
	int64_t value;

	rest.n_values = 1;
	rest.values = &value;
	for (uint32_t i = 0; i < resource->samples.count; i++) {
		size_t start = bytes->size;
		value = fmin(round_keeping_total(resource->values.items[i], &encoder->carry),
		             0x1p62);
		buffer_append(bytes, intern_key(&resource->samples, i),
		              intern_key_size(&resource->samples, i));
		otlp__sample__pack(&rest,
		                   buffer_extend(bytes, otlp__sample__get_packed_size(&rest)));
		samples[i].len = bytes->size - start;
	}
	for (size_t i = 0, start = 0; i < resource->samples.count; start += samples[i++].len)
		samples[i].data = bytes->data + start;
	return samples;
}

static void add_pair(struct key_value_list *list, const char *key, const char *value)
{
	if (!key_value_list_find(list, key))
		VECTOR_PUSH(*list, (struct key_value){copy_text(key), copy_text(value)});
}

/* The key that the conventions have for a workload such as "deployment/cart", if any. */
static const char *workload_key(const char *workload)
{
	static const char *const keys[] = {"k8s.deployment.name",  "k8s.replicaset.name",
	                                   "k8s.statefulset.name", "k8s.daemonset.name",
	                                   "k8s.cronjob.name",     "k8s.job.name"};
	size_t length = strcspn(workload, "/");

	for (size_t i = 0; workload[length] && i < ARRAY_LENGTH(keys); i++)
		if (strlen(keys[i]) == strlen("k8s..name") + length &&
		    strncmp(keys[i] + strlen("k8s."), workload, length) == 0)
			return keys[i];
	return NULL;
}

static struct key_value_list describe_resource(const struct encoder *encoder, uint32_t index)
{
	const struct key_value_list *given = &encoder->options->resource;
	const struct labels *labels = intern_key(&encoder->resource_labels, index);
	struct key_value_list pairs = {0};

	for (size_t i = 0; i < given->count; i++)
		add_pair(&pairs, given->items[i].key, given->items[i].value);
	for (int label = 0; label < LABEL_COUNT; label++) {
		const char *value = profile_string(encoder->profile, labels->value[label]);
		if (label == LABEL_WORKLOAD && workload_key(value))
			add_pair(&pairs, workload_key(value), text_basename(value));
		else if (label == LABEL_CONTAINER_NAME && *value && labels->value[LABEL_POD])
			add_pair(&pairs, "k8s.container.name", value);
		else if (*value)
			add_pair(&pairs, conventions[label].key, value);
	}
	return pairs;
}

static void put_in_resource(const struct key_value_list *pairs, Otlp__Profile *profile, FILE *out)
{
	AUTO_FREE struct {
		Otlp__KeyValue pair;
		Otlp__Value value;
	} *attributes = allocate(pairs->count, sizeof(*attributes));
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	AUTO_FREE Otlp__KeyValue **pointers = resource.attributes =
		allocate(pairs->count, sizeof(*pointers));
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles whole = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	for (size_t i = 0; i < pairs->count; i++) {
		Otlp__KeyValue *pair = pointers[resource.n_attributes++] = &attributes[i].pair;
		otlp__key_value__init(pair);
		attributes[i].value = otlp_text(pairs->items[i].value);
		pair->key = pairs->items[i].key;
		pair->value = &attributes[i].value;
	}
	scope.name = "ember";
	scope.version = EMBER_VERSION;
	scoped.scope = &scope;
	scoped.profile = profile;
	whole.resource = &resource;
	whole.scope_profiles = &scoped;
	request.n_resource_profiles = 1;
	request.resource_profiles = (Otlp__ResourceProfiles *[]){&whole};
	otlp_put_request(&request, out);
}

static void put_resource(struct encoder *encoder, uint32_t index, struct span span, FILE *out)
{
	const struct profile_info *info = &encoder->profile->info;
	const struct pprof_value_names *names = &pprof_value_names[info->type];
	const struct resource *resource = &encoder->resources.items[index];
	AUTO_KEY_VALUES struct key_value_list pairs = describe_resource(encoder, index);
	AUTO_BUFFER struct buffer bytes = {0};
	Otlp__Profile profile = OTLP__PROFILE__INIT;
	AUTO_FREE ProtobufCBinaryData *samples = pack_samples(encoder, resource, &bytes);
	Otlp__ValueType period_type;
	Otlp__ValueType sample_type =
		encoder->counts_periods || encoder->options->shows_counts
			? value_type(encoder, names->count, WEIGHT_EVENTS)
			: value_type(encoder, info->measure[0] ? info->measure : names->weight,
	                             info->unit);

	/* Pyroscope names a profile by its period type, and knows off-CPU time by having none. */
	if (info->type != PROFILE_OFFCPU || encoder->options->shows_counts) {
		period_type = value_type(encoder, names->weight, info->unit);
		profile.period_type = &period_type;
		profile.period = encoder->counts_periods ? info->period : 1;
	}
	profile.sample_type = &sample_type;
	profile.n_samples = resource->samples.count;
	profile.samples = samples;
	profile.time_unix_nano = span.start;
	profile.duration_nano = MAX(span.end - span.start, 0);
	if (encoder->options->profile_id)
		profile.profile_id =
			(ProtobufCBinaryData){OTLP_ID_SIZE, encoder->options->profile_id};
	put_in_resource(&pairs, &profile, out);
}

static void encoder_deinit(struct encoder *encoder)
{
	for (size_t i = 0; i < encoder->resources.count; i++) {
		intern_deinit(&encoder->resources.items[i].samples);
		free(encoder->resources.items[i].values.items);
	}
	free(encoder->resources.items);
	free(encoder->attributes.items);
	free(encoder->keys.items);
	intern_deinit(&encoder->resource_labels);
	otlp_tables_deinit(&encoder->tables);
	profile_destroy(encoder->profile);
}

size_t otlp_encode(const struct profile *profile, const struct otlp_options *options, FILE *out)
{
	__attribute__((cleanup(encoder_deinit))) struct encoder encoder = {
		options, profile_create_like(profile)};
	struct span span = profile->info.asked;
	size_t samples = 0;

	if (profile->covered.count > 0)
		span = (struct span){profile->covered.items[0].start,
		                     profile->covered.items[profile->covered.count - 1].end};
	/* Pyroscope recognises CPU time only if it comes as counts of samples with one period. */
	encoder.counts_periods = profile->info.type == PROFILE_CPU && profile->info.period > 0;
	otlp_tables_init(&encoder.tables, encoder.profile);
	add_link(&encoder.tables, (struct trace_ids){0});
	add_rows(&encoder, profile);
	for (uint32_t i = 0; i < encoder.resources.count && !ferror(out); i++) {
		put_resource(&encoder, i, span, out);
		samples += encoder.resources.items[i].samples.count;
	}
	otlp_put_tables(&encoder.tables, out);
	return samples;
}

void write_otlp(const struct report *report, FILE *out)
{
	const struct root_keys *by = &report->options->by;
	struct otlp_options options = {
		OTLP_DEFAULT_LABELS | root_keys_labels(by), *by,
		.shows_counts = report->options->value == VALUE_COUNT ||
	                        (report->options->value != VALUE_TIME &&
	                         profile_types[report->profile->info.type].averages)};

	otlp_encode(report->profile, &options, out);
}
