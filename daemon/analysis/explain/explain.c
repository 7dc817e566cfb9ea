#include <math.h>

#include "analysis/explain/inquiry.h"
#include "base/json.h"
#include "report/summary.h"

const struct option_group explain_options = {
	"What to compare with",
	(const struct option_spec[]){
		{"baseline", .argument = "RANGE",
                 .help = "in one word; by default as long a time just before",
                 FIELD(option_text, explain_request, baseline)},
		{0},
	},
};

/* Memory is first, since it also tells which programs were there before. */
static void (*const finders[])(struct inquiry *inquiry) = {find_memory, find_cpu, find_waits,
                                                           find_stalls, find_events};

static const char *const kind_names[] = {
	[FINDING_CPU] = "cpu",           [FINDING_WAIT] = "wait",
	[FINDING_RUNNABLE] = "runnable", [FINDING_THROTTLED] = "throttled",
	[FINDING_STALL] = "stall",       [FINDING_MEMORY] = "memory",
	[FINDING_EVENT] = "event",
};

void evidence_deinit(struct evidence *evidence)
{
	for (int side = 0; side < SIDES; side++) {
		profile_destroy(evidence->cpu[side]);
		profile_destroy(evidence->waits[side]);
		profile_destroy(evidence->growth[side]);
		profile_destroy(evidence->stalls[side]);
		profile_destroy(evidence->resident[side]);
	}
	profile_destroy(evidence->events);
	profile_destroy(evidence->cpu_steps);
	profile_destroy(evidence->wait_steps);
}

/* As --state spells it, or NULL if the finding is not about a wait. */
static const char *waiting_state(const struct finding *finding)
{
	if (finding->state <= STATE_KERNEL)
		return NULL;
	return thread_state_names[finding->state == THROTTLED ? STATE_RUNNABLE : finding->state];
}

static json_t *describe_finding(const struct inquiry *inquiry, const struct finding *finding)
{
	const struct program *program = &inquiry->programs.items[finding->program];

	return json_pack("{s:s,s:s,s:s*,s:s,s:s*,s:s*,s:s,s:s*,s:s*,s:s*,s:s*,s:o*,s:o}", "kind",
	                 kind_names[finding->kind], "summary", finding->summary, "function",
	                 finding->function, "command", finding->command, "state",
	                 waiting_state(finding), "event", finding->event, "comm", program->comm,
	                 "unit", *program->unit ? program->unit : NULL, "container",
	                 *program->container ? program->container : NULL, "namespace",
	                 *program->namespace ? program->namespace : NULL, "service",
	                 *program->service.text ? program->service.text : NULL, "pid",
	                 program->pid ? json_integer(program->pid) : NULL, "size",
	                 json_decimal(finding->size));
}

/* The least rise in states `first` to `last` that would show in every program, even the busiest. */
static double smallest_visible(const struct inquiry *inquiry, int first, int last, double least,
                               double factor)
{
	for (const struct program *program = inquiry->programs.items;
	     program < VECTOR_END(inquiry->programs); program++)
		for (int state = first; state <= last; state++)
			if (state_weight(state) == 1)
				least = fmax(least,
				             fmax(least_growth(program, state),
				                  (factor - 1) * program->time[state].before));
	return least;
}

/* Ignores `evidence->events`, whose rows are not filtered by the selector. */
static bool has_selected_program(const struct inquiry *inquiry)
{
	const struct evidence *evidence = inquiry->evidence;

	for (int side = 0; side < SIDES; side++)
		if (evidence->cpu[side]->rows.count || evidence->waits[side]->rows.count ||
		    evidence->resident[side]->rows.count)
			return true;
	return false;
}

