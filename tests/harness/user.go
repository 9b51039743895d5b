package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// accountFiles guards /etc/passwd and /etc/group, which are written directly: useradd is too slow for hundreds.
var accountFiles sync.Mutex

// User is a Unix account in the cluster.
type User struct {
	Name, Home string
	UID, GID   int
}

// Account describes users to make. Its zero value is an ordinary researcher in no group.
type Account struct {
	Name          string   // by default "u" and the uid
	UID           int      // by default the next free one above 61000
	Groups        []string // supplementary groups, made if they do not exist
	Shell         string   // by default /bin/bash
	SlurmAccount  string   // by default physics; any other must exist
	NoAssociation bool     // leaves the user unknown to Slurm's accounting
}

// Root is the cluster's superuser.
func Root() *User { return &User{Name: "root", Home: "/root"} }

// Laptop is the account that stands for a researcher's own machine. It can log in as any user,
// with `ssh USER@login1`, or `ssh USER@login1-relay` where sshd refuses forwarding.
func Laptop() *User { return &User{Name: "laptop", Home: "/home/laptop", UID: 59999, GID: 59999} }

// NewUser makes a user with a private home, a Slurm association and an SSH key.
// The user's jobs are cancelled when the test ends.
func NewUser(t T, groups ...string) *User {
	t.Helper()
	return NewUsers(t, 1, Account{Groups: groups})[0]
}

// NewUsers makes n users at the cost of one.
func NewUsers(t T, n int, account Account) []*User {
	t.Helper()
	users := addUnixAccounts(t, n, account)
	key := ReadFile(t, Laptop().Home+"/.ssh/id_ed25519.pub")
	var names []string
	for _, u := range users {
		must(t, os.MkdirAll(u.Home, 0o700)) // It exists if the repository is under a namesake's home.
		must(t, os.Chown(u.Home, u.UID, u.GID))
		u.WriteFile(t, ".ssh/authorized_keys", key)
		names = append(names, u.Name)
	}
	if !account.NoAssociation {
		associate(t, names, cmp.Or(account.SlurmAccount, "physics"))
	}
	t.Cleanup(func() {
		if jobs := Root().Try("squeue", "-ho", "%F", "-u", strings.Join(names, ",")).Stdout; jobs != "" {
			Root().Try("scancel", slices.Compact(strings.Fields(jobs))...) // Some may have ended meanwhile.
		}
	})
	return users
}

func addUnixAccounts(t T, n int, account Account) []*User {
	t.Helper()
	accountFiles.Lock()
	defer accountFiles.Unlock()
	passwd, groups := ReadFile(t, "/etc/passwd"), ReadFile(t, "/etc/group")
	users := make([]*User, n)
	for i := range users {
		uid := cmp.Or(account.UID, 61000+strings.Count(passwd, "\n"))
		name := cmp.Or(account.Name, "u"+strconv.Itoa(uid))
		users[i] = &User{Name: name, Home: "/home/" + name, UID: uid, GID: uid}
		passwd += fmt.Sprintf("%s:*:%d:%d::%s:%s\n", name, uid, uid, users[i].Home, cmp.Or(account.Shell, "/bin/bash"))
		groups = withMemberships(groups+fmt.Sprintf("%s:x:%d:\n", name, uid), name, account.Groups)
	}
	replace(t, "/etc/group", groups, 0o644)
	replace(t, "/etc/passwd", passwd, 0o644)
	return users
}

// withMemberships returns the text of /etc/group with name in exactly the wanted groups.
func withMemberships(file, name string, wanted []string) string {
	for _, group := range wanted {
		if !strings.Contains("\n"+file, "\n"+group+":") {
			file += fmt.Sprintf("%s:x:%d:\n", group, 30000+strings.Count(file, "\n"))
		}
	}
	var out strings.Builder
	for line := range strings.Lines(file) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		members := slices.DeleteFunc(strings.Split(fields[3], ","), func(m string) bool { return m == name || m == "" })
		if slices.Contains(wanted, fields[0]) {
			members = append(members, name)
		}
		fields[3] = strings.Join(members, ",")
		out.WriteString(strings.Join(fields, ":") + "\n")
	}
	return out.String()
}

// SetGroups replaces the user's supplementary groups.
func (u *User) SetGroups(t T, groups ...string) {
	t.Helper()
	accountFiles.Lock()
	defer accountFiles.Unlock()
	replace(t, "/etc/group", withMemberships(ReadFile(t, "/etc/group"), u.Name, groups), 0o644)
}

func (u *User) groupIDs() []uint32 {
	// An unknown uid has no groups, which is what the error means.
	names, _ := (&user.User{Username: u.Name, Gid: strconv.Itoa(u.GID)}).GroupIds()
	var ids []uint32
	for _, name := range names {
		if id, err := strconv.ParseUint(name, 10, 32); err == nil {
			ids = append(ids, uint32(id))
		}
	}
	return ids
}

// Command prepares a command to run as the user, in their home, with a plain environment.
func (u *User) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = u.Home
	cmd.Env = []string{systemPath, "HOME=" + u.Home, "USER=" + u.Name, "LOGNAME=" + u.Name, "LANG=C.UTF-8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true, // Away from the terminal of whoever runs the tests.
		Credential: &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID), Groups: u.groupIDs()},
	}
	return cmd
}

// Try runs a command as the user, and lets it fail.
func (u *User) Try(name string, args ...string) Result {
	return Capture(u.Command(name, args...))
}

// Run runs a command as the user, which must succeed, and returns its trimmed output.
func (u *User) Run(t T, name string, args ...string) string {
	t.Helper()
	var result Result
	// Slurm refuses to change a job for a moment while accounting takes it in.
	poll(func() bool {
		result = u.Try(name, args...)
		return name != "scontrol" || !strings.Contains(result.Stderr, "the DB index is being set")
	})
	return result.OK(t)
}

// Sh runs a script in a login shell, as the user would at a terminal, and returns its trimmed output.
func (u *User) Sh(t T, script string) string {
	t.Helper()
	return u.Run(t, "bash", "-lec", script)
}

// WriteFile writes a file that the user owns, making its folders, and returns its full path.
// A relative path is under the user's home.
func (u *User) WriteFile(t T, path, text string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(u.Home, path)
	}
	must(t, u.impersonate(func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(text), 0o644)
	}))
	return path
}
