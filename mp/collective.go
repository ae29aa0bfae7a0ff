package mp

import (
	"context"
	"fmt"
)

// Barrier returns once every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	k := c.begin(ctx, header{call: barrierCall, tag: noRoot})
	k.agree()
	return k.end()
}

// Broadcast copies the root's data into that of every other rank.
func Broadcast[T Number](ctx context.Context, c *Comm, data []T, root int) error {
	k := c.begin(ctx, describe(broadcastCall, data, 0, root))
	if k.check(c.checkRank(root)); k.err == nil {
		k.broadcast(bytesOf(data), root)
	}
	return k.end()
}

// Reduce replaces the root's data with the combination of all ranks' data. The others' is left as it is.
func Reduce[T Number](ctx context.Context, c *Comm, data []T, op Op, root int) error {
	k := c.begin(ctx, describe(reduceCall, data, op, root))
	k.check(c.checkRank(root))
	if combine := k.combiner(); k.err == nil {
		k.reduce(bytesOf(data), combine, root)
	}
	return k.end()
}

// Allreduce replaces every rank's data with the combination of all ranks' data.
func Allreduce[T Number](ctx context.Context, c *Comm, data []T, op Op) error {
	k := c.begin(ctx, describe(allreduceCall, data, op, noRoot))
	k.allreduce(bytesOf(data), k.combiner())
	return k.end()
}

// Scan replaces each rank's data with the combination of its own and that of all lower ranks.
func Scan[T Number](ctx context.Context, c *Comm, data []T, op Op) error {
	k := c.begin(ctx, describe(scanCall, data, op, noRoot))
	k.scan(bytesOf(data), k.combiner())
	return k.end()
}

// Gather fills all, at the root, with the ranks' parts in order. Other ranks may pass nil for all.
func Gather[T Number](ctx context.Context, c *Comm, part, all []T, root int) error {
	k := c.begin(ctx, describe(gatherCall, part, 0, root))
	if k.checkRooted(len(part), len(all), root); k.err == nil {
		k.gather(bytesOf(part), bytesOf(all), root)
	}
	return k.end()
}

// Allgather fills all, on every rank, with the ranks' parts in order. part may lie within all.
func Allgather[T Number](ctx context.Context, c *Comm, part, all []T) error {
	k := c.begin(ctx, describe(allgatherCall, part, 0, noRoot))
	if k.checkRooted(len(part), len(all), c.rank); k.err == nil {
		k.allgather(bytesOf(part), bytesOf(all))
	}
	return k.end()
}

// Scatter cuts the root's all into equal parts, one for each rank in order. Other ranks may pass nil for all.
func Scatter[T Number](ctx context.Context, c *Comm, all, part []T, root int) error {
	k := c.begin(ctx, describe(scatterCall, part, 0, root))
	if k.checkRooted(len(part), len(all), root); k.err == nil {
		k.scatter(bytesOf(all), bytesOf(part), root)
	}
	return k.end()
}

// AllToAll cuts data into equal parts, one for each rank in order, and fills buf with the
// parts that the ranks have for the caller. The two must not overlap.
func AllToAll[T Number](ctx context.Context, c *Comm, data, buf []T) error {
	k := c.begin(ctx, describe(allToAllCall, data, 0, noRoot))
	if len(data)%c.Size() != 0 || len(buf) != len(data) {
		k.check(fmt.Errorf("mp: AllToAll needs two slices of one length that %d ranks can share, but has %d and %d", c.Size(), len(data), len(buf)))
	}
	if k.check(checkApart(bytesOf(data), bytesOf(buf))); k.err == nil {
		k.allToAll(bytesOf(data), bytesOf(buf))
	}
	return k.end()
}

func describe[T Number](call callKind, data []T, op Op, root int) header {
	return header{call: call, element: elementOf[T](), op: op, tag: int32(root), extra: uint64(len(data))}
}

func (k *call) combiner() combiner {
	combine, err := k.what.element.combiner(k.what.op)
	k.check(err)
	return combine
}

func (k *call) checkRooted(part, all, root int) {
	if k.check(k.checkRank(root)); k.rank == root && all != part*k.Size() {
		k.check(fmt.Errorf("mp: %v of %d elements for each of %d ranks needs %d in all, but has %d", k.what.call, part, k.Size(), part*k.Size(), all))
	}
}
