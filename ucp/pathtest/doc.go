// Package pathtest tests which paths an endpoint takes between hosts with many ports, of which
// some lead nowhere.
package pathtest
