package sshconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// The ways to log in, as the protocol names them.
const (
	Kerberos    = "gssapi-with-mic"
	HostBased   = "hostbased"
	PublicKey   = "publickey"
	Interactive = "keyboard-interactive"
	Password    = "password"
)

// A Host is how to reach one destination, with defaults filled in and tokens
// expanded. Most fields bear the name of their option. Its slices are read-only.
type Host struct {
	Name string // as given
	// Args are the options that make the system's ssh see the same settings.
	Args []string
	// Unsupported names a setting that only the system's ssh can honour, if any.
	Unsupported string

	HostName, User             string
	Port                       int
	AddressFamily, BindAddress string
	ConnectTimeout             time.Duration
	ConnectionAttempts         int
	Jump                       *Host
	ProxyCommand               string
	HasControlPath             bool

	KeyExchanges, Ciphers, MACs []string

	HostKeyAlgorithms, CASignatureAlgorithms   []string
	HostKeyAlias, StrictHostKeyChecking        string
	UserKnownHostsFiles, GlobalKnownHostsFiles []string
	HashKnownHosts                             bool
	RequiredRSASize                            int

	Methods                         []string // those enabled, most preferred first
	Prompts                         int      // how often a secret may be asked for; zero in BatchMode
	IdentityFiles, CertificateFiles []string
	DefaultIdentities               bool // no IdentityFile was given
	IdentitiesOnly                  bool
	AgentSocket                     string // empty: no agent
	NamesAgent                      bool   // IdentityAgent is not the default
	PubkeyAcceptedAlgorithms        []string

	Env []string // NAME=VALUE, from SendEnv and SetEnv
}

var defaultIdentities = []string{
	"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ecdsa_sk", "~/.ssh/id_ed25519", "~/.ssh/id_ed25519_sk",
	"~/.ssh/id_mldsa44_ed25519", "~/.ssh/id_dsa",
}

