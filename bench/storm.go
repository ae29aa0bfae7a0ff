package main

func (b *bench) bootStorm() {}
