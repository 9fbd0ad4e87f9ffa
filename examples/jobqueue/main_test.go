package main

func Example() {
	main()
	// Output:
	// stopped during resize photo
	// attempt 1: did send receipt
	// attempt 1: failed to print label
	// attempt 2: failed to print label
	// attempt 2: did resize photo
	// attempt 3: failed to print label
	// dead letter: print label (out of paper)
}