func (r *resolution) host(settings []string) *Host {
	h := &Host{
		Name:        r.Host,
		Args:        r.args(settings),
		Unsupported: r.unsupported(),

		HostName:           r.hostName,
		User:               r.user(),
		Port:               r.port(),
		AddressFamily:      cmp.Or(r.word("addressfamily"), "any"),
		BindAddress:        r.word("bindaddress"),
		ConnectTimeout:     time.Duration(r.number("connecttimeout", 0)) * time.Second,
		ConnectionAttempts: r.number("connectionattempts", 1),
		HasControlPath:     r.enabled("controlpath"),

		KeyExchanges: r.values("kexalgorithms", keyExchanges.defaults...).values,
		Ciphers:      r.values("ciphers", ciphers.defaults...).values,
		MACs:         r.values("macs", macs.defaults...).values,

		HostKeyAlgorithms:     r.values("hostkeyalgorithms", keyAlgorithms.defaults...).values,
		CASignatureAlgorithms: r.values("casignaturealgorithms", signatureAlgorithms.defaults...).values,
		HostKeyAlias:          strings.ToLower(r.word("hostkeyalias")),
		StrictHostKeyChecking: strings.Replace(cmp.Or(r.word("stricthostkeychecking"), "ask"), "off", "no", 1),
		UserKnownHostsFiles:   r.paths(r.values("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")),
		GlobalKnownHostsFiles: r.paths(r.values("globalknownhostsfile", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")),
		HashKnownHosts:        r.enabled("hashknownhosts"),
		RequiredRSASize:       r.number("requiredrsasize", 1024),

		Methods:                  r.methods(),
		IdentityFiles:            r.paths(r.listed["identityfile"]...),
		CertificateFiles:         r.paths(r.listed["certificatefile"]...),
		DefaultIdentities:        r.listed["identityfile"] == nil,
		IdentitiesOnly:           r.enabled("identitiesonly"),
		AgentSocket:              r.agentSocket(),
		NamesAgent:               !slices.Contains([]string{"", "SSH_AUTH_SOCK", "$SSH_AUTH_SOCK", "${SSH_AUTH_SOCK}"}, r.word("identityagent")),
		PubkeyAcceptedAlgorithms: r.values("pubkeyacceptedalgorithms", keyAlgorithms.defaults...).values,

		Env: r.env(),
	}
	if h.DefaultIdentities {
		h.IdentityFiles = r.paths(directive{values: defaultIdentities})
	}
	if !r.enabled("batchmode") {
		h.Prompts = r.number("numberofpasswordprompts", 3)
	}
	if r.enabled("proxycommand") {
		command, err := expand(r.word("proxycommand"), r.token, nil)
		h.ProxyCommand, r.err = command, cmp.Or(r.err, at(r.first["proxycommand"].place, err))
	}
	return h
}

func (r *resolution) values(keyword string, defaults ...string) directive {
	if d, set := r.first[keyword]; set {
		return d
	}
	return directive{values: defaults}
}

func (r *resolution) paths(directives ...directive) []string {
	var paths []string
	for _, d := range directives {
		for _, path := range d.values {
			if !strings.EqualFold(path, "none") {
				path, err := expandPath(path, r.account, r.token)
				paths, r.err = append(paths, r.account.origin.Path(path)), cmp.Or(r.err, at(d.place, err))
			}
		}
	}
	return paths
}

func (r *resolution) agentSocket() string {
	switch socket := r.word("identityagent"); {
	case socket == "" || socket == "SSH_AUTH_SOCK":
		return r.account.origin.Getenv("SSH_AUTH_SOCK")
	case socket[0] == '$' && !strings.HasPrefix(socket, "${"):
		return r.account.origin.Getenv(socket[1:])
	}
	return cmp.Or(r.paths(r.first["identityagent"])...)
}

func (r *resolution) methods() []string {
	methods := []string{Kerberos, HostBased, PublicKey, Interactive, Password}
	if preferred := r.word("preferredauthentications"); preferred != "" {
		methods = strings.Split(preferred, ",")
	}
	enabled := map[string]bool{
		Kerberos:    r.enabled("gssapiauthentication"),
		HostBased:   r.enabled("hostbasedauthentication"),
		PublicKey:   r.word("pubkeyauthentication") != "no",
		Interactive: r.word("kbdinteractiveauthentication") != "no",
		Password:    r.word("passwordauthentication") != "no",
	}
	return slices.DeleteFunc(methods, func(method string) bool { return !enabled[method] })
}

func (r *resolution) env() []string {
	var env []string
	if len(r.sendEnv) > 0 {
		for _, variable := range r.account.origin.Environ() {
			if name, _, _ := strings.Cut(variable, "="); wildcard.MatchList(r.sendEnv, name) {
				env = append(env, variable)
			}
		}
	}
	return append(env, r.first["setenv"].values...)
}

func (r *resolution) args(settings []string) []string {
	var args []string
	if r.file != "" {
		args = append(args, "-F", r.file)
	}
	if r.User != "" {
		args = append(args, "-l", r.User)
	}
	if r.Port != 0 {
		args = append(args, "-p", strconv.Itoa(r.Port))
	}
	for _, setting := range sessionDefaults {
		// An ssh too old to know one of these would refuse it.
		if keyword, _, _ := strings.Cut(setting, "="); r.word(keyword) != "" {
			args = append(args, "-o", setting)
		}
	}
	for _, setting := range settings {
		args = append(args, "-o", setting)
	}
	return args
}

func (r *resolution) unsupported() string {
	describe := func(what, keyword string) string { return fmt.Sprintf("%s (%s)", what, r.first[keyword].place) }
	if what := r.word(unknownKeyword); what != "" {
		return describe(what, unknownKeyword)
	}
	for _, option := range beyondReach {
		keyword := strings.ToLower(option)
		if r.enabled(keyword) && !slices.Equal(r.first[keyword].values, []string{"default", "none"}) {
			return describe(option, keyword)
		}
	}
	// A login by key would leave the command without the tickets that it is promised.
	if r.enabled("gssapiauthentication") && r.enabled("gssapidelegatecredentials") {
		return describe("GSSAPIDelegateCredentials", "gssapidelegatecredentials")
	}
	for _, keyword := range []string{"kexalgorithms", "ciphers", "macs", "hostkeyalgorithms"} {
		if d, set := r.first[keyword]; set && len(d.values) == 0 {
			return describe("the choice of algorithms", keyword)
		}
	}
	// Whether these two are expanded depends on the version of ssh.
	for _, keyword := range []string{"user", "setenv"} {
		if text := strings.Join(r.first[keyword].values, " "); strings.Contains(text, "%") || strings.Contains(text, "${") {
			return describe("a token or variable", keyword)
		}
	}
	return ""
}
