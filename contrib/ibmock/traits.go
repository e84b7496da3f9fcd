package ibmock

import "strings"

// traits are where a device departs from the usual, as [Device.Driver] states.
type traits struct {
	// wideOffset makes a region's iova need the low 31 bits of its address.
	wideOffset bool
	// realLocalAddresses has local buffers named by their addresses, whatever the iova.
	realLocalAddresses bool
	noInline           bool
	// plainDatagrams refuses RC, and any send but a signalled one with no other demand.
	plainDatagrams bool
	// keepsCompletions leaves those of a closed QP in their queue.
	keepsCompletions bool
	// lostSourceQP has the bits of a datagram's source QP that its completion lacks.
	lostSourceQP uint32
	// qpBase is added to the QP numbers that a device starts with.
	qpBase uint32
}

func traitsOf(driver string) traits {
	switch family, _, _ := strings.Cut(driver, "_"); family {
	case "mlx4":
		return traits{wideOffset: true}
	case "hfi1", "qib":
		return traits{realLocalAddresses: true, noInline: true}
	case "efa":
		return traits{plainDatagrams: true}
	case "rxe":
		return traits{keepsCompletions: true}
	case "bnxt": // its QP numbers are high, so that the loss shows between two of them
		return traits{lostSourceQP: 0xe70000, qpBase: 0x90000}
	}
	return traits{}
}
