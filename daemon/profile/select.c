#include "profile/select.h"

#include <ctype.h>

#include "base/text.h"
#include "ember/limits.h"
#include "profile/losses.h"
#include "profile/near_names.h"
#include "profile/quality.h"
#include "profile/row_labels.h"
#include "profile/service.h"

#define SURE_ID_PREFIX 6

static bool read_id(const char **text, unsigned long *ret)
{
	char *end;

	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return false;
	*ret = strtoul(*text, &end, 10);
	*text = end;
	return *ret <= INT32_MAX;
}

static int read_id_list(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	struct id_list *list = field;
	const char *at = text;

	do {
		unsigned long first = 0;
		bool good = read_id(&at, &first);
		unsigned long last = first;
		if (good && *at == '-') {
			at++;
			good = read_id(&at, &last) && last >= first;
		}
		size_t separators = strspn(at, ", \n");
		if (!good || (*at && separators == 0))
			return fail(error, -EINVAL,
			            "'%s' is not a list of numbers: write it like 12,40-43", text);
		if (list->count + last - first >= EMBER_MAX_SELECTED_IDS)
			return fail(error, -EINVAL, "the list is too long: give at most %d numbers",
			            EMBER_MAX_SELECTED_IDS);
		while (first <= last)
			VECTOR_PUSH(*list, first++);
		at += separators;
	} while (*at);
	return 0;
}

static void release_id_list(void *field)
{
	free(((struct id_list *)field)->items);
	*(struct id_list *)field = (struct id_list){0};
}

const struct option_type option_id_list = {read_id_list, release_id_list};

const struct option_group selector_options = {
	"Which samples (all that are given must hold)",
	(const struct option_spec[]){
		{"pid", .letter = 'p', .argument = "LIST", .help = "these processes",
                 FIELD(option_id_list, selector, pids)},
		{"children", .help = "with --pid: also their children, and the children of those",
                 FIELD(option_flag, selector, has_children)},
		{"tid", .letter = 't', .argument = "LIST", .help = "these threads",
                 FIELD(option_id_list, selector, tids)},
		{"cpu", .letter = 'C', .argument = "LIST", .help = "these CPUs, such as 0,4-7",
                 FIELD(option_id_list, selector, cpus)},
		{"comm", .argument = "REGEX", .help = "processes whose name or executable matches",
                 FIELD(option_name_pattern, selector, comm)},
		{"thread", .argument = "REGEX", .help = "threads whose name matches",
                 FIELD(option_name_pattern, selector, thread)},
		{"unit", .argument = "NAME", .help = "a systemd unit; .service is optional",
                 FIELD(option_text, selector, unit)},
		{"container", .argument = "NAME",
                 .help = "a container, by its name or the start of its id",
                 FIELD(option_text, selector, container)},
		{"pod", .argument = "NAME",
                 .help = "a Kubernetes pod, by its name or the start of its uid",
                 FIELD(option_text, selector, pod)},
		{"namespace", .argument = "NAME", .help = "the pods of a Kubernetes namespace",
                 FIELD(option_text, selector, namespace)},
		{"cgroup", .argument = "PATH", .help = "a cgroup and its descendants",
                 FIELD(option_text, selector, cgroup)},
		{"service", .argument = "NAME", .help = "a service, as --by service lists them",
                 FIELD(option_text, selector, service)},
		{"label", .argument = "KEY=VALUE",
                 .help = "samples that the program labelled so; may be repeated",
                 FIELD(option_label, selector, labels)},
		{"trace", .argument = "ID", .help = "one request, by its trace id",
                 FIELD(option_trace, selector, labels)},
		{0},
	},
};

bool id_list_has(const struct id_list *list, uint32_t id)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == id)
			return true;
	return false;
}

bool id_list_admits(const struct id_list *list, uint32_t id)
{
	return !list->count || id_list_has(list, id);
}

int selector_check(const struct selector *selector, struct error *error)
{
	if (selector->has_children && !selector->pids.count)
		return fail(error, -EINVAL, "--children needs their parent: add --pid PID");
	return patterns_check(&selector_options, selector, error);
}

uint32_t selector_labels(const struct selector *selector)
{
	return !!selector->pids.count << LABEL_PID | !!selector->tids.count << LABEL_TID |
	       !!selector->cpus.count << LABEL_CPU | !!selector->comm.text << LABEL_COMM |
	       !!selector->thread.text << LABEL_THREAD | !!selector->unit << LABEL_UNIT |
	       !!selector->container << LABEL_CONTAINER | !!selector->pod << LABEL_POD |
	       !!selector->cgroup << LABEL_CGROUP | !!selector->service << LABEL_SERVICE |
	       !!selector->namespace << LABEL_NAMESPACE |
	       label_selector_is_set(&selector->labels) << LABEL_CUSTOM |
	       (selector->has_children && selector->pids.count) << LABEL_ANCESTORS;
}

static bool is_unit(const char *unit, const char *wanted)
{
	const char *rest = text_starts_with(unit, wanted) ? unit + strlen(wanted) : NULL;

	return rest && (!*rest || text_equal(rest, ".service"));
}