static void add_verdict(const struct inquiry *inquiry, json_t *answer)
{
	double cpu = smallest_visible(inquiry, ON_CPU, ON_CPU, least_cpu_rise(inquiry),
	                              LEAST_CPU_FACTOR);
	double waiting = smallest_visible(inquiry, STATE_RUNNABLE, THROTTLED,
	                                  least_wait_rise(inquiry), LEAST_WAIT_FACTOR);
	bool has_waits = scale_of(inquiry->evidence->waits) > 0;
	AUTO_FREE char *of_waits =
		has_waits ? format_text(", or of %s in its waits for locks, disks or a CPU",
	                                format_waited(waiting).text)
			  : copy_text("");
	AUTO_FREE char *words = format_text("Nothing was unusual. In any program, a rise of %s in "
	                                    "its CPU time%s would have shown.",
	                                    format_waited(cpu).text, of_waits);

	json_object_set_new(answer, "smallest_change",
	                    json_pack("{s:o,s:o}", "cpu_seconds", json_seconds(cpu),
	                              "waiting_seconds",
	                              has_waits ? json_seconds(waiting) : json_null()));
	if (!inquiry->findings.count)
		json_object_set_new(answer, "summary",
		                    json_string(has_selected_program(inquiry)
		                                        ? words
		                                        : "Nothing that is selected ran or waited "
		                                          "in either range."));
}

static json_t *gather_notes(const struct evidence *evidence)
{
	struct profile *notes = evidence->cpu[AFTER];

	for (int side = 0; side < SIDES; side++) {
		const struct profile *others[] = {evidence->cpu[side], evidence->waits[side],
		                                  evidence->resident[side]};
		for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
			for (size_t note = 0; others[i] != notes && note < others[i]->notes.count;
			     note++)
				profile_add_note(
					notes,
					profile_string(others[i], others[i]->notes.items[note]));

		struct span range = evidence->ranges[side];
		int64_t sampled = profile_duration(evidence->cpu[side]);
		if (sampled < (range.end - range.start) / 10 * 9)
			profile_format_note(notes, "the history holds only %s of the %s",
			                    format_waited(sampled).text,
			                    side == BEFORE ? "baseline" : "range");
		if (evidence->cpu[side]->losses.count)
			profile_add_note(notes, "samples were lost host-wide, so the selection may "
			                        "have had more than is compared");
	}
	if (scale_of(evidence->waits) == 0)
		profile_add_note(notes, "waits were not recorded in both ranges, so they are not "
		                        "compared: see emberctl status");
	if (scale_of(evidence->resident) == 0)
		profile_add_note(notes, "memory was not recorded in both ranges, so it is not "
		                        "compared: see emberctl status");
	return summary_notes(notes);
}

static json_t *describe_span(struct span span)
{
	return json_pack("{s:o,s:o}", "from", json_time(span.start), "to", json_time(span.end));
}

json_t *explain(struct evidence *evidence)
{
	/* First, since adding notes can move the strings that the programs will point to. */
	json_t *notes = gather_notes(evidence);
	struct inquiry inquiry = {evidence, (double)profile_duration(evidence->cpu[AFTER]),
	                          selector_labels(evidence->selector)};
	json_t *answer = describe_span(evidence->ranges[AFTER]);
	json_t *findings = json_array();

	add_cpu_times(&inquiry);
	add_waiting_times(&inquiry);
	for (size_t i = 0; i < ARRAY_LENGTH(finders); i++)
		finders[i](&inquiry);
	merge_findings(&inquiry);
	for (struct finding *finding = inquiry.findings.items;
	     finding < VECTOR_END(inquiry.findings); finding++) {
		if (!finding->is_merged && json_array_size(findings) < MOST_FINDINGS)
			json_array_append_new(findings, describe_finding(&inquiry, finding));
		char *texts[] = {finding->summary, finding->function, finding->command,
		                 finding->aside, finding->neighbour};
		for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
			free(texts[i]);
	}
	json_object_update_new(answer, json_pack("{s:o,s:o,s:o}", "baseline",
	                                         describe_span(evidence->ranges[BEFORE]),
	                                         "findings", findings, "notes", notes));
	add_verdict(&inquiry, answer);
	intern_deinit(&inquiry.keys);
	free(inquiry.programs.items);
	free(inquiry.findings.items);
	return answer;
}
