package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-hpc/sluice/tests/harness"
)

type queue struct {
	*testing.T
	d *harness.Daemon
	u *harness.User
}

// running starts a job that stays.
func (q queue) running(options ...string) string {
	id := q.u.Sbatch(q, "sleep 600", options...)
	harness.WaitJob(q, id, "RUNNING")
	return id
}

func (q queue) submit(options ...string) string { return q.u.Sbatch(q, "sleep 600", options...) }

// waits checks the explanation of a job once the scheduler has looked at it.
func (q queue) waits(id, outlook, cause string, words ...string) {
	q.Helper()
	harness.Eventually(q, "a reason for job "+id, func() bool {
		reason, _, _ := strings.Cut(harness.JobField(q, id, "Reason"), "\n")
		return reason != "None"
	})
	res := explain(q.T, q.d, q.u, id)
	if expect(q.T, res, cause, words...); res.GetOutlook() != outlook {
		q.Errorf("the outlook is %q, want %s: %v", res.GetOutlook(), outlook, res)
	}
}

// limit sets a limit on the user's association, and waits until the controller has it.
func (q queue) limit(setting, shown string) {
	harness.Sacctmgr(q, "modify", "user", q.u.Name, "set", setting)
	q.known("users="+q.u.Name, "flags=assoc", shown)
}

// qos makes a QOS with a limit, and gives the option that asks for it.
func (q queue) qos(setting string) string {
	name := "q" + q.u.Name
	harness.Sacctmgr(q, "add", "qos", name, setting)
	harness.Sacctmgr(q, "modify", "user", q.u.Name, "set", "qos+="+name)
	q.known("qos="+name, "flags=qos", name)
	return "--qos=" + name
}

func (q queue) known(which, flags, shown string) {
	harness.Eventually(q, shown, func() bool {
		return strings.Contains(harness.Run(q, "scontrol", "show", "assoc_mgr", which, flags), shown)
	})
}

func TestWaitingOnOwnJobsAndLimits(t *testing.T) {
	t.Parallel()
	d := harness.StartDaemon(t, config)
	cases := map[string]func(q queue){
		"held by its owner": func(q queue) { q.waits(q.submit("--hold"), "never", "held-by-user") },
		"held by an administrator": func(q queue) {
			id := q.submit("--begin=now+1hour")
			harness.Run(q, "scontrol", "hold", id)
			q.waits(id, "never", "held-by-admin")
		},
		"begin time": func(q queue) { q.waits(q.submit("--begin=now+1hour"), "waiting", "begin-time", "expected_start") },
		"memory for each GPU, not each CPU": func(q queue) {
			q.waits(q.submit("--begin=now+1hour", "-p", "gpu", "-G2", "-c16", "--mem-per-gpu=20G"), "waiting", "begin-time")
		},
		"dependency": func(q queue) {
			first := q.running()
			q.waits(q.submit("--dependency=afterok:"+first), "waiting", "dependency", "job "+first+" is RUNNING")
		},
		"failed dependency": func(q queue) {
			first := ended(q.T, q.u, "false")
			second := q.submit("--dependency=afterok:" + first)
			q.waits(second, "never", "dependency-failed", "afterok:"+first)
			q.waits(q.submit("--dependency=afterany:"+second), "never", "dependency-blocked", "job "+second)
		},
		"array throttle": func(q queue) {
			id := q.submit("--array=1-5%1")
			harness.WaitJob(q, id+"_1", "RUNNING")
			harness.Eventually(q, "the throttle", func() bool { return strings.Contains(harness.JobField(q, id, "Reason"), "JobArrayTaskLimit") })
			q.waits(id, "limited", "array-throttle", `held_by: "`+id+`_1"`)
		},
		"partition time": func(q queue) {
			q.waits(q.submit("--time=3-0"), "never", "partition-time-limit", `value: "2-00:00:00"`, "--partition=long")
		},
		"a limit behind another reason": func(q queue) {
			q.waits(q.submit("--time=3-0", "--begin=now+1hour"), "never", "partition-time-limit", `"begin-time"`)
		},
		"QOS wall time": func(q queue) {
			q.waits(q.submit(q.qos("MaxWall=30"), "--time=60"), "never", "qos-limit", `name: "MaxWall"`, "--time=00:30:00")
		},
		"QOS CPUs of a job": func(q queue) {
			q.waits(q.submit(q.qos("MaxTRES=cpu=1"), "-c", "2"), "never", "qos-limit", `name: "MaxTRESPerJob"`, `requested: "cpu=2"`)
		},
		"QOS jobs of a user": func(q queue) {
			qos := q.qos("MaxJobsPerUser=1")
			first := q.running(qos)
			q.waits(q.submit(qos), "limited", "qos-limit", `name: "MaxJobsPerUser"`, `used: "1"`, `held_by: "`+first+`"`)
		},
		"QOS GPUs of a user": func(q queue) {
			qos := q.qos("MaxTRESPerUser=gres/gpu=1")
			first := q.running(qos, "-p", "gpu", "--gres=gpu:1")
			q.waits(q.submit(qos, "-p", "gpu", "--gres=gpu:1"), "limited", "qos-limit", `used: "gres/gpu=1"`, `held_by: "`+first+`"`)
		},
		"association jobs": func(q queue) {
			q.limit("MaxJobs=1", "MaxJobs=1(")
			first := q.running()
			q.waits(q.submit(), "limited", "association-limit", `name: "MaxJobs"`, `held_by: "`+first+`"`)
		},
		// Slurm gives both of these jobs the same reason, AssocGrpCpuLimit.
		"association CPUs": func(q queue) {
			q.limit("GrpTRES=cpu=3", "GrpTRES=cpu=3(")
			first := q.running("-c", "2")
			q.waits(q.submit("-c", "2"), "limited", "association-limit", `value: "cpu=3"`, `used: "cpu=2"`, `held_by: "`+first+`"`)
			q.waits(q.submit("-c", "4"), "never", "association-limit", "alone asks for cpu=4")
		},
	}
	users := harness.NewUsers(t, len(cases), harness.Account{})
	for name, test := range cases {
		q := queue{d: d, u: users[0]}
		users = users[1:]
		t.Run(name, func(t *testing.T) {
			q.T = t
			t.Cleanup(func() { q.u.Run(t, "scancel", "--user="+q.u.Name) })
			test(q)
		})
	}
}

