package files

import (
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"testing"

	pb "github.com/sluice-hpc/sluice/proto/sluice/v1"
	"github.com/sluice-hpc/sluice/tests/harness"
)

const directives = "#SBATCH --time=7\n#SBATCH --mem=100M\n"

func upload(t *testing.T, s *harness.Session, args harness.Args) string {
	t.Helper()
	var up pb.UploadFilesResponse
	s.Call(t, "files_upload", args, &up)
	return up.GetUploadId()
}

func plan(t *testing.T, s *harness.Session, script string, uploads ...string) *pb.Plan {
	t.Helper()
	var p pb.Plan
	s.Call(t, "job_submit", harness.Args{"script": script, "uploads": uploads}, &p)
	return &p
}

func confirm(t *testing.T, s *harness.Session, p *pb.Plan) (jobID string) {
	t.Helper()
	var done pb.ConfirmPlanResponse
	s.Call(t, "plan_confirm", harness.Args{"confirm_token": p.GetConfirmToken(), "summary": p.GetSummary()}, &done)
	return done.GetJobId()
}

func wait(t *testing.T, s *harness.Session, id string) (state string) {
	t.Helper()
	var waited pb.WaitJobsResponse
	harness.Eventually(t, "job "+id+" to end", func() bool {
		s.Call(t, "job_wait", harness.Args{"job_id": id}, &waited)
		return waited.GetDone()
	})
	return waited.GetState()
}

func TestUploadSubmitWaitDownloadOverSSH(t *testing.T) {
	t.Parallel()
	const script = "#!/usr/bin/env python3\n" + directives + `import os
os.mkdir("out")
data = open("inputs/data/é b\nc", "rb").read()
open("out/reversed", "wb").write(data[::-1] + open("inputs/end.txt", "rb").read())
`
	for _, route := range []harness.Route{harness.Forwarded, harness.Relayed} {
		t.Run(string(route), func(t *testing.T) {
			t.Parallel()
			d, u := start(t, "")
			s, project := laptop(t, d, u, route)
			// With a pattern, one part could stand in for another.
			data := make([]byte, 2<<20)
			rand.Read(data)
			forward := string(data)
			slices.Reverse(data)
			backward := string(data)
			harness.Laptop().WriteFile(t, project+"/data/é b\nc", forward)

			p := plan(t, s, script, upload(t, s, harness.Args{"local_path": "./data"}), upload(t, s, harness.Args{"text": "end", "name": "end.txt"}))
			contains(t, p.String(), sum(forward), sum("end"), u.Home+"/sluice-work/jobs/")
			id := confirm(t, s, p)
			equal(t, "state", wait(t, s, id), "COMPLETED")
			equal(t, "the script's own time limit", harness.JobField(t, id, "TimeLimit"), "7:00")

			var down pb.DownloadResult
			s.Call(t, "files_download", harness.Args{"job_id": id}, &down)
			results := down.GetUntrusted().GetLocalPath()
			equal(t, "results", filesUnder(results), "out/reversed slurm-"+id+".out")
			equal(t, "checksum", sum(harness.ReadFile(t, results+"/out/reversed")), sum(backward+"end"))
		})
	}
}

func TestAWrappedScriptHasModulesAndSrun(t *testing.T) {
	t.Parallel()
	d, u := start(t, "")
	s := d.MCP(t, u, harness.Local)
	id := confirm(t, s, plan(t, s, "#!/bin/bash\n"+directives+"#SBATCH --job-name=kept\ntype -t module\nsrun cat inputs/input.txt\necho $SLURM_JOB_NAME\n",
		upload(t, s, harness.Args{"text": "hello\n"})))
	harness.WaitJob(t, id)
	contains(t, strings.Join(strings.Fields(d.CLI(u, "log", id).OK(t)), " "), "function", "hello", "kept")
}

func TestAnInputChangedAfterThePlanNeverReachesTheScript(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"rewritten": "chmod u+w files/x; printf evil >files/x",
		"removed":   "rm -f files/x",
		"with its record": "chmod u+w files/x; printf evil >files/x; " +
			"sed -i s/" + sum("good") + "/" + sum("evil") + "/ manifest",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, u := start(t, "")
			s := d.MCP(t, u, harness.Forwarded)
			up := upload(t, s, harness.Args{"text": "good", "name": "x"})
			p := plan(t, s, "#!/bin/sh\n"+directives+"touch ~/ran\n", up)
			u.Sh(t, "set -e; cd sluice-work/uploads/"+up+"; "+change)
			id := confirm(t, s, p)
			equal(t, "state", wait(t, s, id), "FAILED")
			contains(t, harness.Run(t, "scontrol", "show", "job", id), " ExitCode=66:0")
			if _, err := os.Stat(u.Home + "/ran"); err == nil {
				t.Error("the script ran")
			}
			var why pb.ExplainJobResponse
			s.Call(t, "job_explain", harness.Args{"job_id": id}, &why)
			if len(why.GetFindings()) == 0 || !strings.Contains(why.GetFindings()[0].String(), "upload") {
				t.Errorf("job_explain says %v", &why)
			}
		})
	}
}

func TestUploadsExpireButNotUnderAJob(t *testing.T) {
	t.Parallel()
	d, u := start(t, "")
	s := d.MCP(t, u, harness.Local)
	idle, needed := upload(t, s, harness.Args{"text": "1"}), upload(t, s, harness.Args{"text": "2"})
	p := plan(t, s, "#!/bin/sh\n"+directives+"until [ -e ~/go ]; do sleep 0.2; done; cat inputs/input.txt >result\n", needed)
	id := confirm(t, s, p)
	u.Sh(t, "touch -d '8 days ago' sluice-work/uploads/*/manifest")
	gone := func(upload string) func() bool {
		return func() bool { return u.Try("test", "-e", "sluice-work/uploads/"+upload).Code != 0 }
	}

	// The daemon sweeps when it starts, and an upload waits for a sweep of its own.
	d.Restart(t)
	harness.Eventually(t, "the idle upload to expire", gone(idle))
	d.CLI(u, "put", u.WriteFile(t, "fresh", "3")).OK(t)
	equal(t, "the job's upload is gone", gone(needed)(), false)

	u.WriteFile(t, "go", "")
	harness.WaitJob(t, id, "COMPLETED")
	d.Restart(t)
	harness.Eventually(t, "the used upload to expire", gone(needed))
	folder := p.GetUntrusted().GetWorkingDirectory()
	equal(t, "inputs and result", filesUnder(folder+"/inputs")+harness.ReadFile(t, folder+"/result"), "2")
}
