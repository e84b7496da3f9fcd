package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The layout, in pixels.
const (
	panelWidth, panelHeight = 380, 280
	panelGap                = 40
	marginLeft, marginTop   = 90, 80
	marginRight, marginFoot = 40, 60

	ourColour, ucxColour = "#0072b2", "#d55e00"
)

// bandwidth is in MiB/s.
func bandwidth(size int, usec float64) float64 { return float64(size) / mib / usec * 1e6 }

// canvas is an SVG under way, with the logarithmic axes that its panels share.
type canvas struct {
	strings.Builder
	smallest, largest float64 // sizes, as powers of 2
	bottom, top       float64 // bandwidths, as powers of 10
}

// plot draws bandwidth by size, in a panel for each transport. There must be a
// result, and they must be in order of transport and then size.
func plot(results []result) string {
	var panels [][]result
	var sizes, rates []float64
	for i, r := range results {
		if i == 0 || r.row.transport != results[i-1].row.transport {
			panels = append(panels, nil)
		}
		panels[len(panels)-1] = append(panels[len(panels)-1], r)
		sizes = append(sizes, math.Log2(float64(r.row.size)))
		rates = append(rates, math.Log10(bandwidth(r.row.size, r.ours.median)), math.Log10(bandwidth(r.row.size, r.theirs.median)))
	}
	c := &canvas{
		smallest: slices.Min(sizes) - 1, largest: slices.Max(sizes) + 1,
		bottom: math.Floor(slices.Min(rates)), top: math.Floor(slices.Max(rates)) + 1,
	}
	width := marginLeft + len(panels)*(panelWidth+panelGap) - panelGap + marginRight
	height := marginTop + panelHeight + marginFoot
	c.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">`, width, height)
	c.add(`<title>Bandwidth of tagged messages by size, for ucxgo and UCX</title>`)
	c.add(`<rect width="100%%" height="100%%" fill="white"/>`)
	c.add(`<text x="%d" y="28" font-size="16" font-weight="bold">Bandwidth of tagged messages (tag_bw)</text>`, marginLeft)
	c.add(`<text transform="translate(22 %d) rotate(-90)" text-anchor="middle">MiB/s</text>`, marginTop+panelHeight/2)
	for i, points := range panels {
		c.add(`<g transform="translate(%d %d)">`, marginLeft+i*(panelWidth+panelGap), marginTop)
		c.axes(points, i == 0)
		c.series(points, 1, "UCX", ucxColour, "6 4", func(r result) float64 { return r.theirs.median })
		c.series(points, 0, "ucxgo", ourColour, "none", func(r result) float64 { return r.ours.median })
		c.add(`</g>`)
	}
	c.add(`</svg>`)
	return c.String()
}

func (c *canvas) add(format string, args ...any) { fmt.Fprintf(&c.Builder, format+"\n", args...) }

func (c *canvas) x(size int) float64 {
	return panelWidth * (math.Log2(float64(size)) - c.smallest) / (c.largest - c.smallest)
}

func (c *canvas) y(rate float64) float64 {
	return panelHeight * (c.top - math.Log10(rate)) / (c.top - c.bottom)
}

func (c *canvas) axes(points []result, labelled bool) {
	title := map[string]string{"shm": "Shared memory", "tcp": "tcp over loopback"}[points[0].row.transport]
	c.add(`<text y="-12" font-size="14">%s</text>`, title)
	for power := int(c.bottom); power <= int(c.top); power++ {
		rate := math.Pow10(power)
		c.add(`<path d="M0 %.1fh%d" stroke="#ddd"/>`, c.y(rate), panelWidth)
		if labelled {
			c.add(`<text x="-8" y="%.1f" text-anchor="end">%.*f</text>`, c.y(rate)+4, max(0, -power), rate)
		}
	}
	for _, p := range points {
		x := c.x(p.row.size)
		c.add(`<path d="M%.1f 0v%d" stroke="#eee"/>`, x, panelHeight)
		c.add(`<text x="%.1f" y="%d" font-size="11" text-anchor="middle">%s</text>`, x, panelHeight+18, sizeText(p.row.size))
	}
	c.add(`<text x="%d" y="%d" text-anchor="middle">Message size</text>`, panelWidth/2, panelHeight+42)
}

// series draws one library's line, and its entry at a place in the legend.
func (c *canvas) series(points []result, place int, name, colour, dashes string, usec func(result) float64) {
	stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, colour, dashes)
	var line []string
	for _, p := range points {
		x, y := c.x(p.row.size), c.y(bandwidth(p.row.size, usec(p)))
		c.add(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, x, y, colour)
		line = append(line, fmt.Sprintf("%.1f,%.1f", x, y))
	}
	c.add(`<polyline points="%s" %s/>`, strings.Join(line, " "), stroke)
	x, y := panelWidth-90, panelHeight-34+18*place
	c.add(`<path d="M%d %dh26" %s/><text x="%d" y="%d">%s</text>`, x, y, stroke, x+34, y+4, name)
}
