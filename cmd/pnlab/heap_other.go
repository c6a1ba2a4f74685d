//go:build !linux

package main

func hugePagesAfter([]byte) {}
