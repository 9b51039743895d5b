package price

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/daemon/internal/cluster"
	"github.com/sluice-hpc/sluice/daemon/internal/script"
)

// Compare prices Slurm's records of a submitted job, and lists what they hold
// beyond the quote. The revised quote covers them with the same arguments, so
// it holds even for a plugin that doubles whatever it is given.
func (q Quote) Compare(jobs []cluster.Job, site Site) (revised Quote, raised []string, err error) {
	revised, err = recorded(jobs, q.Components, site)
	if err != nil {
		return Quote{}, nil, err
	}
	if len(revised.Components) != len(q.Components) {
		return Quote{}, nil, unbounded("bad_record", "", "Slurm shows %d components of a job planned with %d", len(revised.Components), len(q.Components))
	}
	above := func(what string, planned, found int, show func(int) string) {
		if found > planned {
			raised = append(raised, fmt.Sprintf("%s from %s to %s", what, show(planned), show(found)))
		}
	}
	count := func(n int) string { return number(float64(n)) }
	for i, planned := range q.Components {
		found := &revised.Components[i]
		above("the time limit", planned.Minutes, found.Minutes, hours)
		above("nodes", planned.Nodes, found.Nodes, count)
		above("CPUs", planned.CPUs, found.CPUs, count)
		above("memory", planned.MemoryMB, found.MemoryMB, memory)
		above("GPUs", planned.GPUs, found.GPUs, count)
		found.Args, found.Asked = planned.Args, planned.Asked
	}
	above("array tasks", q.ArrayTasks, revised.ArrayTasks, count)
	if exceeds(revised.Cost, q.Cost) {
		raised = append(raised, fmt.Sprintf("the cost from %.2f to %.2f %s", q.Cost, revised.Cost, revised.Unit))
	}
	if revised.Requeue && !q.Requeue {
		raised = append(raised, "requeueing from off to on")
	}
	revised.Hold = q.Hold
	return revised, raised, nil
}

// Held prices a waiting job that Sluice did not submit, from all its records.
// Nothing pins such a job, so it may spread as far as its tasks allow.
func Held(jobs []cluster.Job, site Site) (Quote, error) {
	q, err := recorded(jobs, nil, site)
	if err != nil {
		return q, err
	}
	if q.Components[0].Nodes > jobs[0].Nodes {
		q.note("Slurm does not show that the job is kept to %s, so it is priced for as many as it could spread over.", nodeCount(jobs[0].Nodes))
	}
	for i := range jobs {
		keepMemory(&q.Components[componentOf(&jobs[i])].Asked, &jobs[i])
	}
	return q, nil
}

func componentOf(job *cluster.Job) int {
	if n, ok := job.ID.Component(); ok {
		return min(int(n), script.MaxComponents)
	}
	return 0
}

func recorded(jobs []cluster.Job, planned []Component, site Site) (Quote, error) {
	var q Quote
	for i := range jobs {
		job := &jobs[i]
		offset := componentOf(job)
		for len(q.Components) <= offset {
			q.Components = append(q.Components, Component{})
		}
		var asked script.Resources
		if offset < len(planned) {
			asked = planned[offset].Asked
		}
		if refusal := q.Components[offset].coverRecord(job, asked, site); refusal != nil {
			return Quote{}, refusal
		}
		if offset == 0 {
			q.ArrayTasks += int(job.Count())
		}
		q.Requeue = q.Requeue || job.Requeue
	}
	if len(jobs) == 0 || slices.ContainsFunc(q.Components, func(c Component) bool { return len(c.Partitions) == 0 }) {
		return Quote{}, unbounded("bad_record", "", "Slurm does not show every part of the job")
	}
	q.sum(site)
	return q, nil
}

// coverRecord raises the component to include all that one record may hold.
func (c *Component) coverRecord(job *cluster.Job, planned script.Resources, site Site) *Refusal {
	asked, err := site.overlay(planned, job)
	if err != nil {
		return unbounded("bad_record", "", "Slurm's record of job %s has resources that cannot be read", job.ID)
	}
	queues, refusal := site.queues(asked)
	if refusal != nil {
		return refusal
	}
	for _, q := range queues {
		// With no limit of its own, the job gets that of the partition it starts in.
		limit := cmp.Or(job.TimeLimit, q.DefaultTime, q.MaxTime, cluster.Unlimited)
		if limit == cluster.Unlimited {
			return unbounded("no_time_limit", "submit it again with --time", "job %s has no time limit, so its cost has no bound", job.ID)
		}
		asked.Minutes = max(asked.Minutes, wholeMinutes(limit))
	}
	if len(job.Allocated) > 0 {
		return c.cover(queues[0], job.Allocated, site.nodesOf(job), asked.Minutes)
	}
	// Should the model miss something, the job still takes what Slurm counts for it.
	floor := cluster.TRES{"cpu": job.Requested.CPUs(), "node": job.Requested.Nodes(), "gres/gpu": job.Requested.GPUs()}
	priced := false
	for _, reading := range memoryReadings(asked, job, queues) {
		refusal = c.coverRequest(reading, queues, floor)
		if refusal != nil && !refusal.Impossible {
			return refusal
		}
		priced = priced || refusal == nil
	}
	if !priced {
		return refusal
	}
	return nil
}

// nodesOf finds the nodes that a job was given, or failing that its partition's.
func (s *Site) nodesOf(job *cluster.Job) []cluster.Node {
	names, _ := cluster.ExpandHosts(job.NodeList)
	slices.Sort(names)
	var nodes []cluster.Node
	for _, n := range s.Nodes {
		if _, found := slices.BinarySearch(names, n.Name); found {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return cluster.NodesOf(s.Nodes, job.Partition)
	}
	return nodes
}

// Used is the cost of what the records held for the time they ran, earlier
// runs included. It fails if Slurm's accounting leaves out something priced.
func Used(jobs []cluster.Job, site Site) (float64, error) {
	var total float64
	for i := range jobs {
		job := &jobs[i]
		earlier, err := Used(job.Earlier, site)
		if err != nil {
			return 0, err
		}
		if total += earlier; job.Elapsed == 0 {
			continue
		}
		queues, refusal := site.queues(script.Resources{Partitions: strings.Split(job.Partition, ",")})
		if refusal != nil {
			return 0, refusal
		}
		var dearest float64
		for _, q := range queues {
			c, refusal := q.hourly(job.Allocated, site.nodesOf(job))
			if refusal = cmp.Or(q.unrecorded(job), refusal); refusal != nil {
				return 0, refusal
			}
			dearest = max(dearest, c.rate)
		}
		total += dearest * job.Elapsed.Hours()
	}
	return total, nil
}

// unrecorded reports a record that would make a run look cheaper than it was.
func (q queue) unrecorded(job *cluster.Job) *Refusal {
	if job.Allocated.Nodes() == 0 {
		return unbounded("bad_record", "", "Slurm does not show what job %s was allocated", job.ID)
	}
	rate, _ := q.rate()
	if rate.GPUHour > 0 && rate.Charge != "node" && !slices.Contains(q.site.Config.AccountingTRES, "GRES/GPU") {
		return unbounded("bad_record", "add gres/gpu to AccountingStorageTRES", "GPUs have a price but Slurm does not record their use")
	}
	return nil
}
