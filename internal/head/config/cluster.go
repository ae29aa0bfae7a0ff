// Package config reads cluster.yaml into a Cluster, in which every node has all its
// values, and edits the file with its comments kept. A Cluster never changes, so
// goroutines may share it.
package config

import (
	"io/fs"
	"net"
	"net/netip"
)

// A Cluster is a checked configuration.
type Cluster struct {
	Name, Domain string
	Head         Head
	Monitor      Monitoring
	Console      Console
	Networks     map[string]*Network
	Images       map[string]*Image
	Roles        []string
	// Users are in the order of their names, and UserGroups has each group's gid.
	Users      []User
	UserGroups map[string]int
	// Nodes are in the order of their node set.
	Nodes []*Node
	// Queues are in the order of their names. If there are any, Huddle runs Slurm.
	Queues []Queue
	Slurm  Slurm
	// Applications are in the order of their names.
	Applications []Application
	// Alarms are in the order of their names, and Notify is what they inherit.
	Alarms []Rule
	Notify Notify
	// Source is all that it was read from.
	Source Source

	index *index
	base  *Cluster
	homes string
}

// The Head is the machine that runs serve.
type Head struct {
	Name string
	// Interface is the only one on which nodes are booted. It is empty if none is.
	Interface string
	// Address is the head's own on the boot network, with that network's length.
	Address netip.Prefix
	// Gateway makes the head route the boot network to the outside.
	Gateway bool
	// Homes is the folder that nodes mount from the head, or empty.
	Homes string
	// Off holds the parts of serve that the site does by itself.
	Off map[Part]bool
	// Resolvers answer for names outside the domain. The default is the head's own.
	Resolvers []netip.AddrPort
	// Deny holds the beginnings of MACs that discovery leaves alone.
	Deny []net.HardwareAddr
	// RootKeys are lines for root's authorized_keys on the nodes, beside the head's own.
	RootKeys []string
	// Accounts is "true" or "false" if the file says whether users get accounts on the head too.
	Accounts string
}

// A Part of serve can be switched off.
type Part string

// The parts.
const (
	DHCP Part = "dhcp"
	TFTP Part = "tftp"
	HTTP Part = "http"
	DNS  Part = "dns"
	Time Part = "time"
	Log  Part = "log"
	NFS  Part = "nfs"
)

// A Network is a range of addresses. The one that holds Head.Address is the boot network.
type Network struct {
	Name  string
	Range netip.Prefix
	// Gateway is a router on it, if any.
	Gateway netip.Addr
	MTU     int
}

// An Image says how to make one. Exactly one of Debian, From and Minimal is set.
type Image struct {
	Name string
	Arch string // amd64 or arm64
	// Debian is a release, such as bookworm.
	Debian string
	// From is a container image's reference or archive, or a folder.
	From string
	// Minimal is busybox and the agent.
	Minimal bool
	// Mirrors are apt sources. The default is the head's own.
	Mirrors []string
	// Kernel is a package. The default is the distribution's own for real machines.
	Kernel   string
	Packages []string
	// Run is a shell script that runs in the image at the end of a build.
	Run string
	// Slurm is set if one of its nodes takes part in Huddle's.
	Slurm bool
}

// A Node is one machine. Its slices and maps may be shared with other nodes.
type Node struct {
	// Cluster is the configuration that it is from. During a trial, that is not the same for all.
	Cluster    *Cluster
	Name, Role string
	// MAC is that of the card that it boots from. It is zero until the machine is known.
	MAC MAC
	// Address is on the boot network. A node that is not booted may have any, or none.
	Address netip.Addr
	// Image is empty for a node with a system of its own, which is only reached by ssh.
	Image string
	// Shared has the image read on demand instead of held in RAM.
	Shared bool
	// Overlay caps what the node may write to its root, as tmpfs takes it: "512m" or "50%".
	Overlay    string
	KernelArgs []string
	// Interfaces has every interface, in an order in which they can be made. One is Boot.
	Interfaces []Interface
	// Gateway is the default route, if any.
	Gateway  netip.Addr
	Mounts   []Mount
	Disks    []Disk
	Services []string
	Files    []File
	// Vars are for templates.
	Vars map[string]string
	BMC  BMC
	// Cores, as nproc counts them, MemoryMiB and GPUs are what it should have. Zero is unsaid.
	Cores, GPUs int
	MemoryMiB   int64
	// Check is what else huddle check expects of it.
	Check []Expectation

	said view
}

// A Kind is a sort of interface.
type Kind string

// The kinds.
const (
	Ethernet   Kind = "ethernet"
	Bond       Kind = "bond"
	VLAN       Kind = "vlan"
	InfiniBand Kind = "infiniband"
)

// An Interface is one of a node's.
type Interface struct {
	// Name is empty for a boot card that the file does not name.
	Name string
	Kind Kind
	// Boot marks the one that has Node.Address: the card with Node.MAC, or a bond of it.
	Boot bool
	// MAC, if set, picks the card in place of its name.
	MAC     MAC
	Network string
	Address netip.Prefix
	// Peer is the far end of a point-to-point link.
	Peer netip.Addr
	MTU  int
	// Members and Mode, such as 802.3ad, are a bond's.
	Members []string
	Mode    string
	// Parent and ID are a VLAN's. An empty Parent is the boot interface.
	Parent string
	ID     int
}

// A Mount is a line of fstab.
type Mount struct{ Path, Source, Type, Options string }

// A Disk is a device that is given over to scratch or swap.
type Disk struct {
	Device string
	// Path is where it is mounted, and empty for swap.
	Path string
	Type string // ext4, xfs or swap
}

// A File is given to a node.
type File struct {
	Path string
	Data []byte
	// Template says that Data is in the language of text/template.
	Template bool
	// Link, if set, makes it a symbolic link.
	Link         string
	Mode         fs.FileMode
	Owner, Group string
	// Secret keeps the content out of what is printed.
	Secret bool
	// Then is a shell command for a running node on which the file has changed.
	Then string
	// Origin names the file and line that asked for it.
	Origin string
}

// A BMC is how a node's power is controlled.
type BMC struct {
	Protocol string // redfish, ipmi, wol, or empty for none
	// Address is a host or address, and may have a port.
	Address, User string
	// PasswordFile is an absolute path.
	PasswordFile string
	// System picks one of several that a Redfish service has.
	System string
}
