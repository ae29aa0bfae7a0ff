package config

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

// WebConsole is the part of serve that gives users a web page.
const WebConsole Part = "console"

// Console says how the web console is served.
type Console struct {
	// Listen is zero for nowhere. AppsListen is for users' interactive applications.
	Listen, AppsListen netip.AddrPort
	// URL and AppsURL are their origins as browsers see them, if they were given.
	URL, AppsURL string
	TLS          bool
	// Certificate and Key are absolute paths, or empty for a certificate of the head's own making.
	Certificate, Key string
	MostUpload       int64
	SignOn           SignOn
}

// SignOn says how a proxy vouches for users. It is off without a SecretFile.
type SignOn struct {
	SecretFile, UserHeader, GroupsHeader string
	// These groups give the roles.
	Guests, Members, Admins []string
}

const consolePort = "9874"

var (
	headerName = matching(`[A-Za-z][A-Za-z0-9-]{0,63}`, "is not the name of a header, such as X-Forwarded-User")
	proxyGroup = matching(`[^,\n]+`, "is not one group: list several as [physics, chemistry]")

	consoleShape = record(fields{
		"listen":       one(listenAddress(consolePort)),
		"apps_listen":  one(listenAddress("9875")),
		"url":          one(origin),
		"apps_url":     one(origin),
		"tls":          one(boolean),
		"certificate":  one(oneLine),
		"key":          one(oneLine),
		"upload_limit": one(memorySize),
		"sign_on": record(fields{
			"secret_file":   one(oneLine),
			"user_header":   one(headerName),
			"groups_header": one(headerName),
			"guests":        lines(proxyGroup),
			"members":       lines(proxyGroup),
			"admins":        lines(proxyGroup),
		}),
	})
)

// origin spells an address as a browser's Origin header does.
func origin(text string) (string, error) {
	text = strings.TrimSuffix(strings.ToLower(text), "/")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || text != u.Scheme+"://"+u.Host {
		return "", errors.New("is not an address with no path, such as https://hpc.example.org")
	}
	return strings.TrimSuffix(text, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}

func (l *loader) console(w view) {
	if len(w) > 0 && w.last() == nil {
		return // console: none
	}
	c := &l.cluster.Console
	said := func(key string) *value { return cmp.Or(l.get(w, key).last(), w.last()) }
	c.Listen, _ = netip.ParseAddrPort(l.text(w, "listen", "127.0.0.1:"+consolePort))
	if c.AppsListen, _ = netip.ParseAddrPort(l.text(w, "apps_listen", "")); !c.AppsListen.IsValid() {
		c.AppsListen = c.Listen
		if port := c.Listen.Port(); port != 0 {
			c.AppsListen = netip.AddrPortFrom(c.Listen.Addr(), port+1)
		}
	}
	c.URL, c.AppsURL = l.text(w, "url", ""), l.text(w, "apps_url", "")
	c.Certificate = l.pathOnHead(w, "certificate")
	c.Key = cmp.Or(l.pathOnHead(w, "key"), c.Certificate)
	c.TLS = c.Certificate != "" || !c.Listen.Addr().IsLoopback() || !c.AppsListen.Addr().IsLoopback()
	if l.text(w, "tls", "") != "" {
		c.TLS = l.flag(w, "tls")
	}
	c.MostUpload = int64(cmp.Or(l.number(w, "upload_limit"), 20<<10)) << 20

	on := l.get(w, "sign_on")
	c.SignOn = SignOn{SecretFile: l.pathOnHead(on, "secret_file"),
		UserHeader: cmp.Or(l.text(on, "user_header", ""), "X-Forwarded-User"), GroupsHeader: cmp.Or(l.text(on, "groups_header", ""), "X-Forwarded-Groups"),
		Guests: l.list(l.get(on, "guests")), Members: l.list(l.get(on, "members")), Admins: l.list(l.get(on, "admins"))}
	hasGroups := len(c.SignOn.Guests)+len(c.SignOn.Members)+len(c.SignOn.Admins) > 0

	switch {
	case hasGroups != (c.SignOn.SecretFile != ""):
		l.fail(said("sign_on"), "sign_on needs a secret_file, and groups under guests, members or admins")
	case c.Listen.IsValid() && l.text(w, "apps_listen", "usual") == "":
		l.fail(said("apps_listen"), "apps_listen needs an address; leave it out for the next port after listen")
	case l.text(w, "upload_limit", "usual") == "":
		l.fail(said("upload_limit"), "upload_limit needs a size, such as 1t")
	case c.Key != "" && c.Certificate == "":
		l.fail(said("key"), "the console's key needs a certificate")
	case c.Certificate != "" && !c.TLS:
		l.fail(said("tls"), "the console has a certificate, so tls cannot be false")
	case c.Listen.Port() != 0 && c.Listen.Port() == c.AppsListen.Port():
		l.fail(said("apps_listen"), "apps_listen needs another port than listen")
	case c.AppsURL != "" && c.AppsURL == c.URL:
		l.fail(said("apps_url"), "apps_url must differ from url, or users' applications could act as the console")
	case c.AppsURL != "" && !hasGroups && hostOf(c.AppsURL) != hostOf(c.URL):
		l.fail(said("apps_url"), "without sign_on, apps_url must be url with another port, since a sign-in holds for one host name")
	}
}

func hostOf(origin string) string {
	u, _ := url.Parse(origin) // the schema has checked it
	return u.Hostname()
}

// pathOnHead is for a file that is read when it is needed, and so is not kept with the configuration.
func (l *loader) pathOnHead(w view, key string) string {
	if said := l.get(w, key).last(); said != nil {
		return l.source.Path(said.file.beside(said.text))
	}
	return ""
}