static bool has_name_or_id(const struct profile *profile, const uint32_t *labels, enum label id,
                           const char *wanted)
{
	const char *name = profile_string(profile, labels[label_naming(id)]);

	if (!wanted || text_equal(name, wanted))
		return true;
	/* A name such as "db" must not match the ids that start so by chance. */
	if (*name && isalpha((unsigned char)*wanted) && strlen(wanted) < SURE_ID_PREFIX)
		return false;
	return strncasecmp(profile_string(profile, labels[id]), wanted, strlen(wanted)) == 0;
}

static bool is_within_cgroup(const char *path, const char *wanted)
{
	static const char mount_point[] = "/sys/fs/cgroup";

	if (!*path)
		return false;
	if (text_starts_with(wanted, mount_point))
		wanted += strlen(mount_point);
	wanted += strspn(wanted, "/");
	path += strspn(path, "/");
	size_t length = strlen(wanted);
	while (length > 0 && wanted[length - 1] == '/')
		length--;
	return length == 0 ||
	       (strncmp(path, wanted, length) == 0 && (!path[length] || path[length] == '/'));
}

bool descends_from(const struct id_list *pids, const struct profile *profile,
                   const struct labels *labels)
{
	unsigned long pid;

	for (const char *at = profile_string(profile, labels->value[LABEL_ANCESTORS]);
	     read_id(&at, &pid);)
		if (id_list_has(pids, pid))
			return true;
	return false;
}

bool pattern_matches_process(const struct pattern *pattern, const struct profile *profile,
                             const struct labels *labels)
{
	uint32_t exe = labels->value[LABEL_EXE];

	return pattern_matches(pattern, profile_string(profile, labels->value[LABEL_COMM])) ||
	       (exe && exe != labels->value[LABEL_COMM] &&
	        pattern_matches(pattern, profile_string(profile, exe)));
}

bool selector_matches(const struct selector *selector, const struct profile *profile,
                      uint32_t label_set)
{
	const struct labels *labels = profile_labels(profile, label_set);
	const uint32_t *value = labels->value;

	return (id_list_admits(&selector->pids, value[LABEL_PID]) ||
	        (selector->has_children && descends_from(&selector->pids, profile, labels))) &&
	       id_list_admits(&selector->tids, value[LABEL_TID]) &&
	       id_list_admits(&selector->cpus, value[LABEL_CPU] - 1) &&
	       (!selector->comm.text ||
	        pattern_matches_process(&selector->comm, profile, labels)) &&
	       (!selector->thread.text ||
	        pattern_matches(&selector->thread, profile_string(profile, value[LABEL_THREAD]))) &&
	       (!selector->cgroup ||
	        is_within_cgroup(profile_string(profile, value[LABEL_CGROUP]), selector->cgroup)) &&
	       (!selector->unit ||
	        is_unit(profile_string(profile, value[LABEL_UNIT]), selector->unit)) &&
	       (!selector->service ||
	        text_equal(service_of(profile, label_set).text, selector->service)) &&
	       (!selector->namespace ||
	        text_equal(profile_string(profile, value[LABEL_NAMESPACE]), selector->namespace)) &&
	       has_name_or_id(profile, value, LABEL_CONTAINER, selector->container) &&
	       has_name_or_id(profile, value, LABEL_POD, selector->pod);
}

bool selector_may_match_later(const struct selector *selector, const struct labels *labels)
{
	/* A process may name its service at any time, and a container's names may come late. */
	return selector->service ||
	       ((selector->container || selector->pod || selector->namespace) &&
	        labels->value[LABEL_CONTAINER] &&
	        (!labels->value[LABEL_CONTAINER_NAME] ||
	         (labels->value[LABEL_POD] && !labels->value[LABEL_POD_NAME])));
}

bool selector_matches_own_labels(const struct selector *selector, const struct profile *profile,
                                 const struct row *row)
{
	return label_selector_matches(&selector->labels, row_custom_labels(profile, row),
	                              profile_attributes(profile, row));
}

static void select_totals(struct profile *profile, const struct selector *selector)
{
	size_t kept = 0;

	for (size_t i = 0; i < profile->totals.count; i++)
		if (profile_takes_total(profile, selector, profile, &profile->totals.items[i]))
			profile->totals.items[kept++] = profile->totals.items[i];
	profile->totals.count = kept;
}

void profile_select(struct profile *profile, const struct selector *selector)
{
	if (!selector_labels(selector))
		return;

	/* Two cached results for each label set: one for kept samples, one for lost ones. */
	AUTO_FREE uint8_t *selections = allocate(profile->label_sets.count, 2);
	size_t kept = 0;
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		bool is_lost = stack_is_lost(profile, row.stack);
		uint8_t *result = &selections[2 * (size_t)row.labels + is_lost];
		if (!*result)
			*result = selector_classify(selector, profile, row.labels, is_lost);
		if (*result == SELECTION_IN && selector_matches_own_labels(selector, profile, &row))
			profile->rows.items[kept++] = row;
		else if (*result == SELECTION_BESIDE)
			profile_set_row_aside(profile, profile, row);
	}
	profile->rows.count = kept;
	select_totals(profile, selector);
	note_near_names(profile, selector, profile);
}
