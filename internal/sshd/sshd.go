// Package sshd is the ssh server of the minimal image.
package sshd

// Argument makes huddle the server.
const Argument = "minimal-sshd"

// KeysFolder has a file of authorized keys for a user, beside that user's own.
const KeysFolder = "/etc/ssh/authorized_keys.d"
