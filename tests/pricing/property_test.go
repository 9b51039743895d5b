package pricing

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
	"github.com/sluice-hpc/sluice/tests/harness"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first generated script")
	scripts   = flag.Uint64("scripts", 600, "how many scripts to generate")
	runEvery  = flag.Uint64("run-every", 6, "run one script in this many; the others stay held")
)

// trial is a generated job that Sluice planned and submitted.
type trial struct {
	sample
	seed uint64
	plan *pb.Plan
	id   string
	runs bool
}

func (tr trial) String() string {
	return fmt.Sprintf("seed %d, overrides %v:\n%s", tr.seed, tr.overrides, tr.script)
}

func TestNoJobHoldsMoreThanItsPlan(t *testing.T) {
	addPartitions(t)
	r := newResearcher(t, "")

	// Part of each node is taken, so Slurm is drawn to spread jobs out.
	neighbour := harness.NewUser(t)
	for node, cpus := range map[string]string{"cpu1": "13", "cpu2": "9", "ht1": "12", "ht2": "6", "ht3": "10", "v1": "15", "gpu1": "20"} {
		partition := map[byte]string{'c': "batch", 'h': "threads", 'v': "billed", 'g': "gpu"}[node[0]]
		harness.WaitJob(t, neighbour.Sbatch(t, "exec sleep 3600", "-p", partition, "-w", node, "-c", cpus, "-t", "12:00:00"), "RUNNING")
	}

	trials := submitAll(t, r)
	if planned := uint64(len(trials)); planned < *scripts*3/4 {
		t.Fatalf("only %d of %d scripts were planned", planned, *scripts)
	}
	running := 0
	for _, tr := range trials {
		if tr.runs {
			running++
		}
	}
	busy := 0
	harness.Eventually(t, "a part of the sample has run on the busy cluster", func() bool {
		busy = completed(t, r, trials)
		return busy >= running/4
	})
	neighbour.Run(t, "scancel", "--user="+neighbour.Name)
	for done := busy; done < running; {
		before := done
		harness.Eventually(t, "more of the sample has run", func() bool {
			done = completed(t, r, trials)
			return done > before
		})
	}

	found, exact := records(t, r.User), 0
	for _, tr := range trials {
		judge(t, tr, found[tr.id])
		if tr.runs && !isUpperBound(tr.plan) {
			exact++
		}
	}
	if exact < running/3 {
		t.Errorf("only %d of the %d jobs that ran were priced exactly", exact, running)
	}
	t.Logf("%d scripts, %d planned, %d run (%d beside other jobs), %d of those priced exactly", *scripts, len(trials), running, busy, exact)
}

func submitAll(t *testing.T, r researcher) []trial {
	var trials []trial
	var mu sync.Mutex
	workers, lost := errgroup.WithContext(t.Context())
	workers.SetLimit(2)
	for seed := *firstSeed; seed < *firstSeed+*scripts && lost.Err() == nil; seed++ {
		workers.Go(func() error {
			tr := trial{sample: generate(seed), seed: seed}
			// Heterogeneous jobs start only by backfill, and would hold up the rest.
			tr.runs = seed%*runEvery == 0 && !tr.het
			planned, err := submit(t, r, &tr)
			if planned {
				mu.Lock()
				defer mu.Unlock()
				trials = append(trials, tr)
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		t.Fatal(err)
	}
	return trials
}

// submit reports whether the job was planned. One that was must go through.
func submit(t *testing.T, r researcher, tr *trial) (bool, error) {
	extra := "#SBATCH -o /dev/null --hold\n"
	if tr.runs {
		extra = "#SBATCH -o /dev/null\n"
	}
	o := tr.overrides
	var err error
	tr.plan, err = r.SubmitJob(t.Context(), &pb.SubmitJobRequest{
		Script: strings.Replace(tr.script, "\n", "\n"+extra, 1) + "true\n",
		Time:   o["time"], Nodes: o["nodes"], Cpus: o["cpus-per-task"], Memory: o["mem"], Gpus: o["gpus"], Array: o["array"], Partition: o["partition"],
	})
	if err != nil {
		if code := status.Code(err); code != codes.FailedPrecondition && code != codes.InvalidArgument {
			return false, fmt.Errorf("%v\nplanning failed without a reason: %w", tr, err)
		}
		return false, nil
	}
	done, err := r.tryConfirm(t, tr.plan)
	if err != nil || done.GetNewPlan() != nil {
		t.Errorf("%v\nno plugin changed the job, yet the confirm says: %v %s", tr, err, done.GetSummary())
		return false, nil
	}
	tr.id = done.GetJobId()
	return true, nil
}

// completed counts the jobs of the sample that have ended.
func completed(t *testing.T, r researcher, trials []trial) (n int) {
	active := harness.Run(t, "squeue", "--noheader", "--user="+r.Name, "--format=%F")
	for _, tr := range trials {
		if tr.runs && !strings.Contains("\n"+active+"\n", "\n"+tr.id+"\n") {
			n++
		}
	}
	return n
}

func judge(t *testing.T, tr trial, found []record) {
	request := tr.plan.GetRequest()
	parts := request.GetComponents()
	if len(parts) == 0 {
		parts = []*pb.JobRequest{request}
	}
	if want := len(parts) * int(request.GetArrayTasks()); len(found) != want {
		t.Errorf("%v\nSlurm has %d jobs and the plan %d", tr, len(found), want)
		return
	}
	if tr.plain && isUpperBound(tr.plan) {
		t.Errorf("%v\nthe plan gives only an upper bound: %v", tr, request)
	}
	exact := tr.runs && !isUpperBound(tr.plan) && !slices.ContainsFunc(found, func(job record) bool { return job.short })
	var billed, hours float64
	for _, job := range found {
		planned := sizeOf(parts[job.component])
		if want := map[bool]string{true: "COMPLETED", false: "PENDING"}[tr.runs]; job.state != want {
			t.Errorf("%v\njob %s is %s", tr, job.id, job.state)
		}
		if !tr.runs {
			// Until a job starts, its memory is only a guess: a default that may not apply.
			job.Nodes, job.MemoryMB = job.maxNodes, 0
		}
		if !job.within(planned) || job.Nodes == 0 || job.Minutes != planned.Minutes || exact && job.size != planned {
			t.Errorf("%v\nSlurm has %+v and the plan %+v (exact: %t)", tr, job.size, planned, exact)
		}
		hours += float64(job.Minutes) / 60
		billed += float64(job.billing*job.Minutes) / 60
	}
	// Slurm rounds a job's billing down to a whole number, and a plan shows cents.
	if cost := tr.plan.GetCost(); billed > cost+0.01 || exact && math.Abs(cost-billed) >= hours+0.01 {
		t.Errorf("%v\nSlurm bills up to %.2f and the plan says %.2f (exact: %t)", tr, billed, cost, exact)
	}
}
