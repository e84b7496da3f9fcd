package ring

// The reader of a ring may invite its writer to write to other memory of the reader's. A message
// could not take that back from a writer that is not running, so two words beside the ring do.
// Each side sets its own and then reads the other's, so one of them sees the other.

// Revoke takes back all invitations so far. Writes that have begun go on while [Reader.BeingWritten].
func (r *Reader) Revoke() { r.revoked.Add(1) }

// BeingWritten reports whether a write has begun and not ended.
func (r *Reader) BeingWritten() bool { return r.writing.Load() != 0 }

// BeginWrite reports whether an invitation still holds that came after so many revocations.
// If so, EndWrite follows.
func (w *Writer) BeginWrite(revocations uint64) bool {
	w.writing.Add(1)
	if w.revoked.Load() != revocations {
		w.EndWrite()
		return false
	}
	return true
}

// EndWrite follows the last store of a write.
func (w *Writer) EndWrite() { w.writing.Add(^uint64(0)) }
