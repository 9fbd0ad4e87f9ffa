package main

func Example() {
	main()
	// Output:
	// a second twig is refused: its name is taken
	// popular, page 1: moss, 70 downloads
	// popular, page 1: acorn, 12 downloads
	// popular, page 2: twig, 0 downloads
	// web, page 1: twig, 0 downloads
	// web, page 1: moss, 70 downloads
}
