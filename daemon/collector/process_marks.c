#include "collector/process_marks.h"

/* A process usually has three marks: fork, exec and exit. */
#define MOST_MARKS 150000

void process_marks_add(struct collector *collector, const struct process_event *event)
{
	struct profile *profile = collector->stacks.profile;

	if (event->pid != event->tid ||
	    (event->kind != EVENT_FORK && event->kind != EVENT_EXEC && event->kind != EVENT_EXIT))
		return;
	const struct process *process = processes_find(&collector->processes, event->pid);
	for (int index = 1; process && process->trees && index < FIRST_RECORDER_STREAM; index++) {
		struct stream *stream = &collector->streams.all[index];
		if (!(process->trees & 1U << index) || !stream->is_open || !stream->follows_tree)
			continue;
		if (++stream->process_marks == MOST_MARKS)
			stream_add_note(
				stream,
				"the command has too many processes for all to be in its tree");
		if (stream->process_marks >= MOST_MARKS)
			continue;
		struct labels labels = {
			{[LABEL_PID] = event->pid,
		         [LABEL_COMM] = profile_add_text(profile, process->comm,
		                                         strnlen(process->comm, TASK_NAME_SIZE))}};
		struct process_mark mark = {0, process->parent_pid,
		                            streams_wall_time(&collector->streams, event->time),
		                            event->kind == EVENT_EXIT};
		VECTOR_PUSH(stream->totals,
		            (struct total){0, profile_add_labels(profile, &labels), .mark = mark});
	}
}
