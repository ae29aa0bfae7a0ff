package main

func (b *bench) apply() {}
