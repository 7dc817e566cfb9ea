/* Which cgroup a sample's token stands for. /proc shows only where the process is by now. */
#include "base/text.h"
#include "collector/pending_lookup.h"
#include "process/procfs.h"

struct cgroup_job {
	struct lineage lineage;
	size_t next, end; /* The ids to ask. */
	/* Its fork was not seen. They are read here, since every process has this lookup. */
	bool lacks_ancestors;
	struct ancestors ancestors;
	struct cgroup *cgroup;
};

static void run_cgroup_job(void *context)
{
	struct cgroup_job *job = context;

	while (!job->cgroup && job->next < job->end)
		job->cgroup = procfs_read_cgroup(job->lineage.ids[job->next++]);
	if (job->lacks_ancestors)
		job->ancestors = procfs_read_ancestors(job->lineage.ids[0]);
}

static bool goes_on_by_exec(const struct collector *collector, const struct process *process)
{
	const struct process *next = processes_find(&collector->processes, process->pid);

	return next && !next->is_gone && next->parent_pid == process->parent_pid;
}

/* The cgroup that the token is known to stand for, or NULL. */
static struct cgroup *known_cgroup(const struct remembered_cgroup *remembered,
                                   const struct process *process, uint64_t token)
{
	if (remembered->token == token)
		return remembered->cgroup;
	return process->first_cgroup.token == token ? process->first_cgroup.cgroup : NULL;
}

/* Keeps what was read of a live process, for others with its token that end before being read. */
static void remember(struct processes *table, const struct resolver_input *input,
                     struct cgroup *cgroup)
{
	const struct process *process = input->process;
	uint64_t token = input->sample.cgroup_token;
	struct remembered_cgroup *earlier =
		&table->cgroups[process->cgroup_token % CGROUPS_REMEMBERED];
	struct remembered_cgroup *slot = &table->cgroups[token % CGROUPS_REMEMBERED];

	/* The same cgroup under a new token: it had moved already when it was read for the old. */
	if (process->cgroup && earlier->cgroup == process->cgroup &&
	    text_equal(cgroup->path, process->cgroup->path)) {
		cgroup_release(earlier->cgroup);
		*earlier = (struct remembered_cgroup){0};
	}
	/* One reading that disagrees may be of a process that has just moved. A second counts. */
	slot->is_disputed = !slot->is_disputed && slot->cgroup && slot->token == token &&
	                    !text_equal(slot->cgroup->path, cgroup->path);
	if (slot->is_disputed)
		return;
	cgroup_release(slot->cgroup);
	*slot = (struct remembered_cgroup){token, cgroup_share(cgroup)};
}

static void read_cgroup(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct process *process = input->process;
	struct lineage lineage = lineage_of(collector, input);
	uint64_t token = input->sample.cgroup_token;
	struct remembered_cgroup *remembered =
		&collector->processes.cgroups[token % CGROUPS_REMEMBERED];
	bool is_known = known_cgroup(remembered, process, token);
	bool has_stand_in = is_known || (process->cgroup && !input->sample.is_described);
	bool was_gone = process->is_gone;
	/*
	 * A container engine moves a process to its cgroup just before the exec, so the parent's
	 * may differ. After an exec, read the same pid's instead.
	 */
	bool asks_own = !was_gone || (!is_known && goes_on_by_exec(collector, process));
	struct cgroup_job job = {lineage, asks_own ? 0 : lineage.own,
	                         has_stand_in ? lineage.own : lineage.count,
	                         !process->ancestors.pids[0] && !process->is_gone};

	pool_run_unlocked(collector->pool, run_cgroup_job, &job);
	if (job.lacks_ancestors)
		process->ancestors = job.ancestors;
	struct cgroup *cgroup = job.cgroup;
	struct cgroup *known = known_cgroup(remembered, process, token);
	bool is_own = cgroup && job.next <= lineage.own;
	if (is_own && !was_gone) {
		remember(&collector->processes, input, cgroup);
	} else if (!is_own && known) {
		cgroup_release(cgroup);
		cgroup = cgroup_share(known);
	}
	if (cgroup) {
		cgroup_release(process->cgroup);
		process->cgroup = cgroup;
	}
	process->cgroup_token = token;
}

struct pending_lookup cgroup_lookup(const struct resolver_input *input)
{
	return (struct pending_lookup){read_cgroup, &input->process->is_busy};
}
