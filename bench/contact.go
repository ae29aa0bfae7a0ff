package main

func (b *bench) firstContact() {}
