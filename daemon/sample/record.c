#include "sample/record.h"

#include <assert.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "sample/bpf/snapshot_shared.h"

static_assert((int)RECORD_OUTSIDE == (int)CONTEXT_OUTSIDE && (int)RECORD_EXEC == (int)CONTEXT_EXEC,
              "the BPF programs number contexts as the collector does");

#ifdef __x86_64__
/* For each DWARF register, its place in struct pt_regs and among PERF_USER_REGISTERS. */
static const uint8_t saved_places[REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                     8,  7,  6,  3, 2,  1,  0, 16};
static const uint8_t perf_places[REGISTER_COUNT] = {0,  3,  2,  1,  4,  5,  6,  7, 9,
                                                    10, 11, 12, 13, 14, 15, 16, 8};
#define SAVED_PLACE(number) saved_places[number]
#define PERF_PLACE(number) perf_places[number]
#define IS_32_BIT(code_segment) ((uint16_t)(code_segment) == 0x23)
/* The syscall instruction leaves its return address in rcx, and the flags in r11. A jump through
 * rcx does only the first. */
#define IS_IN_SYSTEM_CALL(registers)                   \
	((registers)[2] == (registers)[REGISTER_IP] && \
	 ((registers)[11] & ~UINT64_C(0x244dd5)) == 0x202)
#else
#define SAVED_PLACE(number) (number)
#define PERF_PLACE(number) (number)
#define IS_32_BIT(processor_state) (((processor_state)&0x10) != 0)
#define IS_IN_SYSTEM_CALL(registers) false
#endif

static void read_task(struct cursor *in, struct process_event *ret)
{
	ret->pid = cursor_u32(in);
	ret->parent_pid = cursor_u32(in);
	ret->tid = cursor_u32(in);
	ret->parent_tid = cursor_u32(in);
}

static void read_mapping(struct cursor *in, struct process_event *ret)
{
	ret->pid = cursor_u32(in);
	ret->tid = cursor_u32(in);
	ret->start = cursor_u64(in);
	ret->size = cursor_u64(in);
	ret->offset = cursor_u64(in);
	uint32_t major = cursor_u32(in);
	ret->file.device = makedev(major, cursor_u32(in));
	ret->file.inode = cursor_u64(in);
	ret->file.generation = cursor_u64(in);
	cursor_u64(in); /* protection and flags */
	ret->name = cursor_text(in);
}

static void read_kernel_symbol(struct cursor *in, struct process_event *ret)
{
	ret->start = cursor_u64(in);
	ret->size = cursor_u32(in);
	cursor_u16(in); /* type */
	bool is_gone = cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ret->kind = is_gone ? EVENT_KERNEL_SYMBOL_FREED : EVENT_KERNEL_SYMBOL;
	ret->name = cursor_text(in);
}

bool read_process_event(struct cursor record, struct process_event *ret)
{
	struct perf_event_header header;

	cursor_copy(&record, &header, sizeof(header));
	struct cursor in = cursor_slice(&record, record.left - sizeof(uint64_t));
	*ret = (struct process_event){.time = cursor_u64(&record), .name = ""};
	switch (header.type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		ret->kind = header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		read_task(&in, ret);
		break;
	case PERF_RECORD_COMM:
		ret->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
		ret->pid = cursor_u32(&in);
		ret->tid = cursor_u32(&in);
		ret->name = cursor_text(&in);
		break;
	case PERF_RECORD_MMAP2:
		ret->kind = EVENT_MAP;
		read_mapping(&in, ret);
		break;
	case PERF_RECORD_KSYMBOL:
		read_kernel_symbol(&in, ret);
		break;
	case PERF_RECORD_LOST:
		ret->kind = EVENT_RECORDS_LOST;
		cursor_u64(&in); /* id */
		ret->size = cursor_u64(&in);
		break;
	default:
		return false;
	}
	return !in.overrun;
}

/* perf gives one list, in which markers say whose frames follow. */
static void split_callchain(const uint64_t *entries, size_t count, struct raw_sample *ret)
{
	size_t *depth = NULL;

	for (size_t i = 0; i < count; i++) {
		/*
		 * User frames come last. They are read from the process's stack, so it could forge
		 * a marker: stop at one.
		 */
		if (entries[i] >= PERF_CONTEXT_MAX && ret->user.callchain)
			break;
		if (entries[i] == PERF_CONTEXT_KERNEL && !ret->kernel) {
			ret->kernel = &entries[i + 1];
			depth = &ret->kernel_depth;
		} else if (entries[i] == PERF_CONTEXT_USER) {
			ret->user.callchain = &entries[i + 1];
			depth = &ret->user.callchain_length;
		} else if (entries[i] >= PERF_CONTEXT_MAX) {
			depth = NULL;
		} else if (depth) {
			++*depth;
		}
	}
}

static void finish_user_state(struct raw_sample *sample)
{
	sample->user.in_system_call =
		sample->kernel_depth && IS_IN_SYSTEM_CALL(sample->user.registers);
}

