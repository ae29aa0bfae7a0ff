package main

func (b *bench) bootMemory() {}
