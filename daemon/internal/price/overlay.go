package price

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/daemon/internal/cluster"
	"github.com/sluice-hpc/sluice/daemon/internal/script"
)

// overlay puts what Slurm's record says over what was asked, but for the memory
// of a CPU or node. A held job's own totals understate, so they are worked out
// again from these.
func (s *Site) overlay(r script.Resources, job *cluster.Job) (script.Resources, error) {
	r.Partitions, r.Account, r.QOS, r.Minutes = strings.Split(job.Partition, ","), job.Account, job.QOS, 0
	r.NodeList, r.Exclude, r.Constraint = job.RequiredNodes, job.ExcludedNodes, job.Features
	r.TasksPerNode, r.TasksPerCore, r.ThreadsPerCore = job.TasksPerNode, job.TasksPerCore, job.ThreadsPerCore
	r.Exclusive = r.Exclusive || job.OverSubscribe == "NO" || job.CoreSpec > 0
	if job.CPUsPerTask > 1 {
		r.CPUsPerTask = job.CPUsPerTask
	}
	if job.MinCPUsNode > 1 {
		r.MinCPUs = job.MinCPUsNode
	}
	// The node count of a waiting job is an estimate, which can pass its maximum.
	nodes := max(1, min(job.Nodes, cmp.Or(job.MaxNodes, job.Nodes)))
	r.MinNodes, r.MaxNodes = min(r.MinNodes, nodes), job.MaxNodes
	// A job that names no task count is recorded with that of its fewest nodes.
	if r.Tasks > 0 || job.NumTasks > nodes*max(job.TasksPerNode, 1) {
		r.Tasks = job.NumTasks
	}

	var errs []error
	read := func(list string, per script.Scope) []script.Gres {
		if list == "" {
			return nil
		}
		found, err := script.ParseGres(strings.ReplaceAll(list, "|", ","), per)
		errs = append(errs, err)
		return slices.DeleteFunc(found, func(g script.Gres) bool { return g.Name == "cpu" || g.Count == 0 })
	}
	r.Gres = slices.Concat(read(job.TRESPerJob, script.PerJob), read(job.TRESPerNode, script.PerNode),
		read(job.TRESPerSocket, script.PerSocket), read(job.TRESPerTask, script.PerTask))
	r.Licenses = read(job.Licenses, script.PerJob)
	r.CPUsPerGPU = gpusPer(script.Resources{Gres: read(job.CPUsPerTRES, script.PerJob)}, script.PerJob)
	r.MemPerGPU = gpusPer(script.Resources{Gres: read(job.MemPerTRES, script.PerJob)}, script.PerJob)
	// Older releases print the estimate as the maximum of a job that has none.
	if job.MaxNodes == 0 || !wasPlanned(r) && job.MaxNodes == job.Nodes && s.olderThan("26.05") {
		r.MaxNodes = max(nodes, ceilDiv(job.NumTasks, max(job.TasksPerNode, 1)), gpusPer(r, script.PerJob))
	}
	return r, errors.Join(errs...)
}

// wasPlanned tells a plan's request, which always pins its nodes, from none.
func wasPlanned(r script.Resources) bool { return r.MinNodes > 0 }
