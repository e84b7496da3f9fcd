package direct

// On ordinary memory amd64 keeps stores in order, and lets nothing pass a load.
// The compiler keeps stores in order too, and moves no load above an atomic one.

func toDevice()   {}
func fromDevice() {}
