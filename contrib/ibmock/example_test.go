package ibmock_test

import (
	"fmt"
	"log"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// A host is a verbs.Provider. This one loses its link, and leaks a device.
func Example() {
	fabric := ibmock.NewFabric(ibmock.Options{Seed: 1})
	host, err := fabric.AddHost(ibmock.RoCEHost())
	if err != nil {
		log.Fatal(err)
	}
	events := make(chan verbs.Event, 1)
	device, err := host.Open("mlx5_0", func(e verbs.Event) { events <- e })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(device.QueryGID(1, 3))

	if err := host.PortDown("mlx5_0", 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println("port error:", (<-events).Type == verbs.EventPortError)
	fmt.Println(host.Sysfs().String("/sys/class/infiniband/mlx5_0/ports/1/state"))
	fmt.Println(fabric.Close())
	// Output:
	// ::ffff:198.18.0.1 <nil>
	// port error: true
	// 1: DOWN <nil>
	// ibmock: leak on host 0: mlx5_0 is still open
}