// These change the cluster for everyone, so they run alone.
func TestWaitingOnTheCluster(t *testing.T) {
	d, u := harness.StartDaemon(t, config), harness.NewUser(t)
	run := func(name, change, undo string, test func(q queue)) {
		t.Run(name, func(t *testing.T) {
			if change != "" {
				harness.Run(t, "scontrol", strings.Fields(change)...)
				defer harness.Run(t, "scontrol", strings.Fields(undo)...)
			}
			defer u.Run(t, "scancel", "--user="+u.Name)
			test(queue{t, d, u})
		})
	}
	run("partition down", "update partition=long state=down", "update partition=long state=up", func(q queue) {
		q.waits(q.submit("-p", "long"), "waiting", "partition-down")
	})
	run("partition nodes", "update partition=long MaxNodes=1", "update partition=long MaxNodes=unlimited", func(q queue) {
		q.waits(q.submit("-p", "long", "-N", "2"), "never", "partition-node-limit", "MaxNodes=1")
	})
	run("a partition that shrank", "", "", func(q queue) {
		id := q.submit("-p", "long", "-N", "2", "--begin=now+1hour")
		harness.Run(q, "scontrol", "update", "partition=long", "nodes=cpu1")
		defer harness.Run(q, "scontrol", "update", "partition=long", "nodes=cpu[1-2]")
		q.waits(id, "never", "no-node-fits", "has 1 node")
	})
	run("drained node", "update node=cpu2 state=drain reason=bad-DIMM", "update node=cpu2 state=resume", func(q queue) {
		q.waits(q.submit("-N", "2"), "waiting", "nodes-unavailable", "drained: cpu2", `untrusted: "bad-DIMM"`)
	})
	start := time.Now().Add(2 * time.Hour).Format("2006-01-02T15:04:05")
	run("maintenance", fmt.Sprintf("create reservation=upgrade starttime=%s duration=60 nodes=ALL users=root flags=maint", start), "delete reservation=upgrade", func(q queue) {
		q.waits(q.submit("--time=5:00:00"), "waiting", "maintenance", "Reservation upgrade", "--time=01:50:00")
	})
	run("a full node", "", "", func(q queue) {
		q.running("-p", "gpu", "-c", "30")
		first, second := q.submit("-p", "gpu", "-c", "8"), q.submit("-p", "gpu", "-c", "8")
		harness.Eventually(q, "the scheduler", func() bool { return harness.JobField(q, second, "Reason") == "Priority" })
		q.waits(first, "waiting", "resources", "2 of the 32 CPUs")
		q.waits(second, "waiting", "priority", "1 job running and 2 waiting")
	})
}
