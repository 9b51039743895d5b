package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/daemon/internal/cluster"
)

// needsTime is the least time that the job will take, or 0 if it takes what it is given.
func needsTime(job *cluster.Job) time.Duration { return cmp.Or(job.TimeMin, job.TimeLimit) }

func admits(p *cluster.Partition, job *cluster.Job) bool {
	allowed := func(name string, allow, deny []string) bool {
		return name == "" || (len(allow) == 0 || slices.Contains(allow, name)) && !slices.Contains(deny, name)
	}
	return allowed(job.Account, p.AllowAccounts, p.DenyAccounts) && allowed(job.QOS, p.AllowQOS, p.DenyQOS)
}

func (q *Queue) partitionLimits(job *cluster.Job, p *cluster.Partition) []obstacle {
	var found []obstacle
	scope := "partition " + named(p.Name)
	add := func(cause, name, value, asked, fix string) {
		o := blocked(Never, cause, fmt.Sprintf("The job asks for %s, and %s has %s=%s.", asked, scope, name, value), fix)
		o.Limit = &Limit{Name: name, Scope: scope, Value: value, Requested: asked}
		found = append(found, o)
	}
	if p.MaxTime > 0 && needsTime(job) > p.MaxTime && !q.qosHas(job.QOS, "PARTITIONTIMELIMIT") {
		add("partition-time-limit", "MaxTime", clock(p.MaxTime), clock(needsTime(job)),
			fmt.Sprintf("Submit it again with --time=%s or less%s.", clock(p.MaxTime), q.longerPartition(job, needsTime(job))))
		found[0].Suggested = "--time=" + clock(p.MaxTime)
	}
	if p.MaxNodes > 0 && job.Nodes > p.MaxNodes && !q.qosHas(job.QOS, "PARTITIONMAXNODES") {
		add("partition-node-limit", "MaxNodes", strconv.Itoa(p.MaxNodes), plural(job.Nodes, "node"), fmt.Sprintf("Submit it again with --nodes=%d or fewer.", p.MaxNodes))
	}
	if job.MaxNodes > 0 && job.MaxNodes < p.MinNodes && !q.qosHas(job.QOS, "PARTITIONMINNODES") {
		add("partition-node-limit", "MinNodes", strconv.Itoa(p.MinNodes), plural(job.Nodes, "node"), fmt.Sprintf("Submit it again with --nodes=%d or more, or to another partition.", p.MinNodes))
	}
	// Newer releases also admit the accounts below a listed one, so Slurm must agree.
	if !admits(p, job) && !slices.Contains([]string{"Priority", "Resources", "None"}, job.Reason) {
		found = append(found, blocked(Never, "partition-access", fmt.Sprintf("Partition %s does not admit account %s with QOS %s.", named(p.Name), named(job.Account), named(job.QOS)),
			"Submit it again to another partition, or with another account or QOS."))
	}
	if p.State == "DOWN" || p.State == "INACTIVE" {
		found = append(found, blocked(Waiting, "partition-down", fmt.Sprintf("Partition %s is %s, and starts no job until the site reopens it.", named(p.Name), p.State),
			"Wait for the site, or submit it to another partition."))
	}
	return found
}

func (q *Queue) qosHas(name, flag string) bool {
	if q.Limits == nil {
		return false
	}
	qos := q.Limits.FindQOS(name)
	return qos != nil && slices.Contains(qos.Flags, flag)
}

// need is the least that a job takes on each of its nodes.
type need struct {
	cpus    int
	memory  cluster.Bytes
	gpus    int64
	gpuType string
}

var gpuRequest = lazy(`gpu(?:[:=]([A-Za-z][\w.-]*|\d+[A-Za-z][\w.-]*))?(?:[:=](\d+))?`)

func needOf(job *cluster.Job) need {
	n := need{cpus: max(1, job.MinCPUsNode, job.CPUsPerTask)}
	n.memory = cmp.Or(job.MemPerNode, job.MemPerCPU*cluster.Bytes(n.cpus))
	if job.MemPerTRES != "" {
		// Newer releases print a GPU's memory in place of the job's.
		n.memory = min(n.memory, job.Requested.Memory()/cluster.Bytes(max(1, job.Requested.Nodes())))
	}
	if m := gpuRequest().FindStringSubmatch(job.TRESPerNode + "," + job.TRESPerTask); m != nil {
		count, _ := strconv.ParseInt(m[2], 10, 64) // none means one
		n.gpuType, n.gpus = m[1], max(1, count)
	} else if m := gpuRequest().FindStringSubmatch(job.TRESPerJob); m != nil {
		n.gpuType, n.gpus = m[1], 1
	}
	return n
}

