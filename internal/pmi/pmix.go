package pmi

import (
	"strconv"
	"strings"
)

// PMIx's commands. Those not named here are refused.
const (
	cmdJobInfo    = 0
	cmdAbort      = 1
	cmdCommit     = 2
	cmdFence      = 3
	cmdGet        = 4
	cmdFinalize   = 5
	cmdRegister   = 13
	cmdDeregister = 14
	cmdControl    = 18
)

type status int32

const (
	success       status = 0
	noPermission  status = -23
	unreachable   status = -25
	badParameter  status = -27
	outOfResource status = -29
	notFound      status = -46
	notSupported  status = -47
)

const (
	everyRank   = 0xfffffffe
	localScope  = 1 // data for the ranks of the same node
	remoteScope = 2
)

func (c *pmixClient) writer() *writer { return &writer{fixed: c.fixed} }

func (c *pmixClient) status(s status) *writer { return c.writer().one().signed(int(s)) }

func (c *pmixClient) handle(tag uint32, r *reader) {
	switch r.one().bigEndian(1) {
	case cmdJobInfo:
		if r.bad {
			c.send(tag, c.status(badParameter))
			return
		}
		c.send(tag, c.jobInfo())
	case cmdAbort:
		code, message := r.one().signed(), r.one().text()
		c.launcher.Abort(c.rank, code, abortMessage(message))
		c.send(tag, c.status(success))
	case cmdCommit:
		c.send(tag, c.status(c.commit(r)))
	case cmdFence:
		c.enterFence(r, func(s status) { c.send(tag, c.status(s)) })
	case cmdGet:
		c.send(tag, c.get(r.one().text(), r.one().unsigned(4)))
	case cmdFinalize:
		c.reach(c.member, Finalized)
		c.send(tag, c.status(success))
	case cmdRegister: // there are no events: a failure ends the job
		c.send(tag, c.status(success))
	case cmdDeregister: // an answer would be taken for an error
	case cmdControl:
		c.send(tag, c.status(c.control(r)))
	default:
		c.send(tag, c.status(notSupported))
	}
}

// jobInfo describes the job and this node's ranks. It does not grow with the job.
func (c *pmixClient) jobInfo() *writer {
	w := c.writer().one().text(c.job.Name)
	for _, key := range []string{"pmix.job.size", "pmix.max.size", "pmix.univ.size"} {
		w.number(key, len(c.job.Ranks))
	}
	w.number("pmix.num.nodes", len(c.job.Nodes))
	w.number("pmix.job.napps", c.job.Ranks[len(c.job.Ranks)-1].Program+1)
	w.number("pmix.appnum", c.job.Ranks[c.rank].Program)
	w.number("pmix.local.size", len(c.ranks))
	w.key("pmix.lldr", typeRank).rank(c.ranks[0])
	w.key("pmix.tmpdir", typeString).text(c.files.folder)
	w.key("pmix.nsdir", typeString).text(c.files.folder)
	w.key("pmix.tdir.rmclean", typeBool).raw([]byte{1}) // or the first rank to end removes them
	peers := make([]string, len(c.ranks))
	for index, rank := range c.ranks {
		peers[index] = strconv.Itoa(rank)
		about := c.writer().one().rank(rank)
		about.key("pmix.lrank", typeUint16).unsigned(uint64(index), 2)
		about.key("pmix.nrank", typeUint16).unsigned(uint64(index), 2)
		about.number("pmix.nodeid", c.node).number("pmix.appnum", c.job.Ranks[rank].Program)
		w.key("pmix.pblob", typeBlob).blob(about.data)
	}
	return w.key("pmix.lpeers", typeString).text(strings.Join(peers, ","))
}

// committedKey names a rank's data in the store. No PMI-1 key holds a newline.
func committedKey(rank, scope int) string {
	return strconv.Itoa(rank) + "\n" + strconv.Itoa(scope)
}

// commit keeps a rank's keys and values unread. Up to PMIx 6.1 a commit repeats the earlier
// ones, and later it has only what changed. Of two values for a key, a client takes the last.
func (c *pmixClient) commit(r *reader) status {
	for len(r.data) > 0 {
		scope := r.one().bigEndian(1)
		r.one().take(1) // the kind of buffer
		data, save := string(r.blob()), c.keep
		if scope == remoteScope {
			save = c.publish
		} else if scope != localScope {
			return badParameter
		}
		if r.bad {
			return badParameter
		}
		if earlier := c.committed[scope]; !strings.HasPrefix(data, earlier) {
			data = earlier + data
		}
		if save(committedKey(c.rank, int(scope)), data) != nil {
			return outOfResource
		}
		c.committed[scope] = data
	}
	return success
}

func (c *pmixClient) get(namespace string, wanted uint64) *writer {
	if namespace != c.job.Name || wanted >= uint64(len(c.job.Ranks)) {
		return c.status(notFound)
	}
	rank, scope := int(wanted), remoteScope
	if c.local[rank] != nil {
		scope = localScope
	}
	data, _ := c.lookUp(committedKey(rank, scope))
	node := c.job.Ranks[rank].Node
	about := c.writer().one().text(namespace).rank(rank).number("pmix.nodeid", node)
	about.key("pmix.hname", typeString).text(c.job.Nodes[node]).raw([]byte(data))
	return c.status(success).one().blob(about.data)
}

// enterFence serves fences of the whole job, and of the caller alone.
func (c *pmixClient) enterFence(r *reader, answer func(status)) {
	named, whole, foreign := map[uint64]bool{}, false, false
	r.each(func() {
		namespace, rank := r.text(), r.unsigned(4)
		whole = whole || rank == everyRank
		foreign = foreign || namespace != c.job.Name || rank != everyRank && rank >= uint64(len(c.job.Ranks))
		named[rank] = true
	})
	switch {
	case r.bad || foreign:
		answer(badParameter)
	case whole || len(named) == len(c.job.Ranks):
		c.fence(c.member, func(err error) {
			if err != nil {
				answer(unreachable)
			} else {
				answer(success)
			}
		})
	case len(named) == 1 && named[uint64(c.rank)]:
		answer(success)
	default:
		answer(notSupported)
	}
}

// control serves one part of PMIx_Job_control: naming what to remove after the job.
func (c *pmixClient) control(r *reader) status {
	result := success
	r.each(func() { r.text(); r.unsigned(4) })
	r.each(func() {
		key, _, kind := r.text(), r.unsigned(4), r.unsigned(2)
		switch {
		case kind == typeString && (key == "pmix.reg.cleanup" || key == "pmix.reg.cleanupdir"):
			for path := range strings.SplitSeq(r.text(), ",") {
				if !c.files.add(path) {
					result = outOfResource
				}
			}
		case kind == typeBool && key == "pmix.clnup.recurse":
			r.take(1)
		default:
			r.fail()
		}
	})
	if r.bad {
		return notSupported
	}
	return result
}
