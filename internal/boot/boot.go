// Package boot is what the initrd and the head say to each other, and the node's end of that.
//
// A node connects from its own address and a privileged port. Its calls, which carry its
// secrets, are streams of a link over TLS, in which the head has the key that the [Line]
// names and the node one that it made for this boot. The image travels unencrypted, to
// those who have the token of its version, and is checked against hashes that came by TLS.
package boot

// The head's ports on the boot network, beside the standard ones.
const (
	HTTPPort  = 9870 // iPXE's script, the kernel and the initrd: nothing secret
	AdmitPort = 9871 // this protocol
	LogPort   = 9872 // syslog, by TCP and UDP
)

// Where the initrd leaves the node's own ssh key and the head's signature of it.
const (
	HostKeyPath    = "/etc/ssh/ssh_host_ed25519_key"
	HostPublicPath = HostKeyPath + ".pub"
	HostCertPath   = HostKeyPath + "-cert.pub"
)
