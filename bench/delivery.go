package main

func (b *bench) imageDelivery() {}
