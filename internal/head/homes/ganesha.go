package homes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// After a restart the server serves nothing new until its clients are back or the grace
// period is over, so that is kept short. PrivilegedPort keeps a node's users from claiming any uid.
const ganeshaConfig = `NFS_CORE_PARAM {
	Bind_addr = %s; Protocols = 4; Enable_UDP = false; Enable_NLM = false; Enable_RQUOTA = false;
	Clustered = false; RPC_Max_Connections = 10000; Dbus_Name_Prefix = "huddle";
}
NFS_KRB5 { Active_krb5 = false; }
NFSv4 { Lease_Lifetime = 30; Grace_Period = 35; Only_Numeric_Owners = true; RecoveryRoot = %s; }
EXPORT {
	Export_Id = 1; Path = %[3]s; Pseudo = %[3]s; FSAL { Name = VFS; }
	Access_Type = None; Squash = Root_Squash; SecType = sys; PrivilegedPort = true;
	Anonymous_uid = 65534; Anonymous_gid = 65534;
	Attr_Expiration_Time = 0; # the head's own users change these files too
	CLIENT { Access_Type = RW; Clients = %s; }
}
MDCACHE { Dir_Chunk = 0; }
`

func quoted(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

func runGanesha(ctx context.Context, p paths.Paths, c *config.Cluster, clients []string, log func(string)) error {
	ganesha := program("ganesha.nfsd")
	if ganesha == "" {
		packages := "nfs-kernel-server (nfs-utils on Rocky Linux), or nfs-ganesha and nfs-ganesha-vfs"
		if p.Exports == "" {
			packages = "nfs-ganesha and nfs-ganesha-vfs"
		}
		return errors.New("the nodes have no homes, since the head has no NFS server: install " + packages)
	}
	address := netip.AddrPortFrom(c.Head.Address.Addr(), 2049)
	if probe, err := net.Listen("tcp", address.String()); errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("another NFS server has %s: stop it (systemctl disable --now nfs-ganesha), or export %s with it and turn nfs off in cluster.yaml", address, c.Head.Homes)
	} else if err == nil {
		probe.Close()
	}
	folder := p.InState("nfs")
	file := filepath.Join(folder, "ganesha.conf")
	content := fmt.Appendf(nil, ganeshaConfig, address.Addr(), quoted(folder), quoted(c.Head.Homes), strings.Join(clients, ", "))
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(file, content, 0o600)); err != nil {
		return err
	}
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		cmd := exec.CommandContext(ctx, ganesha, "-F", "-N", "WARN", "-L", "STDOUT", "-f", file, "-p", filepath.Join(folder, "pid"))
		if err := attend(cmd, log); ctx.Err() == nil {
			log(fmt.Sprintf("nfs-ganesha stopped (%v), and starts again in %v", cmp.Or(err, errors.New("exit status 0")), pause))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// grave matches what ganesha logs of faults that matter here. It also complains of D-Bus and Kerberos.
var grave = regexp.MustCompile(`:(?:CONFIG :(?:CRIT|MAJ)|(?:FSAL|EXPORT) :(?:CRIT|MAJ)|[A-Z ]+ :FATAL) :(.*)`)

// attend runs the server, which does not outlive this process.
func attend(cmd *exec.Cmd, log func(string)) error {
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if found := grave.FindStringSubmatch(lines.Text()); found != nil {
			log("nfs-ganesha: " + found[1])
		}
	}
	return cmd.Wait()
}
