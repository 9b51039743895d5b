package price

import (
	"testing"

	"github.com/sluice-hpc/sluice/daemon/internal/cluster"
)

// gpuJob is the record of a job of two CPUs and one GPU, with its memory as squeue shows it.
func gpuJob(figure, total int, perGPU string) []cluster.Job {
	return heldJob(func(j *cluster.Job) {
		j.Partition, j.TRESPerJob, j.CPUsPerTask, j.MemPerTRES = "gpu", "gres/gpu:1", 2, perGPU
		j.MemPerNode = cluster.Bytes(figure) * cluster.MiB
		j.Requested = cluster.TRES{"cpu": 2, "node": 1, "mem": int64(total) * int64(cluster.MiB)}
	})
}

func TestMemoryBesideMemoryForAGPU(t *testing.T) {
	site := changed(memoryByGPU)
	for _, c := range []struct {
		name, planned string
		record        []cluster.Job
		want          int
	}{
		{"cleared by the scheduler", "--mem-per-gpu=3000", gpuJob(0, 3000, "gres:gpu:3000"), 3000},
		{"a default that does not apply", "--mem-per-gpu=3000", gpuJob(500, 3000, "gres:gpu:3000"), 3000},
		{"raised to the whole node", "--mem-per-gpu=3000", gpuJob(0, 131072, "gres:gpu:3000"), 131072},
		{"raised to what the default would be", "--mem-per-gpu=100", gpuJob(500, 1000, "gres:gpu:100"), 1000},
		{"raised in sight", "--mem-per-gpu=3000", gpuJob(9000, 9000, "gres:gpu:3000"), 9000},
		{"raised out of sight", "--mem-per-gpu=3000", gpuJob(3000, 9000, "gres/gpu:3000"), 9000},
		{"the partition's default", "", gpuJob(7000, 1000, "gpu:7000"), 7000},
		{"the default, raised out of sight", "", gpuJob(7000, 20000, "gpu:7000"), 20000},
		{"for a node, beside the default", "--mem=100", gpuJob(100, 100, "gpu:7000"), 100},
		{"for a node, hidden by the default", "--mem=100", gpuJob(7000, 100, "gpu:7000"), 100},
		{"for a node, raised out of sight", "--mem=100", gpuJob(7000, 9000, "gpu:7000"), 9000},
		{"for a CPU, hidden by the default", "--mem-per-cpu=600", gpuJob(7000, 1200, "gpu:7000"), 1200},
		{"all, hidden by the default", "--mem=0", gpuJob(7000, 131072, "gpu:7000"), 131072},
	} {
		planned, err := quote(t, "-p gpu -G1 -c2 "+c.planned, site)
		if err != nil {
			t.Fatal(err)
		}
		if found, _, err := planned.Compare(c.record, site); err != nil || found.Total().MemoryMB != c.want {
			t.Errorf("%s: got %d MiB (%v), want %d", c.name, found.Total().MemoryMB, err, c.want)
		}
	}
}

func TestHiddenMemoryOfAJobWithNoPlan(t *testing.T) {
	site := changed(memoryByGPU)
	exclusive := func(jobs []cluster.Job) []cluster.Job { jobs[0].OverSubscribe = "NO"; return jobs }
	if q, err := Held(exclusive(gpuJob(7000, 4000, "gpu:7000")), site); err != nil || q.Total().MemoryMB != 64000 {
		t.Errorf("got %+v (%v), want 2000 MiB for each of 32 CPUs", q.Total(), err)
	}
	seen, err := Held(exclusive(gpuJob(4000, 4000, "")), site)
	if err != nil {
		t.Fatal(err)
	}
	if _, raised, err := seen.Compare(exclusive(gpuJob(7000, 4000, "gpu:7000")), site); err != nil || len(raised) > 0 {
		t.Errorf("memory that was seen before it was hidden: %q, %v", raised, err)
	}

	// Slurm counts --mem=0 by the first node, and the job can only run on a larger one.
	all := gpuJob(3000, 32000, "gres/gpu:3000")
	all[0].Partition = "mixed"
	if q, err := Held(all, site); err != nil || q.Total().MemoryMB != 131072 {
		t.Errorf("got %+v (%v), want all of a large node", q.Total(), err)
	}
}