func (n need) String() string {
	text := plural(n.cpus, "CPU")
	if n.memory > 0 {
		text += ", " + n.memory.String()
	}
	if n.gpus > 0 {
		text += ", " + plural(n.gpus, "GPU")
	}
	if n.gpuType != "" {
		text += " of type " + named(n.gpuType)
	}
	return text
}

// fitting picks the nodes that could hold a share of the job if they were empty.
func fitting(job *cluster.Job, nodes []cluster.Node) []cluster.Node {
	n := needOf(job)
	excluded, _ := cluster.ExpandHosts(job.ExcludedNodes) // Slurm has checked it
	return filter(nodes, func(node cluster.Node) bool {
		return node.CPUs >= n.cpus && node.Memory >= n.memory && node.GPUs(n.gpuType) >= n.gpus &&
			hasFeatures(&node, job.Features) && !slices.Contains(excluded, node.Name)
	})
}

// hasFeatures judges a&b and a|b. It lets anything harder pass, so as never to say never wrongly.
func hasFeatures(node *cluster.Node, constraint string) bool {
	if constraint == "" || strings.ContainsAny(constraint, "[(*") || strings.Contains(constraint, "|") && strings.ContainsAny(constraint, "&,") {
		return true
	}
	wanted := strings.FieldsFunc(constraint, func(r rune) bool { return r == '&' || r == ',' || r == '|' })
	had := filter(wanted, func(feature string) bool { return slices.Contains(node.Features, feature) })
	return len(had) == len(wanted) || len(had) > 0 && strings.Contains(constraint, "|")
}

// enough reports whether the nodes, all together, could run the job.
func enough(job *cluster.Job, nodes []cluster.Node) bool {
	required, _ := cluster.ExpandHosts(job.RequiredNodes)
	var cpus int
	var gpus int64
	for i := range nodes {
		cpus, gpus = cpus+nodes[i].CPUs, gpus+nodes[i].GPUs("")
	}
	present := len(filter(nodes, func(n cluster.Node) bool { return slices.Contains(required, n.Name) }))
	return len(nodes) >= max(1, job.Nodes) && cpus >= job.CPUs && gpus >= job.Requested.GPUs() && present >= min(len(required), max(1, job.Nodes))
}

func names(nodes []cluster.Node) string {
	var all []string
	for i := range nodes {
		all = append(all, nodes[i].Name)
	}
	return cmp.Or(hosts(cluster.FoldHosts(all)), plural(len(nodes), "node"))
}

func (q *Queue) nodes(job *cluster.Job, p *cluster.Partition) []obstacle {
	all := cluster.NodesOf(q.Nodes, p.Name)
	if len(all) == 0 {
		return nil // hidden by PrivateData
	}
	fit := fitting(job, all)
	if !enough(job, fit) {
		return []obstacle{blocked(Never, "no-node-fits",
			fmt.Sprintf("The job needs %s with at least %s each (%s in all); partition %s has %s, and %d of them suit it.",
				plural(max(1, job.Nodes), "node"), needOf(job), plural(job.CPUs, "CPU"), named(p.Name), plural(len(all), "node"), len(fit)),
			"Submit it again asking for less, with other --constraint, --nodelist or --exclude options, or to another partition.")}
	}
	if found := q.reservations(job, fit); len(found) > 0 {
		return found
	}
	up := filter(fit, func(n cluster.Node) bool { return n.Available() })
	if enough(job, up) {
		return nil
	}
	down := filter(fit, func(n cluster.Node) bool { return !n.Available() })
	o := blocked(Waiting, "nodes-unavailable", fmt.Sprintf("The job cannot run without nodes that are down or drained: %s (%d of the %d that suit it).", names(down), len(down), len(fit)),
		"It waits until the site returns them. To start sooner, submit it with fewer nodes, without --nodelist, or to another partition.")
	for _, node := range down[:min(len(down), 2)] {
		o.Evidence = append(o.Evidence, Evidence{Source: "slurm", Fact: fmt.Sprintf("node %s is out of service", named(node.Name)), Text: node.Reason})
	}
	return []obstacle{o}
}

