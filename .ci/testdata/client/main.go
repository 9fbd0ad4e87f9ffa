// Command client uses the Go client from outside its checkout: it prints the key
// "ada" of the bucket "users", from the server at the address in its argument.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/dreydb/drey/server/client"
)

func main() {
	c, err := client.Dial(os.Args[1:], nil)
	if err != nil {
		log.Fatal(err)
	}
	value, err := c.Bucket("users").Get(context.Background(), []byte("ada"))
	if err := errors.Join(err, c.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("ada = %s\n", value)
}
