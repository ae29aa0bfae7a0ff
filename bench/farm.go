package main

func (b *bench) farm() {}