// reservations finds the first reservation that leaves the job too few nodes for all its time.
func (q *Queue) reservations(job *cluster.Job, nodes []cluster.Node) []obstacle {
	byStart := slices.SortedFunc(slices.Values(q.Reservations), func(a, b cluster.Reservation) int { return a.Start.Compare(b.Start) })
	for _, r := range byStart {
		gap := r.Start.Sub(q.Now)
		if job.Reservation != "" {
			if r.Name == job.Reservation && gap > 0 {
				return []obstacle{blocked(Waiting, "reservation", fmt.Sprintf("The job's reservation, %s, begins at %s.", named(r.Name), moment(r.Start)), "Wait, or submit it again without --reservation.")}
			}
			continue
		}
		maintenance := slices.Contains(r.Flags, "MAINT")
		// A reservation of some cores lists its nodes too, so Slurm must agree that they are the obstacle.
		if r.End.Before(q.Now) || needsTime(job) <= gap || !maintenance && !strings.HasPrefix(job.Reason, "ReqNodeNotAvail") {
			continue
		}
		reserved, _ := cluster.ExpandHosts(r.NodeList)
		slices.Sort(reserved)
		nodes = filter(nodes, func(n cluster.Node) bool { _, in := slices.BinarySearch(reserved, n.Name); return !in })
		if enough(job, nodes) {
			continue
		}
		o := blocked(Waiting, "reservation", fmt.Sprintf("Reservation %s takes the job's nodes from %s to %s.", named(r.Name), moment(r.Start), moment(r.End)), "It starts after that.")
		if maintenance {
			o.Cause = "maintenance"
		}
		if spare := (gap - 5*time.Minute).Truncate(5 * time.Minute); spare > 0 {
			o.Summary += fmt.Sprintf(" Its %s would not end by then.", clock(needsTime(job)))
			o.Suggested = "--time=" + clock(spare)
			o.Fix = fmt.Sprintf("It starts after that. To run before, submit it now with %s or less.", o.Suggested)
		}
		return []obstacle{o}
	}
	return nil
}

// turn describes an ordinary wait for room.
func (q *Queue) turn(job *cluster.Job) obstacle {
	o := blocked(Waiting, "resources", "Nothing is wrong: the job waits for room on the nodes.", "Wait. A shorter --time or a smaller request fits into gaps sooner.")
	if job.Reason == "Priority" {
		o.Cause, o.Summary = "priority", "Nothing is wrong: jobs of higher priority are ahead of this one."
	}
	name, _, _ := strings.Cut(job.Partition, ",")
	if load, known := q.Load[name]; known {
		o.Evidence = append(o.Evidence, fact("partition %s has %s running and %d waiting; this one's priority is %d", named(name), plural(load.Running, "job"), load.Pending, job.Priority))
	}
	nodes := filter(fitting(job, cluster.NodesOf(q.Nodes, name)), func(n cluster.Node) bool { return n.Available() })
	if len(nodes) == 0 {
		return o
	}
	var total, free int
	var most need
	for i := range nodes {
		n := &nodes[i]
		total, free = total+n.CPUs, free+n.CPUs-n.AllocCPUs
		most.cpus, most.memory = max(most.cpus, n.CPUs-n.AllocCPUs), max(most.memory, n.Memory-n.AllocMemory)
		for _, g := range n.GRES {
			if g.Name == "gpu" {
				most.gpus = max(most.gpus, g.Count-g.Used)
			}
		}
	}
	wants := needOf(job)
	room := fmt.Sprintf("%d of the %d CPUs that suit it are free; no node has more than %s and %s free", free, total, plural(most.cpus, "CPU"), most.memory)
	if wants.gpus > 0 {
		room += ", or " + plural(most.gpus, "GPU")
	}
	o.Evidence = append(o.Evidence, fact("it needs %s on %s, each with at least %s", plural(job.CPUs, "CPU"), plural(max(1, job.Nodes), "node"), wants), fact("%s", room))
	return o
}
