package cluster

import "context"

// DoOn is Do for some of the cluster's nodes, each named once; ranks count within
// those. It is for Huddle's own commands, and not for a OneOff cluster.
func (c *Cluster) DoOn(ctx context.Context, nodes []string, work Work) ([]Result, error) {
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	subset := &Cluster{nodes: nodes, tree: c.tree, ctx: c.ctx}
	return subset.Do(ctx, work)
}
