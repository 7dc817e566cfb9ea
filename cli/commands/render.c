#include "commands/saved.h"
#include "output/delivery.h"
#include "profile/diff.h"
#include "profile/merge.h"
#include "report/read/collapsed.h"

struct render_options {
	struct saved_options saved;
	struct delivery delivery;
};

static int merge_file(const struct render_options *options, const struct download *operand,
                      struct profile *merged, struct error *error)
{
	AUTO(profile_destroy) struct profile *profile = NULL;

	TRY(saved_read(operand, &options->saved, &options->delivery.output, &profile, error));
	collapsed_align(merged, profile, false);
	profile_adopt_type(profile, merged);
	profile_adopt_type(merged, profile);
	if (profile_merge(merged, profile, error) < 0)
		return fail(error, -EBADMSG, "%s: %s", operand->name, error->message);
	return 0;
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct render_options *options = untyped;
	AUTO_DOWNLOADS struct downloads operands = {0};
	AUTO(profile_destroy) struct profile *merged = NULL;

	TRY(delivery_prepare(&options->delivery, "folded", error));
	TRY(saved_fetch(call, &operands, error));
	TRY(saved_read(operands.items, &options->saved, &options->delivery.output, &merged, error));
	for (size_t i = 1; i < operands.count; i++)
		TRY(merge_file(options, &operands.items[i], merged, error));
	profile_adopt_comms(merged, merged);
	TRY(saved_add_symbols(&options->saved, output_needs_lines(&options->delivery.output),
	                      &merged, error));
	return deliver(call, &options->delivery, merged, error);
}

const struct command render_command = {
	.name = "render",
	.summary = "saved profiles, merged, in any format",
	.usage = "FILE... [OPTION]...",
	.description =
		"Reads folded stacks, ember, pprof, cpuprofile and speedscope files, and the\n"
		"output of perf script, bpftrace and BCC, gzipped or not, and writes them as one\n"
		"profile. A FILE of - is stdin, and an http:// or https:// URL is fetched. It\n"
		"needs no daemon and no privileges.\n",
	.examples = "  emberctl render stacks.folded -o flame.svg\n"
		    "  perf script | emberctl render - -o flame.svg\n"
		    "  emberctl render http://localhost:6060/debug/pprof/heap -o heap.svg\n"
		    "  emberctl render heap.pprof --sample-index alloc_space --format top\n"
		    "  emberctl render device.ember --symfs sysroot --lines -o flame.svg\n"
		    "  emberctl render web*.ember --by host --focus malloc --peek '^parse'\n",
	.options_size = sizeof(struct render_options),
	.options =
		(const struct option_use[]){
			{&read_options_group, offsetof(struct render_options, saved.read)},
			{&selector_options, offsetof(struct render_options, saved.selector)},
			{&wait_selector_options, offsetof(struct render_options, saved.waits)},
			{&symbols_options_group, offsetof(struct render_options, saved)},
			DELIVERY_OPTIONS(struct render_options, delivery),
			{0},
		},
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = run,
};
