/* An input is one record of a perf ring or of the BPF ring. */
#include "fuzz.h"
#include "runtime/snapshot.h"
#include "sample/bpf/shared.h"
#include "sample/record.h"

static void touch_sample(const struct raw_sample *sample)
{
	struct snapshot snapshot;

	touch(sample->kernel, sample->kernel_depth * sizeof(uint64_t));
	touch(sample->user.callchain, sample->user.callchain_length * sizeof(uint64_t));
	touch(sample->user.stack, sample->user.stack_size);
	touch(sample->snapshot, sample->snapshot_size);
	if (snapshot_of(sample, &snapshot))
		touch(snapshot.tokens, snapshot.head.count * sizeof(*snapshot.tokens));
}

/* The compiler's and the kernel's part: a bool is 0 or 1, and a record is whole words. */
static bool is_possible_from_bpf(struct cursor record)
{
	return record.left >= sizeof(struct sample_record) &&
	       record.left % 16 == sizeof(struct sample_record) % 16 &&
	       record.at[offsetof(struct sample_record, has_snapshot)] < 2 &&
	       record.at[offsetof(struct sample_record, measure.is_pending)] < 2;
}

static bool run(struct cursor input)
{
	struct process_event event;
	struct raw_sample sample;

	if (read_process_event(input, &event)) {
		touch(event.name, strlen(event.name));
		return true;
	}
	if (!read_perf_sample(input, &sample) &&
	    !(is_possible_from_bpf(input) && read_bpf_sample(input, &sample)))
		return false;
	touch_sample(&sample);
	return true;
}

static void add_seeds(void)
{
	static const uint32_t events[] = {PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK,
	                                  PERF_RECORD_KSYMBOL, PERF_RECORD_LOST};
	uint64_t perf[16 + REGISTER_COUNT] = {PERF_RECORD_SAMPLE,
	                                      7,
	                                      1000,
	                                      99,
	                                      4,
	                                      PERF_CONTEXT_KERNEL,
	                                      0xffff1000,
	                                      PERF_CONTEXT_USER,
	                                      0x1000,
	                                      PERF_SAMPLE_REGS_ABI_64,
	                                      [10 + REGISTER_COUNT] = 32,
	                                      [15 + REGISTER_COUNT] = 24};
	struct sample_record head = {
		.stack_size = 64, .kernel_depth = 2, .user_depth = 1, .has_snapshot = true};
	AUTO_BUFFER struct buffer bpf = {0};

	for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
		add_seed((uint64_t[12]){events[i], 7, [9] = 'a'}, sizeof(uint64_t[12]));
	add_seed(perf, sizeof(perf));
	buffer_append(&bpf, &head, sizeof(head));
	buffer_append(&bpf, (uint32_t[32]){[16] = 24, 1}, sizeof(uint32_t[32]));
	add_seed(bpf.data, bpf.size);
}

FUZZ_TARGET(records, "read_process_event", "read_perf_sample")
