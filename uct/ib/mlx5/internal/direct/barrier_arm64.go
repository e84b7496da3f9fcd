package direct

// toDevice lets the device see earlier stores before later ones.
func toDevice()

// fromDevice finishes earlier loads before later loads and stores.
func fromDevice()
