package cluster_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
)

func Example() {
	// For real machines: cluster.Options{Nodes: []string{"n[01-64]"}}.
	nodes, err := cluster.Open(cluster.Options{Local: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer nodes.Close()

	results, err := nodes.Run(context.Background(), cluster.Command{Line: "echo rank $HUDDLE_RANK"})
	if err != nil {
		log.Print(err)
	}
	for _, result := range results {
		fmt.Printf("%s says %s", result.Node, result.Stdout)
	}
	// Output:
	// n1 says rank 0
	// n2 says rank 1
	// n3 says rank 2
}

func ExampleCluster_Run_failures() {
	nodes, err := cluster.Open(cluster.Options{Local: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer nodes.Close()

	results, err := nodes.Run(context.Background(), cluster.Command{
		Line:    "case $HUDDLE_NODE in n2) exit 255;; n3) sleep 60;; esac",
		Timeout: 2 * time.Second,
	})
	fmt.Println(err)
	for _, result := range results {
		fmt.Println(result.Node, result.State)
	}
	// Output:
	// n2: failed: exit 255 (and 1 more)
	// n1 ok
	// n2 failed
	// n3 timeout
}

func ExampleCluster_Run_streaming() {
	nodes, err := cluster.Open(cluster.Options{Local: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer nodes.Close()

	_, err = nodes.Run(context.Background(), cluster.Command{
		Line:   "tr a-z A-Z",
		Stdin:  strings.NewReader("to every node\n"),
		Fanout: 1,
		Output: func(string) (stdout, stderr io.Writer) { return os.Stdout, os.Stderr },
		Done:   func(result cluster.Result) { fmt.Println(result.Node, "is done") },
	})
	if err != nil {
		log.Print(err)
	}
	// Output:
	// TO EVERY NODE
	// n1 is done
	// TO EVERY NODE
	// n2 is done
}

func ExampleCluster_Put() {
	nodes, err := cluster.Open(cluster.Options{Local: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer nodes.Close()

	for range 2 {
		results, err := nodes.Put(context.Background(), cluster.Copy{Sources: []string{"/etc/passwd"}, Destination: "accounts"})
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(results[1].Copied.Written, "written,", results[1].Copied.Unchanged, "unchanged")
	}
	// Output:
	// 1 written, 0 unchanged
	// 0 written, 1 unchanged
}

func ExampleCluster_Get() {
	nodes, err := cluster.Open(cluster.Options{Local: 2, OneOff: true})
	if err != nil {
		log.Fatal(err)
	}
	defer nodes.Close()
	folder, err := os.MkdirTemp("", "")
	if err != nil {
		log.Print(err)
		return
	}
	defer os.RemoveAll(folder)

	if _, err := nodes.Get(context.Background(), cluster.Copy{Sources: []string{"/proc/sys/kernel/ostype"}, Destination: folder}); err != nil {
		log.Print(err)
	}
	text, _ := os.ReadFile(folder + "/n2/ostype")
	fmt.Printf("%s", text)
	// Output: Linux
}