static void read_perf_user_state(struct cursor *in, struct raw_sample *ret)
{
	struct user_state *user = &ret->user;
	uint64_t abi = cursor_u64(in);
	uint64_t values[REGISTER_COUNT];

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	cursor_copy(in, values, sizeof(values));
	for (int number = 0; number < REGISTER_COUNT; number++)
		user->registers[number] = values[PERF_PLACE(number)];
	user->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	user->stack_start.v = user->registers[REGISTER_SP];
	size_t room = cursor_u64(in);
	user->stack = cursor_bytes(in, room);
	size_t copied = room ? cursor_u64(in) : 0;
	user->stack_size = MIN(copied, room);
	finish_user_state(ret);
}

bool read_perf_sample(struct cursor record, struct raw_sample *ret)
{
	struct perf_event_header header;

	cursor_copy(&record, &header, sizeof(header));
	if (header.type != PERF_RECORD_SAMPLE)
		return false;
	*ret = (struct raw_sample){0};
	ret->pid = cursor_u32(&record);
	ret->tid = cursor_u32(&record);
	ret->time = cursor_u64(&record);
	ret->weight = cursor_u64(&record);
	ret->count = 1;
	size_t count = cursor_u64(&record) & UINT16_MAX;
	const uint64_t *entries = cursor_bytes(&record, count * sizeof(*entries));
	split_callchain(entries, entries ? count : 0, ret);
	read_perf_user_state(&record, ret);

	bool runs_user_code = ret->user.registers[REGISTER_IP] != 0;
	if (ret->pid == UINT32_MAX || ret->tid == UINT32_MAX) {
		/* So late in its exit that it has given up its ids. */
		ret->pid = ret->tid = 0;
		ret->context = CONTEXT_EXIT;
	} else if (ret->pid == 0) {
		ret->context = runs_user_code ? CONTEXT_OUTSIDE : CONTEXT_IDLE;
	} else {
		ret->context = runs_user_code ? CONTEXT_USER : CONTEXT_KERNEL_THREAD;
	}
	return !record.overrun;
}

static void read_snapshot(struct cursor room, size_t labels_size, struct raw_sample *ret)
{
	size_t area = snapshot_area(room.left);
	size_t before = room.left - area;

	cursor_bytes(&room, before);
	ret->user.stack_size = MIN(ret->user.stack_size, before);
	ret->snapshot = room.at;
	struct snapshot_head head;
	cursor_copy(&room, &head, sizeof(head));
	size_t size = MIN(head.size, area);
	ret->labels_size = MIN(labels_size, size);
	ret->labels = ret->snapshot + size - ret->labels_size;
	ret->snapshot_size = head.runtime ? size - ret->labels_size : 0;
}

bool read_bpf_sample(struct cursor record, struct raw_sample *ret)
{
	const struct sample_record *head = cursor_bytes(&record, sizeof(*head));

	if (!head)
		return false;
	*ret = (struct raw_sample){
		.time = head->time,
		.pid = head->pid,
		.tid = head->tid,
		.cpu = head->cpu,
		.streams = head->measure.streams,
		.weight = head->measure.weight,
		.count = head->measure.count,
		.is_traced = head->measure.type != 0,
		.is_pending = head->measure.is_pending,
		.state = head->measure.state < STATE_COUNT ? head->measure.state : STATE_NONE,
		.context = head->context,
		.is_described = true,
		.identity = head->identity,
		.cgroup_token = head->cgroup_token,
		.kernel = (const uint64_t *)head->kernel,
		.kernel_depth = MIN(head->kernel_depth, CALLCHAIN_LIMIT),
	};
	memcpy(ret->detail, head->measure.detail, sizeof(ret->detail));
	memcpy(ret->comm, head->comm, sizeof(ret->comm));
	memcpy(ret->thread, head->thread, sizeof(ret->thread));
	if (ret->context != CONTEXT_USER)
		return true;

	struct user_state *user = &ret->user;
	for (int number = 0; number < REGISTER_COUNT; number++)
		user->registers[number] = head->registers[SAVED_PLACE(number)];
	user->is_32_bit = IS_32_BIT(head->registers[SAVED_MODE]);
	user->stack_start.v = head->stack_size ? head->stack_start : user->registers[REGISTER_SP];
	user->stack = head->stack;
	user->stack_size = MIN(head->stack_size, record.left);
	user->gap_offset = head->stack_gap_offset;
	user->gap_size = head->stack_gap;
	user->callchain = (const uint64_t *)head->user;
	user->callchain_length = MIN(head->user_depth, CALLCHAIN_LIMIT);
	ret->program = head->program;
	ret->has_unread_labels =
		head->has_unread_labels || (head->labels_size && !head->has_snapshot);
	if (head->has_snapshot)
		read_snapshot(record, head->labels_size, ret);
	finish_user_state(ret);
	return true;
}
