package main

func (b *bench) standing() {}
