package pmi

import "fmt"

// nodeNumbers gives each rank's node as MPICH counts them: in order of appearance.
func nodeNumbers(ranks []Rank) []int {
	numbers, seen := make([]int, len(ranks)), map[int]int{}
	for rank, place := range ranks {
		if _, ok := seen[place.Node]; !ok {
			seen[place.Node] = len(seen)
		}
		numbers[rank] = seen[place.Node]
	}
	return numbers
}

// processMapping writes PMI_process_mapping. Its block (first,count,size) puts size
// ranks on each of count nodes, and the blocks repeat until the ranks run out.
func processMapping(ranks []Rank) string {
	nodes := nodeNumbers(ranks)
	nodes = nodes[:period(nodes)]
	text := []byte("(vector")
	for len(nodes) > 0 {
		first, count, size := nodes[0], 0, run(nodes)
		for len(nodes) > 0 && nodes[0] == first+count && run(nodes) == size {
			nodes, count = nodes[size:], count+1
		}
		text = fmt.Appendf(text, ",(%d,%d,%d)", first, count, size)
	}
	return string(text) + ")"
}

// run counts the equal numbers at the start.
func run(numbers []int) int {
	n := 1
	for n < len(numbers) && numbers[n] == numbers[0] {
		n++
	}
	return n
}

// period returns the length of the shortest start that gives all the numbers when it
// is repeated, by way of the longest start that is also an end.
func period(numbers []int) int {
	border := make([]int, len(numbers))
	for i := 1; i < len(numbers); i++ {
		n := border[i-1]
		for n > 0 && numbers[i] != numbers[n] {
			n = border[n-1]
		}
		if numbers[i] == numbers[n] {
			n++
		}
		border[i] = n
	}
	return len(numbers) - border[len(numbers)-1]
}
