package main

func (b *bench) stacks() {}
