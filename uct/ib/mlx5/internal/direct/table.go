package direct

import "slices"

// table finds the QP of a completion. An adapter numbers its QPs nearly in
// sequence, so the low bits make a good hash.
type table struct {
	buckets [][]*qp // a power of two, and no fewer than count
	count   int
	// recent was found last. Testing it first lets the CPU go on before it has read the number.
	recent *qp
}

func (t *table) bucket(number uint32) *[]*qp { return &t.buckets[int(number)&(len(t.buckets)-1)] }

func (t *table) find(number uint32) *qp {
	t.recent = nil
	if t.count > 0 {
		for _, p := range *t.bucket(number) {
			if p.number == number {
				t.recent = p
			}
		}
	}
	return t.recent
}

func (t *table) add(p *qp) {
	if t.find(p.number) == p {
		return
	}
	if old := t.buckets; t.count == len(old) {
		t.buckets, t.count = make([][]*qp, max(2*len(old), 1)), 0
		for _, other := range slices.Concat(old...) {
			t.add(other)
		}
	}
	b := t.bucket(p.number)
	*b = append(*b, p)
	t.count++
}

func (t *table) remove(p *qp) {
	t.recent = nil
	b := t.bucket(p.number)
	if i := slices.Index(*b, p); i >= 0 {
		*b = slices.Delete(*b, i, i+1)
		t.count--
	}
}
