package sshconfig

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A check turns a line into its values, in one spelling.
type check func(line) ([]string, error)

// unknownKeyword stands for any line that only the system's ssh understands.
const unknownKeyword = "?"

var checks = map[string]check{
	"addressfamily":                oneOf("any", "inet", "inet6"),
	"batchmode":                    oneOf("yes", "no"),
	"bindaddress":                  oneWord,
	"casignaturealgorithms":        algorithmList(signatureAlgorithms),
	"certificatefile":              oneWord,
	"ciphers":                      algorithmList(ciphers),
	"connectionattempts":           number(1, 1<<30),
	"connecttimeout":               duration,
	"controlpath":                  oneWord,
	"globalknownhostsfile":         wordList,
	"gssapiauthentication":         oneOf("yes", "no"),
	"gssapidelegatecredentials":    oneOf("yes", "no"),
	"hashknownhosts":               oneOf("yes", "no"),
	"hostbasedauthentication":      oneOf("yes", "no"),
	"hostkeyalgorithms":            algorithmList(keyAlgorithms),
	"hostkeyalias":                 oneWord,
	"hostname":                     oneWord,
	"identitiesonly":               oneOf("yes", "no"),
	"identityagent":                oneWord,
	"identityfile":                 oneWord,
	"kbdinteractiveauthentication": oneOf("yes", "no"),
	"kexalgorithms":                algorithmList(keyExchanges),
	"macs":                         algorithmList(macs),
	"numberofpasswordprompts":      number(0, 1<<30),
	"passwordauthentication":       oneOf("yes", "no"),
	"port":                         port,
	"preferredauthentications":     oneWord,
	"proxycommand":                 wholeLine,
	"proxyjump":                    jumpList,
	"pubkeyacceptedalgorithms":     algorithmList(keyAlgorithms),
	"pubkeyauthentication":         oneOf("yes", "no", "unbound", "host-bound"),
	"requiredrsasize":              number(0, 1<<30),
	"sendenv":                      wordList,
	"setenv":                       assignments,
	"stricthostkeychecking":        oneOf("yes", "no", "off", "ask", "accept-new"),
	"tag":                          oneWord,
	"user":                         oneWord,
	"userknownhostsfile":           wordList,

	// See beyondReach.
	"bindinterface":                    oneWord,
	"canonicalizehostname":             oneOf("yes", "no", "always"),
	"checkhostip":                      oneOf("yes", "no"),
	"gssapikeyexchange":                oneOf("yes", "no"),
	"knownhostscommand":                wholeLine,
	"nohostauthenticationforlocalhost": oneOf("yes", "no"),
	"pkcs11provider":                   oneWord,
	"proxyusefdpass":                   oneOf("yes", "no"),
	"rekeylimit":                       wordList,
	"revokedhostkeys":                  wordList,
	"verifyhostkeydns":                 oneOf("yes", "no", "ask"),

	// See sessionDefaults.
	"forkafterauthentication": oneOf("yes", "no"),
	"remotecommand":           wholeLine,
	"sessiontype":             oneOf("none", "subsystem", "default"),
	"stdinnull":               oneOf("yes", "no"),
}

// beyondReach are the options that need the system's ssh unless they are off.
var beyondReach = []string{
	"BindInterface", "CanonicalizeHostname", "CheckHostIP", "GSSAPIKeyExchange",
	"KnownHostsCommand", "NoHostAuthenticationForLocalhost", "PKCS11Provider",
	"ProxyUseFdpass", "RekeyLimit", "RevokedHostKeys", "VerifyHostKeyDNS",
}

// sessionDefaults undo the options that would keep ssh from running a command.
var sessionDefaults = []string{
	"forkafterauthentication=no", "remotecommand=none", "sessiontype=default", "stdinnull=no",
}

