// A signed review's report. Every value comes in as JSON, so nobody's words are read as markup.
#let data = json("data.json")
#let report = data.report
#let (grey, yellow, blue) = (rgb("#5b6877"), rgb("#f0e442"), rgb("#56b4e9"))
#let fonts = ("DejaVu Sans", "Noto Sans SC", "Noto Sans TC", "Noto Sans JP", "Noto Sans KR")

#set document(title: report.heading, date: none)
#set page(paper: "a4", margin: 14mm)
#set text(font: fonts, size: 9pt, fill: rgb("#16202b"))

// A text that begins in Hebrew or Arabic runs from the right.
#let written(words) = {
  let is-rtl = words.match(regex("^[^\p{L}]*[\p{Hebrew}\p{Arabic}]")) != none
  text(dir: if is-rtl { rtl } else { ltr }, words)
}
#let small(body) = text(size: 8pt, fill: grey, body)

#let film(one, room) = {
  let scale = calc.min(room / one.width, 105mm / one.height)
  let (width, height) = (one.width * scale, one.height * scale)
  let at(x, y, body) = place(top + left, dx: x * width, dy: y * height, body)
  let tag(colour, words) = box(fill: colour, inset: 1.5pt, text(size: 7pt, words))
  box(width: width, height: height, {
    image(one.file, width: width, height: height, alt: "Radiograph: " + one.caption)
    for step in report.lines {
      for b in step.boxes.filter(b => b.image == one.index) {
        let stroke = (paint: yellow, thickness: 0.4mm, dash: if step.is_absent { "dashed" })
        at(b.x1, b.y1, rect(width: (b.x2 - b.x1) * width, height: (b.y2 - b.y1) * height, stroke: stroke))
        at(b.x1, b.y1, tag(yellow, str(step.number)))
      }
    }
    for (own, figure) in report.measured.zip(data.figures).filter(pair => pair.first().image == one.index) {
      for l in own.lines {
        at(0, 0, line(start: (l.x1 * width, l.y1 * height), end: (l.x2 * width, l.y2 * height), stroke: blue + 0.4mm))
      }
      let l = own.lines.first()
      at((l.x1 + l.x2) / 2, (l.y1 + l.y2) / 2, tag(blue, figure))
    }
  })
  if data.films.len() > 1 { linebreak() + small(one.caption) }
}

#text(size: 15pt, weight: "bold", report.heading)

#report.facts.pairs().map(((name, words)) => [#text(fill: grey, name) #written(words)]).join(h(5mm, weak: true) + " ")

#align(center, grid(
  columns: data.films.len(),
  gutter: 2mm,
  ..data.films.map(one => film(one, 182mm / data.films.len() - 2mm)),
))

#table(
  columns: (8mm, 1fr, 38mm),
  stroke: (top: 0.4pt + rgb("#ccd3db"), rest: none),
  ..report.lines.map(step => (
    str(step.number),
    [#strong[#written(step.title):] #written(step.answer)#if step.reasoning != "" [ \ #small(written(step.reasoning))]],
    text(size: 8pt, step.outcome),
  )).flatten(),
)

#data.measurements

#if report.conclusion != "" {
  block(fill: rgb("#eef2f6"), inset: 3mm, width: 100%, text(size: 11pt)[*Conclusion:* #written(report.conclusion)])
}

#small(written(report.remainder))

#small[A dashed box shows where an absent finding was looked for. #data.notice]
