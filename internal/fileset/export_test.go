package fileset

// Settling lets tests stamp the files that they have just written.
var Settling = &settling