// harmless options bear neither on who is reached nor on whether that is safe:
// terminals, forwarding, logging, tuning, details of the features that the
// system's ssh takes over, and options that ssh itself has retired.
var harmless = strings.Fields(`
	addkeystoagent canonicaldomains canonicalizefallbacklocal canonicalizemaxdots
	canonicalizepermittedcnames channeltimeout clearallforwardings compression
	controlmaster controlpersist dynamicforward enableescapecommandline
	enablesshkeysign escapechar exitonforwardfailure fingerprinthash forwardagent
	forwardx11 forwardx11timeout forwardx11trusted gatewayports gssapiclientidentity
	gssapikexalgorithms gssapirenewalforcesrekey gssapiserveridentity gssapitrustdns
	hostbasedacceptedalgorithms hostbasedkeytypes ipqos kbdinteractivedevices keepalive
	localcommand localforward loglevel logverbose obscurekeystroketiming
	permitlocalcommand permitremoteopen protocolkeepalives remoteforward requesttty
	securitykeyprovider serveralivecountmax serveraliveinterval setuptimeout
	streamlocalbindmask streamlocalbindunlink syslogfacility tcpkeepalive tunnel
	tunneldevice updatehostkeys versionaddendum visualhostkey warnweakcrypto xauthlocation

	afstokenpassing cipher compressionlevel fallbacktorsh globalknownhostsfile2
	kerberosauthentication kerberostgtpassing protocol rhostsauthentication
	rhostsrsaauthentication rsaauthentication useblacklistedkeys useprivilegedport
	userknownhostsfile2 useroaming usersh`)

var aliases = map[string]string{
	"challengeresponseauthentication": "kbdinteractiveauthentication",
	"dsaauthentication":               "pubkeyauthentication",
	"identityfile2":                   "identityfile",
	"pubkeyacceptedkeytypes":          "pubkeyacceptedalgorithms",
	"rsaminsize":                      "requiredrsasize",
	"skeyauthentication":              "kbdinteractiveauthentication",
	"smartcarddevice":                 "pkcs11provider",
	"tisauthentication":               "kbdinteractiveauthentication",
}

func noneEmpty(words []string) error {
	if slices.Contains(words, "") {
		return errors.New("a value is empty")
	}
	return nil
}

func wordList(l line) ([]string, error) { return l.words, noneEmpty(l.words) }

func wholeLine(l line) ([]string, error) { return []string{strings.TrimLeft(l.text, blanks+"=")}, nil }

func oneWord(l line) ([]string, error) {
	if len(l.words) > 1 {
		return nil, fmt.Errorf("takes one value, but %q follows it", l.words[1])
	}
	return wordList(l)
}

// converted makes a check for an option of one word.
func converted(convert func(word string) ([]string, error)) check {
	return func(l line) ([]string, error) {
		if _, err := oneWord(l); err != nil {
			return nil, err
		}
		return convert(l.words[0])
	}
}

func oneOf(choices ...string) check {
	return converted(func(word string) ([]string, error) {
		choice := strings.ToLower(word)
		switch choice {
		case "true":
			choice = "yes"
		case "false":
			choice = "no"
		}
		if !slices.Contains(choices, choice) {
			return nil, fmt.Errorf("%q is not one of %s", word, strings.Join(choices, ", "))
		}
		return []string{choice}, nil
	})
}

func number(least, most int) check {
	return converted(func(word string) ([]string, error) {
		if n, err := strconv.Atoi(word); err != nil || n < least || n > most {
			return nil, fmt.Errorf("%q is not a number from %d to %d", word, least, most)
		}
		return []string{word}, nil
	})
}

var port = converted(func(word string) ([]string, error) {
	n, err := parsePort(word)
	return []string{strconv.Itoa(n)}, err
})

// duration gives the seconds in a time such as 90 or 1m30s.
var duration = converted(func(word string) ([]string, error) {
	if word == "none" {
		return nil, nil
	}
	units := map[string]int{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
	seconds := 0
	for rest := strings.ToLower(word); rest != ""; {
		after := strings.TrimLeft(rest, "0123456789")
		n, err := strconv.ParseInt(rest[:len(rest)-len(after)], 10, 32)
		unit := after[:min(1, len(after))]
		if err != nil || units[unit] == 0 || int64(seconds)+n*int64(units[unit]) > math.MaxInt32 {
			return nil, fmt.Errorf("%q is not a time such as 10 or 1m30s", word)
		}
		seconds, rest = seconds+int(n)*units[unit], after[len(unit):]
	}
	return []string{strconv.Itoa(seconds)}, nil
})

// assignments keeps the first value given for each name.
func assignments(l line) ([]string, error) {
	var kept []string
	for _, word := range l.words {
		name, _, ok := strings.Cut(word, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not NAME=VALUE", word)
		}
		if !slices.ContainsFunc(kept, func(earlier string) bool { return strings.HasPrefix(earlier, name+"=") }) {
			kept = append(kept, word)
		}
	}
	return kept, nil
}
