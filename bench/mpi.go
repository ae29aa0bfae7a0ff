package main

func (b *bench) mpiLaunch() {}
