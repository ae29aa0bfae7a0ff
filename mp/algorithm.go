package mp

import "crypto/subtle"

// The sizes, in bytes, at which collectives change their algorithm.
const (
	// Up to this much data rides on the opening exchange, laid over zeros from the other ranks.
	maxRider = 1 << 10
	// With this much for each rank, data is cut into blocks that go round a ring, so that no rank handles it all.
	minBlock = 16 << 10
)

// fold runs the pattern, and leaves the same combination of all ranks' data on each.
func (k *call) fold(data []byte, combine combiner) {
	if k.board != nil {
		k.foldAtBoard(data, combine)
		return
	}
	p := &k.pattern
	for _, rank := range p.followers {
		k.recv(data, rank, combine)
	}
	if p.leader != nobody {
		k.send(data, p.leader, combine)
		k.recv(data, p.leader, nil)
	}
	for _, rank := range p.partners {
		k.swap(data, rank, rank, combine)
	}
	for i := range p.followers {
		k.send(data, p.followers[len(p.followers)-1-i], nil) // the last may have followers of its own
	}
}

// agree returns once all ranks are in the same call.
func (k *call) agree() { k.fold(nil, nil) }

// agreeBeforeShift is agree for a call that goes on with a shift. For two ranks, that is the pattern.
func (k *call) agreeBeforeShift() {
	if k.Size() > 2 {
		k.agree()
	}
}

// ride returns so many bytes, which hold each rank's part at its offset.
func (k *call) ride(size int, part []byte, offset int) []byte {
	all := k.spare(0, size)
	clear(all)
	copy(all[offset:], part)
	k.fold(all, func(dst, src []byte) { subtle.XORBytes(dst, dst, src) })
	return all
}

// result copies, unless the call has failed.
func (k *call) result(dst, src []byte) {
	if k.err == nil {
		copy(dst, src)
	}
}

// around returns the rank so many places on, in a ring.
func (k *call) around(places int) int { return (k.rank + places + k.Size()) % k.Size() }

// block returns a rank's share of data, in whole units.
func (k *call) block(data []byte, unit, rank int) []byte {
	units := len(data) / unit
	return data[units*rank/k.Size()*unit : units*(rank+1)/k.Size()*unit]
}

// ring passes blocks on until each has been everywhere. A rank begins with the block so many places from its own.
func (k *call) ring(data []byte, unit, first int, combine combiner) {
	for step := range k.Size() - 1 {
		k.shift(k.block(data, unit, k.around(first-step)), k.around(1), k.block(data, unit, k.around(first-step-1)), k.around(-1), combine)
	}
}

func (k *call) inBlocks(data []byte) bool { return len(data) >= minBlock*k.Size() }

func (k *call) allreduce(data []byte, combine combiner) {
	if !k.inBlocks(data) || k.board != nil {
		k.fold(data, combine)
		return
	}
	k.agreeBeforeShift()
	k.ring(data, k.what.element.size(), -1, combine)
	k.ring(data, k.what.element.size(), 0, nil)
}

func (k *call) reduce(data []byte, combine combiner, root int) {
	if k.rank != root {
		data = append(k.spare(0, len(data))[:0], data...)
	}
	if !k.inBlocks(data) {
		k.fold(data, combine)
		return
	}
	unit := k.what.element.size()
	k.agreeBeforeShift()
	k.ring(data, unit, -1, combine)
	k.collect(k.block(data, unit, k.rank), data, unit, root)
}

// collect brings each rank's part to its block at the root, which has its own in place.
func (k *call) collect(part, all []byte, unit, root int) {
	if k.rank != root {
		k.send(part, root, nil)
		return
	}
	for places := 1; places < k.Size(); places++ {
		k.recv(k.block(all, unit, k.around(places)), k.around(places), nil)
	}
}

// deal is the reverse of collect.
func (k *call) deal(all, part []byte, root int) {
	if k.rank != root {
		k.recv(part, root, nil)
		return
	}
	for places := 1; places < k.Size(); places++ {
		k.send(k.block(all, 1, k.around(places)), k.around(places), nil)
	}
}

func (k *call) broadcast(data []byte, root int) {
	if len(data) <= maxRider {
		k.result(data, k.ride(len(data), k.atRoot(data, root), 0))
		return
	}
	k.agree()
	if k.Size() > 4 && k.inBlocks(data) {
		k.deal(data, k.block(data, 1, k.rank), root)
		k.ring(data, 1, 0, nil)
		return
	}
	distance := k.around(-root) // down a binomial tree
	for reach := 1; reach < k.Size(); reach *= 2 {
		if distance < reach && distance+reach < k.Size() {
			k.send(data, k.around(reach), nil)
		} else if distance >= reach && distance < 2*reach {
			k.recv(data, k.around(-reach), nil)
		}
	}
}

func (k *call) atRoot(data []byte, root int) []byte {
	if k.rank != root {
		return nil
	}
	return data
}

// scan doubles in each round how many ranks' data each holds.
func (k *call) scan(data []byte, combine combiner) {
	k.agree()
	for reach := 1; reach < k.Size(); reach *= 2 {
		switch to, from := k.rank+reach, k.rank-reach; {
		case to < k.Size() && from >= 0:
			k.swap(data, to, from, combine)
		case to < k.Size():
			k.send(data, to, combine)
		case from >= 0:
			k.recv(data, from, combine)
		}
	}
}

func (k *call) gather(part, all []byte, root int) {
	if size := len(part) * k.Size(); size <= maxRider {
		k.result(k.atRoot(all, root), k.ride(size, part, len(part)*k.rank))
		return
	}
	if k.agree(); k.rank == root {
		k.result(k.block(all, 1, root), part)
	}
	k.collect(part, all, 1, root)
}

func (k *call) allgather(part, all []byte) {
	// With short parts, the steps of a ring would cost more than the zeros.
	if len(all) <= maxRider || len(part) <= maxRider/16 {
		k.result(all, k.ride(len(all), part, len(part)*k.rank))
		return
	}
	k.agreeBeforeShift()
	k.result(k.block(all, 1, k.rank), part)
	k.ring(all, 1, 0, nil)
}

func (k *call) scatter(all, part []byte, root int) {
	if size := len(part) * k.Size(); size <= maxRider {
		k.result(part, k.block(k.ride(size, k.atRoot(all, root), 0), 1, k.rank))
		return
	}
	k.agree()
	if k.deal(all, part, root); k.rank == root {
		k.result(part, k.block(all, 1, root))
	}
}

func (k *call) allToAll(data, buf []byte) {
	if size := len(data) * k.Size(); size <= maxRider {
		all := k.ride(size, data, len(data)*k.rank)
		for rank := range k.Size() {
			k.result(k.block(buf, 1, rank), k.block(k.block(all, 1, rank), 1, k.rank))
		}
		return
	}
	k.agreeBeforeShift()
	for places := 1; places < k.Size(); places++ {
		to, from := k.around(places), k.around(-places)
		k.shift(k.block(data, 1, to), to, k.block(buf, 1, from), from, nil)
	}
	k.result(k.block(buf, 1, k.rank), k.block(data, 1, k.rank))
}
