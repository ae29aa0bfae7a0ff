package cluster

import "context"

// DoAmong is Do on some of the cluster's nodes, each named once. Ranks and results
// follow that list. It is for Huddle's own commands.
func (c *Cluster) DoAmong(ctx context.Context, nodes []string, work Work) ([]Result, error) {
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	part := &Cluster{nodes: nodes, network: c.network, tree: c.tree, oneOff: c.oneOff, ctx: c.ctx}
	return part.Do(ctx, work)
}
