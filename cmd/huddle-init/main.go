// Huddle-init is the first process of a node that boots from the head.
package main

func main() {}
